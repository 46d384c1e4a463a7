qfuse_add_library(QFuseQuantization ToBF16.cpp LINK QFuseTransforms)
qfuse_add_subdirectories()
