# libQFuseProvider.so, which ONNX Runtime loads. It takes only headers from
# ONNX Runtime, and uses qfuse through the C API.

find_path(QFUSE_ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
  HINTS $ENV{QFUSE_DEPS}/onnxruntime ${PROJECT_SOURCE_DIR}/.deps/onnxruntime
  PATH_SUFFIXES onnxruntime include/onnxruntime/core/session)
if(NOT QFUSE_ONNXRUNTIME_INCLUDE_DIR)
  message(STATUS "The execution provider is not built: it needs ONNX Runtime's "
    "headers. utils/build installs them.")
  return()
endif()
find_package(Protobuf REQUIRED)

add_library(QFuseProvider MODULE
  Graph.cpp
  Kernel.cpp
  Options.cpp
  Partition.cpp
  Provider.cpp
  Serialize.cpp)
target_compile_options(QFuseProvider PRIVATE -Wall ${QFUSE_COMPILER_OPT}
  -fvisibility=hidden -fvisibility-inlines-hidden)
target_compile_definitions(QFuseProvider PRIVATE ORT_API_MANUAL_INIT
  QFUSE_VERSION="${PROJECT_VERSION}")
target_include_directories(QFuseProvider SYSTEM PRIVATE
  ${QFUSE_ONNXRUNTIME_INCLUDE_DIR} ${QFUSE_ONNX_INCLUDE_DIR} ${Protobuf_INCLUDE_DIRS})
target_link_libraries(QFuseProvider PRIVATE QFuseCAPI nlohmann_json::nlohmann_json
  ${QFUSE_ONNX_PROTO_LIBRARY} ${Protobuf_LIBRARY})
target_link_options(QFuseProvider PRIVATE LINKER:--no-undefined LINKER:-z,nodelete)
set_property(GLOBAL APPEND PROPERTY QFUSE_TEST_DEPENDENCIES QFuseProvider)
