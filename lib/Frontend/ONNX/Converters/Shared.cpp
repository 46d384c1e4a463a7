//===- Shared.cpp - What several families of converters build -------------===//

#include "Shared.h"

namespace mlir::qfuse::onnx_import {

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

std::optional<Indices> getAxes(Emitter &b, Node &n, size_t input, int64_t rank,
                               int64_t count) {
  return checkAxes(
      b,
      n.list("axes", input)
          .value_or(llvm::to_vector_of<Index>(axisRange(0, count))),
      rank);
}

Value squeeze(Emitter &b, Value input, ArrayRef<Index> axes) {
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

Value flattenAt(Emitter &b, Value input, int64_t axis) {
  Indices extents = b.extents(input);
  return b.reshape(input, {product(ArrayRef(extents).take_front(axis)),
                           product(ArrayRef(extents).drop_front(axis))});
}

Value repeatEach(Emitter &b, Value input, int64_t axis, Index count) {
  if (count.is(1))
    return input;
  Indices wide = b.extents(input), to = wide;
  wide.insert(wide.begin() + axis + 1, count);
  to[axis] = to[axis] * count;
  return b.reshape(b.broadcast(b.insertAxis(input, axis + 1), wide), to);
}

Value widenToStash(Emitter &b, Node &n, Value input) {
  // The primitives compute in f32 or better, whatever they are given.
  Type type = n.elementType("stash_type", b.getF32Type());
  if (type && b.require(isa<FloatType>(type), "stash_type must be a float") &&
      type.isF64())
    return b.cast(input, type);
  return input;
}

Value lowestValue(Emitter &b, Type elementType) {
  if (isa<FloatType>(elementType))
    return b.scalar(elementType, -std::numeric_limits<double>::infinity());
  int width = elementType.getIntOrFloatBitWidth();
  return b.scalar(elementType, elementType.isUnsignedInteger()
                                   ? 0
                                   : -std::ldexp(1.0, width - 1));
}

} // namespace mlir::qfuse::onnx_import
