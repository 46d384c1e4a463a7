qfuse_add_library(QFuseQuantizer
  Batches.cpp
  Histogram.cpp
  Layers.cpp
  Numbers.cpp
  Observer.cpp
  Quantize.cpp
  Reports.cpp
  Rewriter.cpp
  LINK QFuseDialect QFuseExecutionEngine)
qfuse_optimize_sources(Histogram.cpp Numbers.cpp)
