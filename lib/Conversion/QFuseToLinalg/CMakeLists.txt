qfuse_add_library(QFuseToLinalg
  Elementwise.cpp
  Emitter.cpp
  Fourier.cpp
  Movement.cpp
  QFuseToLinalg.cpp
  Reductions.cpp
  Reshape.cpp
  Scalars.cpp
  LINK QFuseDialect)
