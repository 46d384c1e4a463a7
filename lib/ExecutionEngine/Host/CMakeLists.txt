find_package(ZLIB REQUIRED)

qfuse_add_library(QFuseHost
  Files.cpp
  Model.cpp
  Npy.cpp
  Npz.cpp
  Tensor.cpp
  Text.cpp
  LINK QFuseRuntime ${ZLIB_LIBRARIES})
qfuse_optimize_sources(Tensor.cpp)
