//===- Axes.cpp - Lists of axes, which may be run-time inputs -------------===//

#include "Axes.h"

namespace mlir::qfuse::onnx_import {

Index containsAxis(ArrayRef<Index> axes, Index axis) {
  Index found = 0;
  for (Index other : axes)
    found = choose(equal(other, axis), 1, found);
  return found;
}

std::optional<Indices> checkAxes(TensorBuilder &b, ArrayRef<Index> axes,
                                 int64_t rank) {
  if (!b.require(int64_t(axes.size()) <= rank,
                 "there are more axes than the rank, " + Twine(rank)))
    return std::nullopt;
  Indices result;
  for (Index axis : axes) {
    std::string name = axis.isConstant()
                           ? "axis " + std::to_string(axis.getConstant())
                           : "an axis";
    axis = fromEnd(axis, rank);
    if (!b.require(minimum(atMost(0, axis), less(axis, rank)),
                   name + " is out of range for rank " + Twine(rank)) ||
        !b.require(1 - containsAxis(result, axis), name + " is given twice"))
      return std::nullopt;
    result.push_back(axis);
  }
  return result;
}

Index pick(ArrayRef<Index> list, Index position) {
  Index result = 1;
  for (auto [index, element] : llvm::enumerate(list))
    result = choose(equal(position, index), element, result);
  return result;
}

Indices spread(ArrayRef<Index> values, ArrayRef<Index> axes, Indices defaults) {
  for (auto [index, result] : llvm::enumerate(defaults))
    for (auto [value, axis] : llvm::zip(values, axes))
      result = choose(equal(axis, index), value, result);
  return defaults;
}

std::optional<Indices> getAxes(TensorBuilder &b, Node &n, size_t input,
                               int64_t rank, int64_t count) {
  return checkAxes(
      b,
      n.list("axes", input)
          .value_or(llvm::to_vector_of<Index>(axisRange(0, count))),
      rank);
}

Value squeeze(TensorBuilder &b, Value input, ArrayRef<Index> axes) {
  Indices from = b.extents(input), to(from.size() - axes.size(), 1);
  Index next = 0;
  for (auto [axis, extent] : llvm::enumerate(from)) {
    Index isKept = 1 - containsAxis(axes, axis);
    for (auto [position, result] : llvm::enumerate(to))
      result = choose(isKept * equal(next, position), extent, result);
    next = next + isKept;
  }
  // The reshape checks that the extents it drops are 1.
  return b.reshape(input, to);
}

Value withLength(TensorBuilder &b, Value vector, int64_t length) {
  if (getTensorType(vector).hasStaticShape())
    return vector;
  b.require(equal(product(b.extents(vector)), length),
            "a list must hold " + Twine(length) + " numbers");
  return b.reshape(vector, Index(length));
}

} // namespace mlir::qfuse::onnx_import
