add_library(QFuseCAPI SHARED Compiler.cpp Quantize.cpp Registration.cpp
  Resources.cpp Wrap.cpp)
qfuse_use_mlir(QFuseCAPI)
target_link_libraries(QFuseCAPI PRIVATE QFuseEngine QFuseCalibration)
# A C caller needs the runtime's functions, and nothing of MLIR's.
set_target_properties(QFuseCAPI PROPERTIES
  INTERFACE_LINK_LIBRARIES QFuseRuntime
  DEFINE_SYMBOL "")
# MLIR's global registries keep pointers into the library.
target_link_options(QFuseCAPI PRIVATE LINKER:-z,nodelete LINKER:--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
set_property(GLOBAL APPEND PROPERTY QFUSE_TEST_DEPENDENCIES QFuseCAPI)
