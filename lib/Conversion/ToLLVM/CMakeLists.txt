qfuse_add_library(QFuseToLLVM
  FinalizeLLVM.cpp
  SpillFarValues.cpp
  LINK QFuseRTDialect)
