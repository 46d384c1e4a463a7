qfuse_add_library(QFuseRaiseTosa
  Elementwise.cpp
  Layers.cpp
  Movement.cpp
  LINK QFuseBuilder)
