//===- Gather.cpp - Raises a tensor.extract in a linalg op's body ---------===//

#include "Body.h"

#include "mlir/IR/Matchers.h"
#include "qfuse/Dialect/QFuse/Analysis/Extents.h"

namespace mlir::qfuse::raising {

/// The loop that makes `index` run over the whole of `axis`, or null.
AffineExpr Body::getSweepingLoop(Value index, Axis axis) {
  // torch-mlir broadcasts a dynamic axis by `extent == 1 ? 0 : index`.
  Value tested;
  if (auto select = index.getDefiningOp<arith::SelectOp>()) {
    auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!test || test.getPredicate() != arith::CmpIPredicate::eq ||
        !matchPattern(test.getRhs(), m_One()) || isInside(test.getLhs()) ||
        !matchPattern(select.getTrueValue(), m_Zero()))
      return {};
    tested = test.getLhs();
    index = select.getFalseValue();
  }
  auto counter = index.getDefiningOp<linalg::IndexOp>();
  if (!counter || !isInside(index) || !getDependence(index))
    return {};
  AffineExpr loop = b.getAffineDimExpr(counter.getDim());
  if (tested && !tested.getType().isIndex())
    tested = b.createOrFold<arith::IndexCastOp>(b.getIndexType(), tested);
  std::optional<Index> wanted = tested ? b.adopt(tested) : getExtent(loop);
  if (!wanted)
    return {};
  if (ShapedType::isStatic(axis.getStaticExtent()))
    return wanted->is(axis.getStaticExtent()) ? loop : nullptr;
  if (!tested)
    return ExtentAnalysis().same(axis, b.toMixed(*wanted)[0]) ? loop : nullptr;
  b.require(equal(*wanted, b.extent(axis.tensor, axis.index)),
            "a broadcast tests another extent than its operand's");
  return loop;
}

Value Body::gather(tensor::ExtractOp extract, Evaluation &state) {
  Value table = b.read(extract.getTensor());
  ValueRange indices = extract.getIndices();

  // An axis passes through if a loop sweeps it that no other index varies with.
  Space passing(indices.size());
  SmallVector<int64_t> picked;
  for (auto [axis, index] : llvm::enumerate(indices)) {
    Axis from{extract.getTensor(), static_cast<int64_t>(axis)};
    Loops others = 0;
    for (auto [otherAxis, other] : llvm::enumerate(indices))
      others |= otherAxis == axis ? 0 : getDependence(other);
    if (!(getDependence(index) & others))
      passing[axis] = getSweepingLoop(index, from);
    bool isOnlyIndex = from.getStaticExtent() == 1 && !getDependence(index);
    if (!passing[axis] && !isOnlyIndex)
      picked.push_back(axis);
  }

  // Picking single elements along one axis is one loop as it stands. Primitives
  // would first write out the offset of each.
  auto isCounter = [](Value index) {
    return index.getDefiningOp<linalg::IndexOp>() != nullptr;
  };
  if (indices.size() > 1 &&
      llvm::none_of(passing, [](AffineExpr loop) { return bool(loop); }) &&
      size_t(llvm::count_if(indices, isCounter)) + 1 == indices.size())
    return {};

  Space space = passing;
  if (!picked.empty()) {
    // The other axes become one, where the first of them is.
    Loops varying = 0;
    for (int64_t axis : picked)
      varying |= getDependence(indices[axis]);
    Space indexSpace = select(state.space, varying);
    Value position;
    for (auto [count, axis] : llvm::enumerate(picked)) {
      Value index = evaluate(indices[axis], state);
      if (!index || !(index = arrange(b, index, state.space, indexSpace)))
        return {};
      if (position) {
        Value extent = b.scalar(b.materialize(b.extent(table, axis)));
        index = b.add(b.mul(position, extent), index);
      }
      position = index;
      table = b.moveAxis(table, axis, picked[0] + count);
    }
    table = b.mergeAxes(table, picked[0], picked.size());
    table = b.gather(table, position, picked[0]);
    for (int64_t axis : llvm::reverse(picked))
      space.erase(space.begin() + axis);
    space.insert(space.begin() + picked[0], indexSpace.begin(),
                 indexSpace.end());
  }
  table = arrange(b, table, space, state.space);
  if (!table || llvm::none_of(indices, [](Value index) {
        return index.getDefiningOp<arith::SelectOp>();
      }))
    return table;
  return spread(table, state.space, ~getLoops(passing));
}

} // namespace mlir::qfuse::raising
