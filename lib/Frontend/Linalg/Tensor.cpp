//===- Tensor.cpp - Raises reshapes and piecewise concatenations ----------===//

#include "Body.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/Analysis/Extents.h"

namespace mlir::qfuse::raising {

static Value raiseCollapse(TensorBuilder &b, tensor::CollapseShapeOp op) {
  Value input = b.read(op.getSrc());
  Indices from = b.extents(input), extents;
  for (const ReassociationIndices &group : op.getReassociationIndices())
    extents.push_back(product(ArrayRef(from).slice(group[0], group.size())));
  return b.reshape(input, extents);
}

static bool isQuotient(Index extent) {
  Value value = extent.getValue();
  return value &&
         isa_and_present<arith::DivSIOp, arith::DivUIOp, affine::AffineApplyOp>(
             value.getDefiningOp());
}

static Value raiseExpand(TensorBuilder &b, tensor::ExpandShapeOp op) {
  Value input = b.read(op.getSrc());
  Indices extents = b.adoptExtents(op.getMixedOutputShape());
  // Where the given extent says nothing more, it is derived from the input's,
  // which keeps the two provably related.
  for (auto [axis, group] : llvm::enumerate(op.getReassociationIndices())) {
    SmallVector<int64_t> dynamic;
    int64_t known = 1;
    for (int64_t i : group) {
      if (op.getType().isDynamicDim(i))
        dynamic.push_back(i);
      else
        known *= op.getType().getDimSize(i);
    }
    if (dynamic.size() != 1 || known == 0)
      continue;
    Index &extent = extents[dynamic[0]];
    if (known == 1 || isQuotient(extent))
      extent = b.extent(input, axis) / known;
  }
  return b.reshape(input, extents);
}

static Value raiseReshape(TensorBuilder &b, tensor::ReshapeOp op) {
  Indices extents;
  for (auto [axis, stated] : llvm::enumerate(getTensorType(op).getShape())) {
    if (ShapedType::isStatic(stated)) {
      extents.push_back(stated);
      continue;
    }
    Value extent =
        b.createOrFold<tensor::ExtractOp>(op.getShape(), b.materialize(axis));
    if (!extent.getType().isIndex())
      extent = b.createOrFold<arith::IndexCastOp>(b.getIndexType(), extent);
    extents.push_back(b.adopt(extent));
  }
  return b.reshape(b.read(op.getSource()), extents);
}

/// Inserts that overwrite a tensor from end to end are a `tensor.concat`, which
/// the layout patterns know.
static Value raiseInserts(TensorBuilder &b, tensor::InsertSliceOp last) {
  SmallVector<OpFoldResult> starts = last.getMixedOffsets();
  auto *along = llvm::find_if_not(starts, isZeroInteger);
  if (along == starts.end())
    return {};
  int64_t axis = along - starts.begin(), rank = starts.size();
  int64_t end = last.getType().getDimSize(axis);
  ExtentAnalysis analysis;
  SmallVector<Value> pieces;
  for (auto insert = last; end > 0;
       insert = insert.getDest().getDefiningOp<tensor::InsertSliceOp>()) {
    if (!insert || !insert.hasUnitStride() ||
        getRank(insert.getSource()) != rank)
      return {};
    for (int64_t i : llvm::seq(rank)) {
      auto offset = getConstantIntValue(insert.getMixedOffsets()[i]);
      OpFoldResult size = insert.getMixedSizes()[i];
      if (i == axis) {
        std::optional<int64_t> known = getConstantIntValue(size);
        if (!known || offset != (end -= *known))
          return {};
      } else if (offset != 0 ||
                 (getConstantIntValue(size) != last.getType().getDimSize(i) &&
                  !analysis.same({last, i}, size))) {
        return {};
      }
    }
    pieces.insert(pieces.begin(), b.read(insert.getSource()));
  }
  return end == 0 && !pieces.empty() ? b.make<tensor::ConcatOp>(axis, pieces)
                                     : Value();
}

void populateTensorPatterns(RewritePatternSet &patterns) {
  addPattern<tensor::CollapseShapeOp>(patterns, raiseCollapse);
  addPattern<tensor::ExpandShapeOp>(patterns, raiseExpand);
  addPattern<tensor::InsertSliceOp>(patterns, raiseInserts);
  addPattern<tensor::ReshapeOp>(patterns, raiseReshape);
}

} // namespace mlir::qfuse::raising
