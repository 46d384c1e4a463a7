//===- Offsets.cpp - Where tensors of indices point -----------------------===//

#include "Offsets.h"
#include "ScalarLoops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qfuse::onnx_import {

Value checkIndices(TensorBuilder &b, Value indices, Index extent) {
  // A gather checks constants while it is compiled.
  if (getConstant(indices))
    return b.gather(b.iota(extent), indices, 0);
  Value given = b.cast(indices, b.getI64Type()), end = b.fromIndex(extent);
  requireAll(
      b,
      b.apply<AndOp>(b.compare(Predicate::Lt, given, end),
                     b.compare(Predicate::Ge, given, b.fromIndex(0 - extent))),
      "an index is out of range");
  return b.select(b.compare(Predicate::Lt, given, 0), b.add(given, end), given);
}

Index checkIndex(TensorBuilder &b, Value integer, Index extent) {
  Index position = fromEnd(toIndex(b, integer), extent);
  Value isInside =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ult,
                            b.materialize(position), b.materialize(extent));
  b.require(fromBoolean(b, isInside), "an index is out of range");
  return position;
}

static bool checkElementShapes(TensorBuilder &b, Value data, Value indices,
                               int64_t axis) {
  if (!b.require(getRank(indices) == getRank(data),
                 "the indices must have the data's rank"))
    return false;
  for (int64_t next = 0; next < getRank(data); ++next)
    if (next != axis)
      b.require(atMost(b.extent(indices, next), b.extent(data, next)),
                "the indices exceed the data along axis " + Twine(next));
  return true;
}

Value getElementOffsets(TensorBuilder &b, Value data, Value indices,
                        int64_t axis) {
  if (!checkElementShapes(b, data, indices, axis))
    return nullptr;
  int64_t rank = getRank(data);
  Value offsets;
  for (int64_t next = 0; next < rank; ++next) {
    Index extent = b.extent(data, next), count = b.extent(indices, next);
    Value position = next == axis ? checkIndices(b, indices, extent)
                                  : b.alongAxis(b.iota(count), next, rank);
    offsets = offsets ? b.add(b.mul(offsets, b.fromIndex(extent)), position)
                      : position;
  }
  return offsets;
}

Value gatherElements(TensorBuilder &b, Value data, Value indices,
                     int64_t axis) {
  // This form folds, as a gather from a shape should.
  if (getRank(data) == 1 && getConstant(indices)) {
    Value offsets = getElementOffsets(b, data, indices, axis);
    return offsets ? b.gather(b.flatten(data), offsets, 0) : nullptr;
  }
  if (!checkElementShapes(b, data, indices, axis))
    return nullptr;
  Index extent = b.extent(data, axis);
  Value picks = b.cast(indices, b.getI64Type());
  Value blank = b.empty(b.extents(indices), getElementTypeOrSelf(data));
  AffineMap whole = b.getMultiDimIdentityMap(getRank(data));
  return buildGeneric(b, picks, blank, {whole, whole}, [&](ValueRange pick) {
    Indices position;
    for (int64_t next : llvm::seq(getRank(data)))
      position.push_back(next == axis ? checkIndex(b, pick[0], extent)
                                      : b.adopt(b.make<linalg::IndexOp>(next)));
    return State{load(b, data, position)};
  })[0];
}

std::optional<Rows> getRows(TensorBuilder &b, Value data, Value indices,
                            int64_t batchRank) {
  int64_t last = getRank(indices) - 1;
  Index tuple = b.extent(indices, last);
  if (!tuple.isConstant() || batchRank < 0 || batchRank > last ||
      batchRank + tuple.getConstant() > getRank(data)) {
    b.fail("the last axis of the indices must be static, and fit the data's "
           "rank together with batch_dims");
    return std::nullopt;
  }
  Indices extents = b.extents(data);
  int64_t depth = batchRank + tuple.getConstant();
  Value offsets;
  for (int64_t axis = 0; axis < depth; ++axis) {
    Value position;
    if (axis < batchRank) {
      b.require(equal(b.extent(indices, axis), extents[axis]),
                "the data and the indices differ along a batch axis");
      position = b.alongAxis(b.iota(extents[axis]), axis, last);
    } else {
      Value column = b.slice(indices, last, axis - batchRank, 1);
      position = checkIndices(b, b.removeAxes(column, last), extents[axis]);
    }
    offsets = offsets
                  ? b.add(b.mul(offsets, b.fromIndex(extents[axis])), position)
                  : position;
  }
  // An empty tuple picks the whole tensor.
  if (tuple.is(0)) {
    Indices count = b.extents(indices);
    count.pop_back();
    offsets = b.broadcast(offsets ? offsets : b.fromIndex(0), count);
  }
  Indices merged = {product(ArrayRef(extents).take_front(depth))};
  merged.append(extents.begin() + depth, extents.end());
  return Rows{b.reshape(data, merged), offsets};
}

} // namespace mlir::qfuse::onnx_import
