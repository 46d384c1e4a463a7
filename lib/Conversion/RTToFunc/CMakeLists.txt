qfuse_add_library(QFuseRTToFunc
  RTToFunc.cpp
  LINK QFuseRTDialect)
