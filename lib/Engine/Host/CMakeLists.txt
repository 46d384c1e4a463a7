find_package(ZLIB REQUIRED)

qfuse_add_library(QFuseHost
  Model.cpp
  Npy.cpp
  Npz.cpp
  Tensor.cpp
  Text.cpp
  LINK QFuseRuntime QFuseSupport ${ZLIB_LIBRARIES})
qfuse_optimize_sources(Tensor.cpp)
