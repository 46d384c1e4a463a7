//===- Convolution.cpp - Convolutions and their transposes ----------------===//

#include "Frontend/ONNX/Converters/DynamicConv.h"
#include "Frontend/ONNX/Converters/Layers.h"
#include "Frontend/ONNX/Utils/Window.h"

namespace mlir::qfuse::onnx_import {

static std::optional<Window> readConvWindow(TensorBuilder &b, Node &n,
                                            Value input, Value weights) {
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

static Value convolve(TensorBuilder &b, Window window, Value input,
                      Value weights, Value bias, int64_t groups) {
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

/// Puts `count - 1` zeros after each element along `axis`.
static Value spreadOut(TensorBuilder &b, Value input, int64_t axis,
                       int64_t count) {
  if (count == 1)
    return input;
  Indices to = b.extents(input), low(to.size() + 1, 0), high = low;
  to[axis] = to[axis] * count;
  high[axis + 1] = count - 1;
  return b.reshape(b.pad(b.insertAxis(input, axis + 1), low, high,
                         b.scalar(getElementTypeOrSelf(input), 0)),
                   to);
}

/// Reverses the window, and swaps input and output channels in each group.
static Value mirrorWeights(TensorBuilder &b, Value weights, Index groups) {
  Indices extents = b.extents(weights);
  Index inputs = extents[0] / groups, outputs = extents[1];
  Index taps = product(ArrayRef(extents).drop_front(2));
  Value grouped = b.reshape(weights, {groups, inputs, outputs, taps});
  Value reversed =
      b.gather(grouped, b.sub(b.fromIndex(taps - 1), b.iota(taps)), 3);
  extents[0] = groups * outputs;
  extents[1] = inputs;
  return b.reshape(b.transpose(reversed, {0, 2, 1, 3}), extents);
}

/// A convolution of the input with zeros between its elements.
static Value convertConvTranspose(TensorBuilder &b, Node &n) {
  std::optional<Window> window = readConvWindow(b, n, n[0], n[1]);
  if (!window)
    return nullptr;
  int64_t rank = window->getRank(), groups = n.count("group", 1);
  SmallVector<int64_t> extra =
      n.integers("output_padding", SmallVector<int64_t>(rank, 0));
  SmallVector<int64_t> shape = n.integers("output_shape");
  if (int64_t(shape.size()) == rank + 2)
    shape.erase(shape.begin(), shape.begin() + 2);
  if (!checkList(b, "output_padding", extra, rank, 0) ||
      (!shape.empty() && !checkList(b, "output_shape", shape, rank, 1)))
    return nullptr;

  Value input = n[0];
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t stride = window->strides[axis],
            dilated = window->getDilatedExtent(axis);
    Index extent = b.extent(n[0], axis + 2);
    Index full = (extent - 1) * stride + dilated + extra[axis], grown = 0;
    if (!shape.empty() || keepsExtents(n)) {
      Index target = shape.empty() ? extent * stride : shape[axis];
      splitPadding(n, *window, axis, maximum(full - target, 0));
      grown = maximum(target - full, 0);
    }
    input = spreadOut(b, input, axis + 2, stride);
    Index low = dilated - 1 - window->low[axis];
    Index high = dilated - stride + extra[axis] + grown - window->high[axis];
    Index start = maximum(0 - low, 0);
    Index count = extent * stride - start - maximum(0 - high, 0);
    if (!b.require(atMost(0, count), "the pads cut more than there is"))
      return nullptr;
    input = b.slice(input, axis + 2, start, count);
    window->low[axis] = maximum(low, 0);
    window->high[axis] = maximum(high, 0);
    window->strides[axis] = 1;
  }
  return convolve(b, *window, input, mirrorWeights(b, n[1], groups), n[2],
                  groups);
}

ArrayRef<Converter> getConvolutionConverters() {
  static const Converter table[] = {
      {"Conv", "F3 F3 F=1?",
       [](TensorBuilder &b, Node &n) {
         return buildConv(b, n, n[0], n[1], n[2]);
       },
       "up to 3 spatial axes"},
      {"ConvTranspose", "F3 F3 F=1?", convertConvTranspose,
       "up to 3 spatial axes; weights of static extents"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
