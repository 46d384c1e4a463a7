qfuse_add_library(QFuseBuffers
  Bufferize.cpp
  LowerAllocations.cpp
  PlanBuffers.cpp
  LINK QFuseRTDialect)
