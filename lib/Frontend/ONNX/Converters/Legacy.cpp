//===- Legacy.cpp - The experimental ops of opsets 7 to 9 -----------------===//
//
// ONNX has dropped these, but published models still hold them.
//
//===----------------------------------------------------------------------===//

#include "Frontend/ONNX/Converters/Layers.h"
#include "Frontend/ONNX/Utils/Window.h"

namespace mlir::qfuse::onnx_import {

static Value convertAffine(TensorBuilder &b, Node &n) {
  return b.add(b.mul(n[0], n.number("alpha", 1)), n.number("beta", 0));
}

/// `border` is left, top, right and bottom. `scale` replaces the last two by a
/// height and a width.
static Value convertCrop(TensorBuilder &b, Node &n) {
  SmallVector<int64_t> border = n.integers("border"),
                       size = n.integers("scale");
  if (!checkList(b, "border", border, 4, 0) ||
      (!size.empty() && !checkList(b, "scale", size, 2, 0)))
    return nullptr;
  Value result = n[0];
  for (int64_t axis : {0, 1}) {
    Index start = border[1 - axis], rest = b.extent(n[0], 2 + axis) - start;
    Index count = size.empty() ? rest - border[3 - axis] : size[axis];
    if (!b.require(minimum(atMost(0, count), atMost(count, rest)),
                   "it cuts more than there is"))
      return nullptr;
    result = b.slice(result, 2 + axis, start, count);
  }
  return result;
}

static Value convertImageScaler(TensorBuilder &b, Node &n) {
  Value scaled = b.mul(n[0], n.number("scale", 1));
  SmallVector<double> bias = n.numbers("bias");
  int64_t channels = bias.size();
  if (!channels)
    return scaled;
  if (!b.require(equal(b.extent(n[0], 1), channels),
                 "the bias must have one element for each channel"))
    return nullptr;
  return b.add(scaled, b.constant(makeConstant(
                           getTensorType(n[0]).clone({channels, 1, 1}), bias)));
}

static Value convertParametricSoftplus(TensorBuilder &b, Node &n) {
  Value y = buildActivation(b, "Softplus", b.mul(n[0], n.number("beta", 1)),
                            /*parameter=*/nullptr);
  return b.mul(y, n.number("alpha", 1));
}

static Value convertScaledTanh(TensorBuilder &b, Node &n) {
  Value y = b.make<TanhOp>(b.mul(n[0], n.number("beta", 1)));
  return b.mul(y, n.number("alpha", 1));
}

ArrayRef<Converter> getLegacyConverters() {
  static const Converter table[] = {
      {"Affine", "f", convertAffine},
      {"Crop", "t=4", convertCrop},
      {"ImageScaler", "f=4", convertImageScaler},
      {"ParametricSoftplus", "f", convertParametricSoftplus},
      {"ScaledTanh", "f", convertScaledTanh},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
