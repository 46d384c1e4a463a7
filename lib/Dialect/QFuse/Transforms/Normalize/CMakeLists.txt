qfuse_tablegen(Softmax.td Softmax.inc -gen-rewriters)

target_sources(QFuseTransforms PRIVATE
  Arithmetic.cpp
  Broadcasts.cpp
  FoldConstants.cpp
  Hoisting.cpp
  Layout.cpp
  Neighbours.cpp
  Normalize.cpp
  ResolveExtents.cpp
  Softmax.cpp
  Types.cpp
  Views.cpp)
