//===- Window.cpp - The attributes of convolutions and pools --------------===//

#include "Window.h"

namespace mlir::qfuse::onnx_import {

bool checkList(TensorBuilder &b, StringRef name, ArrayRef<int64_t> values,
               size_t count, int64_t least) {
  bool fits =
      values.size() == count && llvm::all_of(values, [&](int64_t value) {
        return value >= least && value <= kMaxWindow;
      });
  return b.require(fits, "the " + name + " must be " + Twine(count) +
                             " fixed numbers from " + Twine(least) + " to " +
                             Twine(kMaxWindow));
}

bool keepsExtents(Node &n) {
  return n.text("auto_pad", "NOTSET").starts_with("SAME_");
}

void splitPadding(Node &n, Window &window, int64_t axis, Index total) {
  window.low[axis] = total / 2;
  window.high[axis] = total - total / 2;
  if (n.text("auto_pad", "NOTSET") != "SAME_UPPER")
    std::swap(window.low[axis], window.high[axis]);
}

std::optional<Window> readWindow(TensorBuilder &b, Node &n, Value input,
                                 ArrayRef<int64_t> extents) {
  int64_t rank = getRank(input) - 2;
  StringRef mode = n.text("auto_pad", "NOTSET");
  SmallVector<int64_t> ones(rank, 1), pads(2 * rank, 0);
  SmallVector<int64_t> given = n.integers("pads", pads);
  if (mode == "NOTSET" || mode.empty())
    pads = given;
  else if (!llvm::is_contained({"VALID", "SAME_UPPER", "SAME_LOWER"}, mode))
    b.fail("the auto_pad '" + mode + "' is unknown");
  Window window;
  window.extents.assign(extents);
  window.strides = n.integers("strides", ones);
  window.dilations = n.integers("dilations", ones);
  if (!b.require(rank <= 3, "more than three spatial axes are not supported") ||
      !checkList(b, "window's extents", extents, rank, 1) ||
      !checkList(b, "strides", window.strides, rank, 1) ||
      !checkList(b, "dilations", window.dilations, rank, 1) ||
      !checkList(b, "pads", pads, 2 * rank, 0))
    return std::nullopt;
  window.low.assign(pads.begin(), pads.begin() + rank);
  window.high.assign(pads.begin() + rank, pads.end());

  for (int64_t axis = 0; axis < rank && keepsExtents(n); ++axis) {
    Index extent = b.extent(input, axis + 2), stride = window.strides[axis];
    Index reach =
        (divideUp(extent, stride) - 1) * stride + window.getDilatedExtent(axis);
    splitPadding(n, window, axis, maximum(reach - extent, 0));
  }
  // Exporters write zeros beside auto_pad, or the pads that it stands for.
  if (llvm::any_of(given, [](int64_t pad) { return pad != 0; }) &&
      !b.require(window.getStaticPadding() == given,
                 "the pads contradict auto_pad"))
    return std::nullopt;
  return window;
}

void requireFit(TensorBuilder &b, const Window &window, Value input) {
  for (int64_t axis = 0; axis < window.getRank(); ++axis) {
    Index room =
        b.extent(input, axis + 2) + window.low[axis] + window.high[axis];
    b.require(atMost(window.getDilatedExtent(axis), room),
              "the window is larger than the padded input");
  }
}

} // namespace mlir::qfuse::onnx_import
