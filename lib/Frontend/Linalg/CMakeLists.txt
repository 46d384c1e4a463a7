qfuse_add_library(QFuseRaiseLinalg
  Body.cpp
  Elementwise.cpp
  Gather.cpp
  LinalgToQFuse.cpp
  NarrowIntegers.cpp
  Reductions.cpp
  TMTensor.cpp
  Tensor.cpp
  Windows.cpp
  LINK QFuseBuilder)
