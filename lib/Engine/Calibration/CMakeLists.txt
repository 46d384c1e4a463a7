qfuse_add_library(QFuseCalibration
  Batches.cpp
  Histogram.cpp
  InputPowers.cpp
  Observer.cpp
  Quantize.cpp
  Reports.cpp
  LINK QFuseEngine QFusePrecision)
qfuse_optimize_sources(Histogram.cpp)
