# Of ONNX's libraries, only the generated protobuf classes are used.
find_package(Protobuf QUIET)
find_path(QFUSE_ONNX_INCLUDE_DIR onnx/onnx_pb.h)
find_library(QFUSE_ONNX_PROTO_LIBRARY onnx_proto)
if(NOT Protobuf_FOUND OR NOT QFUSE_ONNX_INCLUDE_DIR OR NOT QFUSE_ONNX_PROTO_LIBRARY)
  message(FATAL_ERROR "qfuse needs protobuf and ONNX's onnx_proto library. "
    "Run utils/build, or install libonnx-dev and libprotobuf-dev.")
endif()

qfuse_add_library(QFuseImportONNX
  Converter.cpp
  EmitterIntegers.cpp
  EmitterTensors.cpp
  Folding.cpp
  Import.cpp
  Index.cpp
  ModelFile.cpp
  Node.cpp
  Order.cpp
  Rounding.cpp
  Scope.cpp
  Survey.cpp
  Converters/Attention.cpp
  Converters/ControlFlow.cpp
  Converters/Convolution.cpp
  Converters/Elementwise.cpp
  Converters/GridSample.cpp
  Converters/Indexing.cpp
  Converters/Loops.cpp
  Converters/Normalization.cpp
  Converters/Pooling.cpp
  Converters/Product.cpp
  Converters/Quantization.cpp
  Converters/Reduction.cpp
  Converters/Resize.cpp
  Converters/Sequence.cpp
  Converters/Shape.cpp
  Converters/Shared.cpp
  Converters/Slicing.cpp
  Converters/Window.cpp
  LINK QFuseDialect ${QFUSE_ONNX_PROTO_LIBRARY} ${Protobuf_LIBRARY})
target_include_directories(QFuseImportONNX SYSTEM PRIVATE
  ${QFUSE_ONNX_INCLUDE_DIR} ${Protobuf_INCLUDE_DIRS})
