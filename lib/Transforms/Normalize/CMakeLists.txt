qfuse_tablegen(Softmax.td Softmax.inc -gen-rewriters)

qfuse_add_library(QFuseNormalize
  Arithmetic.cpp
  ArithmeticDetours.cpp
  Broadcasts.cpp
  FoldConstants.cpp
  Hoisting.cpp
  LayerDetours.cpp
  Layout.cpp
  Neighbours.cpp
  Normalize.cpp
  PrintExtents.cpp
  QuantizationDetours.cpp
  ResolveExtents.cpp
  Softmax.cpp
  Types.cpp
  ViewDetours.cpp
  Views.cpp
  LINK QFuseBuilder QFuseGuards)
