qfuse_tablegen(Softmax.td Softmax.inc -gen-rewriters)

qfuse_add_library(QFuseNormalize
  Arithmetic.cpp
  AttentionLayout.cpp
  Broadcasts.cpp
  FoldConstants.cpp
  Hoisting.cpp
  Inline.cpp
  Layout.cpp
  Logic.cpp
  Neighbours.cpp
  Normalize.cpp
  PrintExtents.cpp
  Products.cpp
  Quantization.cpp
  Reductions.cpp
  ResolveExtents.cpp
  Softmax.cpp
  Statistics.cpp
  Types.cpp
  Views.cpp
  Windows.cpp
  LINK QFuseGuards)
