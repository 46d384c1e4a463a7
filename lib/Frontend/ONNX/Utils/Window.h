//===- Window.h - The attributes of convolutions and pools ------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_WINDOW_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_WINDOW_H

#include "Frontend/ONNX/Converter.h"

namespace mlir::qfuse::onnx_import {

/// How a window slides along the spatial axes of a channels-first tensor.
struct Window {
  SmallVector<int64_t> extents, strides, dilations;

  /// Run-time values where they keep a dynamic extent under a stride.
  Indices low, high;

  int64_t getRank() const { return extents.size(); }

  /// How many input elements lie from the first tap to the last.
  int64_t getDilatedExtent(int64_t axis) const {
    return (extents[axis] - 1) * dilations[axis] + 1;
  }
  std::optional<SmallVector<int64_t>> getStaticPadding() const {
    return getConstants(llvm::to_vector(llvm::concat<const Index>(low, high)));
  }

  /// Pads `input` itself, which leaves the window with no padding.
  Value movePaddingTo(TensorBuilder &b, Value input, Value fill) {
    low.insert(low.begin(), 2, 0);
    high.insert(high.begin(), 2, 0);
    Value padded = b.pad(input, low, high, fill);
    low = high = Indices(getRank(), 0);
    return padded;
  }
};

/// The window of `extents` that the node's attributes describe.
std::optional<Window> readWindow(TensorBuilder &b, Node &n, Value input,
                                 ArrayRef<int64_t> extents);

/// Requires `count` numbers from `least` to `kMaxWindow`.
bool checkList(TensorBuilder &b, StringRef name, ArrayRef<int64_t> values,
               size_t count, int64_t least);

/// True if `auto_pad` is one of the SAME modes.
bool keepsExtents(Node &n);

/// Divides the padding of an axis between its ends, as `auto_pad` says.
void splitPadding(Node &n, Window &window, int64_t axis, Index total);

/// Fails if a static extent of the padded input is smaller than the window.
void requireFit(TensorBuilder &b, const Window &window, Value input);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_WINDOW_H
