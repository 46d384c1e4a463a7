qfuse_add_library(QFuseToLLVM
  FinalizeLLVM.cpp
  LowerVectors.cpp
  SpillFarValues.cpp
  LINK QFuseRTDialect)
