//===- Indexing.cpp - Ops that read at given indices ----------------------===//

#include "Shared.h"

namespace mlir::qfuse::onnx_import {

Value checkIndices(Emitter &b, Value indices, Index extent) {
  return b.gather(b.iota(extent), indices, 0);
}

Value getElementOffsets(Emitter &b, Value data, Value indices, int64_t axis) {
  int64_t rank = getRank(data);
  if (getRank(indices) != rank)
    return b.fail("the indices must have the data's rank");
  Value offsets;
  for (int64_t next = 0; next < rank; ++next) {
    Index extent = b.extent(data, next), count = b.extent(indices, next);
    if (next != axis)
      b.require(atMost(count, extent),
                "the indices exceed the data along axis " + Twine(next));
    Value position = next == axis ? checkIndices(b, indices, extent)
                                  : b.alongAxis(b.iota(count), next, rank);
    offsets = offsets ? b.add(b.mul(offsets, b.fromIndex(extent)), position)
                      : position;
  }
  return offsets;
}

std::optional<Rows> getRows(Emitter &b, Value data, Value indices,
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

static Value convertGather(Emitter &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  return axis ? b.gather(n[0], n[1], *axis) : nullptr;
}

static Value convertGatherElements(Emitter &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  Value offsets = axis ? getElementOffsets(b, n[0], n[1], *axis) : nullptr;
  return offsets ? b.gather(b.flatten(n[0]), offsets, 0) : nullptr;
}

static Value convertGatherND(Emitter &b, Node &n) {
  std::optional<Rows> rows = getRows(b, n[0], n[1], n.integer("batch_dims", 0));
  return rows ? b.gather(rows->data, rows->offsets, 0) : nullptr;
}

static Value convertOneHot(Emitter &b, Node &n) {
  int64_t rank = getRank(n[0]) + 1;
  std::optional<int64_t> axis = n.axis("axis", -1, rank);
  if (!axis || !b.require(equal(b.extent(n[2], 0), 2), "it needs two values"))
    return nullptr;
  Index depth = b.element(b.cast(n[1], b.getI64Type()));
  Value hot = b.insertAxis(b.cast(n[0], b.getI64Type()), *axis);
  hot = b.select(b.compare(Predicate::Lt, hot, 0),
                 b.add(hot, b.fromIndex(depth)), hot);
  Value isHot =
      b.compare(Predicate::Eq, hot, b.alongAxis(b.iota(depth), *axis, rank));
  return b.select(isHot, b.toScalar(b.slice(n[2], 0, 1, 1)),
                  b.toScalar(b.slice(n[2], 0, 0, 1)));
}

static Value convertReverseSequence(Emitter &b, Node &n) {
  int64_t rank = getRank(n[0]);
  std::optional<int64_t> batch = n.axis("batch_axis", 1, 2);
  std::optional<int64_t> time = n.axis("time_axis", 0, 2);
  if (!batch || !time || *batch == *time)
    return b.fail("the batch and time axes must be 0 and 1, in either order");
  Value steps = b.alongAxis(b.iota(b.extent(n[0], *time)), *time, rank);
  Value lengths = b.alongAxis(b.cast(n[1], b.getI64Type()), *batch, rank);
  Value sources = b.select(b.compare(Predicate::Lt, steps, lengths),
                           b.sub(b.sub(lengths, 1), steps), steps);
  Value indices = b.broadcast(sources, b.extents(n[0]));
  return b.gather(b.flatten(n[0]), getElementOffsets(b, n[0], indices, *time),
                  0);
}

ArrayRef<Converter> getIndexingConverters() {
  static const Converter table[] = {
      {"Gather", "t1 i", convertGather},
      {"GatherElements", "t1 i", convertGatherElements},
      {"GatherND", "t1 i1", convertGatherND},
      {"OneHot", "n n t=1", convertOneHot, "", 11},
      {"ReverseSequence", "t2 i=1", convertReverseSequence},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
