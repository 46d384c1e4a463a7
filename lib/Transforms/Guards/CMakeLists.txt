qfuse_add_library(QFuseGuards
  Guards.cpp
  Quantization.cpp
  Scope.cpp
  LINK QFuseDialect)
