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
  FourBits.cpp
  Import.cpp
  LookAhead.cpp
  ModelFile.cpp
  Node.cpp
  Order.cpp
  Rounding.cpp
  Scope.cpp
  Survey.cpp
  Converters/Activation.cpp
  Converters/Attention.cpp
  Converters/Blocked.cpp
  Converters/Contrib/Attention.cpp
  Converters/Contrib/FeedForward.cpp
  Converters/Contrib/GroupQueryAttention.cpp
  Converters/Contrib/Normalization.cpp
  Converters/ControlFlow.cpp
  Converters/Convolution.cpp
  Converters/Cumulative.cpp
  Converters/Detection.cpp
  Converters/DynamicConv.cpp
  Converters/Einsum.cpp
  Converters/Elementwise.cpp
  Converters/Generators.cpp
  Converters/GridSample.cpp
  Converters/Indexing.cpp
  Converters/Legacy.cpp
  Converters/MatMul.cpp
  Converters/Normalization.cpp
  Converters/OverlapAdd.cpp
  Converters/Pooling.cpp
  Converters/Quantization.cpp
  Converters/Random.cpp
  Converters/Recurrent.cpp
  Converters/Reduction.cpp
  Converters/Reshaping.cpp
  Converters/Resize.cpp
  Converters/Scatter.cpp
  Converters/Selection.cpp
  Converters/Sequence.cpp
  Converters/Signal.cpp
  Converters/Slicing.cpp
  Converters/Softmax.cpp
  Utils/Axes.cpp
  Utils/Heads.cpp
  Utils/Draft.cpp
  Utils/Iteration.cpp
  Utils/Offsets.cpp
  Utils/ScalarLoops.cpp
  Utils/Sequences.cpp
  Utils/Sorting.cpp
  Utils/Window.cpp
  LINK QFuseBuilder ${QFUSE_ONNX_PROTO_LIBRARY} ${Protobuf_LIBRARY})
target_include_directories(QFuseImportONNX SYSTEM PRIVATE
  ${QFUSE_ONNX_INCLUDE_DIR} ${Protobuf_INCLUDE_DIRS})
