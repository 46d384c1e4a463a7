qfuse_add_library(QFuseLinalgToQFuse
  Body.cpp
  Elementwise.cpp
  Gather.cpp
  LinalgToQFuse.cpp
  Reductions.cpp
  TMTensor.cpp
  Tensor.cpp
  Windows.cpp
  LINK QFuseRaising)
