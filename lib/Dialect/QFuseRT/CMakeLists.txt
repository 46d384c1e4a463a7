qfuse_add_library(QFuseRTDialect
  IR/Kernels.cpp
  IR/QFuseRTOps.cpp
  Transforms/Bufferization.cpp
  Utils/Checks.cpp
  Utils/RuntimeBuilder.cpp
  LINK QFuseDialect)
