qfuse_add_library(QFuseTosaToQFuse Elementwise.cpp Layers.cpp Movement.cpp
  LINK QFuseRaising)
