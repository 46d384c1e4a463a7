qfuse_add_library(QFuseRaiseQuant
  QuantToQFuse.cpp
  LINK QFuseBuilder)
