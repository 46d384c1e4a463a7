//===- Broadcasts.cpp - Broadcasting as late as possible ------------------===//

#include "Normalize.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qfuse;

/// True if `operands` provably broadcast to the shape of `result`.
static bool broadcastTo(ValueRange operands, Value result) {
  ScopedExtents extents;
  SmallVector<Extent, 4> shape;
  for (const ExtentRule &rule : broadcastRules(operands)) {
    Extent &extent = shape.emplace_back(1);
    for (const Axis &source : rule.sources)
      extent = extents->broadcast(extent, extents->get(source));
  }
  return shape == extents->getShape(result);
}

/// The one value of a constant of rank 1 or more, if a double holds it exactly.
static std::optional<double> getRepeatedValue(Value value) {
  if (getRank(value) == 0 || !getConstant(value))
    return std::nullopt;
  std::optional<double> number = getUniformValue(value);
  if (number && !getElementTypeOrSelf(value).isFloat() &&
      std::abs(*number) >= 0x1p53)
    return std::nullopt;
  return number;
}

namespace {

/// Drops a broadcast, or a constant's repeats, that an elementwise op would do
/// anyway. If all its operands are broadcasts, the op works on the small
/// inputs.
struct SinkBroadcasts : OpTraitRewritePattern<Pointwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    Value result = op->getResult(0);
    for (OpOperand &operand : op->getOpOperands()) {
      auto broadcast = operand.get().getDefiningOp<BroadcastOp>();
      std::optional<double> number = getRepeatedValue(operand.get());
      if (!broadcast && !number)
        continue;
      SmallVector<Value> rest = op->getOperands();
      rest.erase(rest.begin() + operand.getOperandNumber());
      if (broadcast)
        rest.push_back(broadcast.getInput());
      if (!broadcastTo(rest, result))
        continue;
      SmallVector<Value> operands = op->getOperands();
      operands[operand.getOperandNumber()] =
          broadcast
              ? broadcast.getInput()
              : createScalar(rewriter, op->getLoc(),
                             getElementTypeOrSelf(operand.get()), *number);
      return replaceWith(rewriter, op, rebuild(rewriter, op, operands));
    }

    SmallVector<Value> small;
    for (Value operand : op->getOperands()) {
      auto broadcast = operand.getDefiningOp<BroadcastOp>();
      if (!broadcast && getRank(operand) > 0)
        return failure();
      small.push_back(broadcast ? broadcast.getInput() : operand);
    }
    if (llvm::equal(small, op->getOperands()))
      return failure();
    SmallVector<OpFoldResult> shape;
    for (const ExtentRule &rule : broadcastRules(op->getOperands()))
      shape.push_back(rule.materialize(rewriter, op->getLoc()));
    return replaceWith(rewriter, op,
                       BroadcastOp::create(rewriter, op->getLoc(),
                                           rebuild(rewriter, op, small),
                                           shape));
  }
};

} // namespace

static LogicalResult composeBroadcasts(BroadcastOp op,
                                       PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<BroadcastOp>();
  if (!inner)
    return failure();
  return refine(rewriter, op, [&](Operation *outer) {
    outer->setOperand(0, inner.getInput());
  });
}

/// Gives a weight matrix that all batches share rank 2.
static LogicalResult shareWeights(MatMulOp op, PatternRewriter &rewriter) {
  Value rhs = op.getRhs();
  int64_t rank = getRank(rhs);
  auto broadcast = rhs.getDefiningOp<BroadcastOp>();
  Value weights = broadcast ? broadcast.getInput() : rhs;
  ArrayRef<int64_t> shape = getTensorType(weights).getShape();
  if (rank == 2 || getRank(weights) != rank || !getConstant(weights) ||
      shape.take_back(2) != getTensorType(rhs).getShape().take_back(2) ||
      llvm::count(shape.drop_back(2), 1) != rank - 2)
    return failure();
  ScopedExtents extents;
  for (int64_t axis = 0; axis < rank - 2; ++axis)
    if (!extents->same(Axis{op.getLhs(), axis}, Axis{op, axis}))
      return failure();
  Value matrix =
      createConstant(rewriter, op.getLoc(),
                     reshapeConstant(getConstant(weights), shape.take_back(2)));
  rewriter.modifyOpInPlace(op, [&] { op.getRhsMutable().set(matrix); });
  return success();
}

void qfuse::populateBroadcastPatterns(RewritePatternSet &patterns) {
  patterns.add<SinkBroadcasts>(patterns.getContext(), /*benefit=*/20);
  patterns.add(composeBroadcasts);
  patterns.add(shareWeights);
}
