//===- Convolution.cpp - Convolutions -------------------------------------===//

#include "Frontend/ONNX/Converters/Convolution.h"
#include "Frontend/ONNX/Converters/DynamicConv.h"
#include "Frontend/ONNX/Converters/Layers.h"

namespace mlir::qfuse::onnx_import {

std::optional<Window> readConvWindow(TensorBuilder &b, Node &n, Value input,
                                     Value weights) {
  RankedTensorType type = getTensorType(weights);
  if (!b.require(type.getRank() == getRank(input) && type.hasStaticShape(),
                 "the weights must have the input's rank and static extents"))
    return std::nullopt;
  ArrayRef<int64_t> extents = type.getShape().drop_front(2);
  if (!b.require(llvm::equal(n.integers("kernel_shape", extents), extents),
                 "kernel_shape is not the shape of the weights' window"))
    return std::nullopt;
  return readWindow(b, n, input, extents);
}

Value convolve(TensorBuilder &b, Window window, Value input, Value weights,
               Value bias, int64_t groups) {
  requireFit(b, window, input);
  if (!window.getStaticPadding())
    input = window.movePaddingTo(b, input,
                                 b.scalar(getElementTypeOrSelf(input), 0));
  if (bias)
    b.require(equal(b.extent(bias, 0), b.extent(weights, 0)),
              "the bias must have one element for each output channel");
  input = b.toChannelsLast(input);
  SmallVector<int64_t> padding = *window.getStaticPadding();
  // The fused op adds the bias before it rounds.
  if (bias && isHalf(getElementTypeOrSelf(bias)))
    return b.toChannelsFirst(FusedConvOp::create(
        b, input, weights, bias, /*residual=*/Value(), ActivationAttr(),
        window.strides, window.dilations, padding, groups));
  Value result = ConvOp::create(b, input, weights, window.strides,
                                window.dilations, padding, groups);
  return b.toChannelsFirst(bias ? b.add(result, bias) : result);
}

Value buildConv(TensorBuilder &b, Node &n, Value input, Value weights,
                Value bias) {
  if (!getTensorType(weights).hasStaticShape())
    return buildDynamicConv(b, n, input, weights, bias);
  std::optional<Window> window = readConvWindow(b, n, input, weights);
  return window
             ? convolve(b, *window, input, weights, bias, n.count("group", 1))
             : nullptr;
}

ArrayRef<Converter> getConvolutionConverters() {
  static const Converter table[] = {
      {"Conv", "F3 F3 F=1?",
       [](TensorBuilder &b, Node &n) {
         return buildConv(b, n, n[0], n[1], n[2]);
       },
       "up to 3 spatial axes"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
