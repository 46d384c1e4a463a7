qfuse_add_library(QFuseGuards
  Guards.cpp
  Magnitudes.cpp
  Quantization.cpp
  Scope.cpp
  LINK QFuseDialect)
qfuse_optimize_sources(Magnitudes.cpp)
