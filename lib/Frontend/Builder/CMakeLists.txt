qfuse_add_library(QFuseBuilder
  Raiser.cpp
  LINK QFuseDialect)
