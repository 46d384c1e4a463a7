qfuse_add_library(QFuseRTDialect
  IR/QFuseRTOps.cpp
  Transforms/Bufferization.cpp
  LINK QFuseDialect)

qfuse_add_library(QFuseRTUtils
  Utils/Checks.cpp
  Utils/RuntimeBuilder.cpp
  LINK QFuseDialect)
