qfuse_add_library(QFuseAnalysis Extent.cpp ExtentAnalysis.cpp LINK QFuseDialect)
