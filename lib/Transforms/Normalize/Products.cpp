//===- Products.cpp - Batch axes that a matmul does not need --------------===//

#include "Normalize.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qfuse;

/// Drops a broadcast along batch axes that the product would do anyway.
static LogicalResult dropBatchBroadcast(MatMulOp op,
                                        PatternRewriter &rewriter) {
  ScopedExtents extents;
  for (int side : {1, 0}) {
    SmallVector<Value, 2> operands = op->getOperands();
    auto broadcast = operands[side].getDefiningOp<BroadcastOp>();
    if (!broadcast || getRank(broadcast.getInput()) == 0)
      continue;
    auto from = extents->getShape(broadcast.getInput());
    auto to = extents->getShape(broadcast);
    auto other = extents->getShape(operands[1 - side]);
    bool covered = true;
    for (size_t axis : llvm::seq(to.size()))
      covered &= from[axis] == to[axis] ||
                 (axis + 2 < to.size() && other.size() == to.size() &&
                  other[axis] == to[axis]);
    operands[side] = broadcast.getInput();
    if (covered)
      return replaceWith(rewriter, op, rebuild(rewriter, op, operands));
  }
  return failure();
}

/// True for a constant behind views and a dequantization with one zero point.
static bool isWeights(Value value) {
  while (Operation *op = value.getDefiningOp()) {
    if (!isa<ReshapeOp, TransposeOp, CastOp, DequantizeOp>(op) &&
        !(isa<SubOp>(op) && getRank(op->getOperand(1)) == 0))
      break;
    value = op->getOperand(0);
  }
  return getConstant(value) != nullptr;
}

/// Gives a weight matrix that all batches share rank 2. Activations keep their
/// axes, since they may be the keys of a single head.
static LogicalResult shareWeights(MatMulOp op, PatternRewriter &rewriter) {
  Value rhs = op.getRhs();
  ArrayRef<int64_t> batch = getTensorType(rhs).getShape().drop_back(2);
  if (batch.empty() || !llvm::all_equal(batch) || batch.front() != 1 ||
      !isWeights(rhs))
    return failure();
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(rewriter, op.getLoc(), rhs);
  Value matrix = rewriter.createOrFold<ReshapeOp>(
      op.getLoc(), rhs, ArrayRef(extents).take_back(2));
  rewriter.modifyOpInPlace(op, [&] { op.getRhsMutable().set(matrix); });
  return success();
}

/// TOSA's product has rank 3, so a dense layer's rows go into a batch of one
/// and out again, which parts the product from its bias.
static LogicalResult dropUnitBatch(ReshapeOp op, PatternRewriter &rewriter) {
  auto product = op.getInput().getDefiningOp<MatMulOp>();
  if (!product || !product->hasOneUse() || getRank(product) != 3 ||
      getRank(product.getRhs()) != 2 || product.getType().getDimSize(0) != 1 ||
      getRank(op) < 2 ||
      !ScopedExtents()->same({op, getRank(op) - 1}, Axis{product, 2}))
    return failure();
  SmallVector<OpFoldResult> extents = op.getMixedExtents();
  extents.back() =
      tensor::getMixedSize(rewriter, op.getLoc(), product.getLhs(), 2);
  Value rows =
      rewriter.createOrFold<ReshapeOp>(op.getLoc(), product.getLhs(), extents);
  return replaceWith(rewriter, op,
                     rebuild(rewriter, product, {rows, product.getRhs()}));
}

/// Flax splits a projection into heads, and only then adds its bias.
static LogicalResult addBiasBeforeSplitting(AddOp op,
                                            PatternRewriter &rewriter) {
  auto split = op.getLhs().getDefiningOp<ReshapeOp>();
  auto product = split ? split.getInput().getDefiningOp<MatMulOp>() : nullptr;
  Value bias = op.getRhs();
  if (!product || !hasOneReader(split) || !hasOneReader(product) ||
      !haveSameRank(bias, split) || !getElementTypeOrSelf(op).isFloat() ||
      !getTensorType(bias).hasStaticShape())
    return failure();
  ArrayRef<int64_t> parts = getTensorType(bias).getShape().drop_while(
      [](int64_t extent) { return extent == 1; });
  int64_t columns = product.getType().getShape().back();
  if (parts.size() < 2 || llvm::product_of(parts) != columns ||
      split.getType().getShape().take_back(parts.size()) != parts)
    return failure();
  SmallVector<OpFoldResult> row(getRank(product), rewriter.getIndexAttr(1));
  row.back() = rewriter.getIndexAttr(columns);
  bias = rewriter.createOrFold<ReshapeOp>(op.getLoc(), bias, row);
  return replaceWith(rewriter, op,
                     ReshapeOp::create(rewriter, split.getLoc(),
                                       rebuild(rewriter, op, {product, bias}),
                                       split.getMixedExtents()));
}

/// A dense layer on one vector is a product with one row, which is dropped
/// before the bias and the activation. This keeps it until after them.
template <typename Op>
static LogicalResult keepOnlyRow(Op op, PatternRewriter &rewriter) {
  auto drop = op->getOperand(0).template getDefiningOp<ReshapeOp>();
  if (!drop || getRank(drop) != 1 || getRank(drop.getInput()) != 2 ||
      drop.getInput().getType().getDimSize(0) != 1 || !hasOneReader(drop) ||
      !hasOneReader(drop.getInput()))
    return failure();
  Value row = drop.getInput();
  auto isProduct = [](Value value) {
    return isa_and_present<MatMulOp, FusedMatMulOp>(value.getDefiningOp());
  };
  auto biased = row.getDefiningOp<AddOp>();
  if (biased ? llvm::none_of(biased->getOperands(), isProduct)
             : !isProduct(row))
    return failure();
  SmallVector<Value> operands = {row};
  for (Value other : op->getOperands().drop_front())
    operands.push_back(raiseRank(rewriter, op.getLoc(), other, 2));
  row = rebuild(rewriter, op, operands);
  OpFoldResult length = tensor::getMixedSize(rewriter, op.getLoc(), row, 1);
  return replaceWith(
      rewriter, op,
      ReshapeOp::create(rewriter, drop.getLoc(), row, ArrayRef(length)));
}

void qfuse::populateProductPatterns(RewritePatternSet &patterns) {
  patterns.add(dropBatchBroadcast);
  patterns.add(shareWeights);
  patterns.add(dropUnitBatch);
  patterns.add(addBiasBeforeSplitting);
  patterns.add(keepOnlyRow<AddOp>);
  patterns.add(keepOnlyRow<ClampOp>);
  patterns.add(keepOnlyRow<ActivationOp>);
}
