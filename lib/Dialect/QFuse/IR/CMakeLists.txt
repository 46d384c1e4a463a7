qfuse_add_library(QFuseDialect
  Builders.cpp
  Constants.cpp
  Decompositions.cpp
  ElementwiseOps.cpp
  Extents.cpp
  FusedOps.cpp
  NetworkOps.cpp
  QFuseAttributes.cpp
  QFuseDialect.cpp
  QuantizedOps.cpp
  ShapeOps.cpp
  Verifiers.cpp
  LINK QFuseSupport)
