qfuse_tablegen(Passes.td Passes.h.inc "-gen-pass-decls -name Quantization")

qfuse_add_library(QFusePrecision
  BlockSearch.cpp
  BlockedLayers.cpp
  Grids.cpp
  Layers.cpp
  Numbers.cpp
  Rewriter.cpp
  Speed.cpp
  ToBF16.cpp
  LINK QFuseDialect)
qfuse_optimize_sources(BlockSearch.cpp Numbers.cpp)
