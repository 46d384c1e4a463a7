//===- Indexing.cpp - Ops that read at given indices ----------------------===//

#include "Frontend/ONNX/Utils/Offsets.h"

namespace mlir::qfuse::onnx_import {

static Value convertGather(TensorBuilder &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  return axis ? b.gather(n[0], n[1], *axis) : nullptr;
}

static Value convertGatherElements(TensorBuilder &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  return axis ? gatherElements(b, n[0], n[1], *axis) : nullptr;
}

static Value convertGatherND(TensorBuilder &b, Node &n) {
  std::optional<Rows> rows = getRows(b, n[0], n[1], n.integer("batch_dims", 0));
  return rows ? b.gather(rows->data, rows->offsets, 0) : nullptr;
}

static Value convertOneHot(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]) + 1;
  std::optional<int64_t> axis = n.axis("axis", -1, rank);
  if (!axis || !b.require(equal(b.extent(n[2], 0), 2), "it needs two values"))
    return nullptr;
  Index depth = b.element(b.cast(n[1], b.getI64Type()));
  Value hot = b.insertAxis(b.cast(n[0], b.getI64Type()), *axis);
  if (n.opset >= 11)
    hot = b.select(b.compare(Predicate::Lt, hot, 0),
                   b.add(hot, b.fromIndex(depth)), hot);
  Value isHot =
      b.compare(Predicate::Eq, hot, b.alongAxis(b.iota(depth), *axis, rank));
  return b.select(isHot, b.toScalar(b.slice(n[2], 0, 1, 1)),
                  b.toScalar(b.slice(n[2], 0, 0, 1)));
}

static Value convertReverseSequence(TensorBuilder &b, Node &n) {
  std::optional<int64_t> batch = n.axis("batch_axis", 1, 2);
  std::optional<int64_t> time = n.axis("time_axis", 0, 2);
  if (!batch || !time || *batch == *time)
    return b.fail("the batch and time axes must be 0 and 1, in either order");
  // What lies behind the two axes moves as whole rows.
  Indices extents = b.extents(n[0]);
  Value steps = b.alongAxis(b.iota(extents[*time]), *time, 2);
  Value lengths = b.alongAxis(b.cast(n[1], b.getI64Type()), *batch, 2);
  Value sources = b.select(b.compare(Predicate::Lt, steps, lengths),
                           b.sub(b.sub(lengths, 1), steps), steps);
  sources = b.broadcast(sources, ArrayRef(extents).take_front(2));
  Value samples = b.alongAxis(b.iota(extents[*batch]), *batch, 2);
  Value places[] = {checkIndices(b, sources, extents[*time]), samples};
  Value offsets =
      b.add(b.mul(places[*time], b.fromIndex(extents[1])), places[*batch]);
  return b.gather(b.mergeAxes(n[0], 0, 2), offsets, 0);
}

ArrayRef<Converter> getIndexingConverters() {
  static const Converter table[] = {
      {"Gather", "t1 i", convertGather},
      {"GatherElements", "t1 i", convertGatherElements},
      {"GatherND", "t1 i1", convertGatherND},
      {"OneHot", "n n t=1", convertOneHot, "", 9},
      {"ReverseSequence", "t2 i=1", convertReverseSequence},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
