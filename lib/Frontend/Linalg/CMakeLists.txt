qfuse_add_library(QFuseRaiseLinalg
  Body.cpp
  Elementwise.cpp
  Gather.cpp
  LinalgToQFuse.cpp
  Reductions.cpp
  TMTensor.cpp
  Tensor.cpp
  Windows.cpp
  LINK QFuseBuilder)
