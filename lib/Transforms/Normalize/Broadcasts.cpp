//===- Broadcasts.cpp - Broadcasting as late as possible ------------------===//

#include "Matchers.h"
#include "Normalize.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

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

    // Masks are made of integers. On floats, the broadcast could come to stand
    // between scores and their softmax.
    bool isStaticMask = getTensorType(result).hasStaticShape() &&
                        llvm::none_of(op->getOperandTypes(), [](Type type) {
                          return getElementTypeOrSelf(type).isFloat();
                        });
    SmallVector<Value> small;
    for (Value operand : op->getOperands()) {
      auto broadcast = operand.getDefiningOp<BroadcastOp>();
      if (!broadcast && getRank(operand) > 0 && !isStaticMask)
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

/// Frontends write a tile as a broadcast with two axes for each of the input's,
/// and a reshape. Most of those axes have extent 1, and can go.
static LogicalResult dropUnitAxesOfTile(ReshapeOp op,
                                        PatternRewriter &rewriter) {
  auto tile = op.getInput().getDefiningOp<BroadcastOp>();
  if (!tile || getRank(tile) < 2 * getRank(op) ||
      getRank(tile.getInput()) == 0 ||
      llvm::none_of(tile.getMixedExtents(), isOneInteger))
    return failure();
  Location loc = op.getLoc();
  SmallVector<OpFoldResult> from, to;
  for (auto [axis, extent] : llvm::enumerate(tile.getMixedExtents())) {
    if (isOneInteger(extent))
      continue;
    from.push_back(tensor::getMixedSize(rewriter, loc, tile.getInput(), axis));
    to.push_back(extent);
  }
  auto broadcast = [&](ArrayRef<OpFoldResult> small,
                       ArrayRef<OpFoldResult> large) -> Value {
    Value input = rewriter.createOrFold<ReshapeOp>(loc, tile.getInput(), small);
    return BroadcastOp::create(rewriter, loc, input, large);
  };

  // Where the result has just these axes, the broadcast can make it directly.
  SmallVector<OpFoldResult> extents = op.getMixedExtents();
  if (!isEqualConstantIntOrValueArray(
          llvm::filter_to_vector(extents, std::not_fn(isOneInteger)), to))
    return replaceWith(
        rewriter, op,
        ReshapeOp::create(rewriter, loc, broadcast(from, to), extents));
  SmallVector<OpFoldResult> spread = extents;
  const OpFoldResult *next = from.begin();
  for (OpFoldResult &extent : spread)
    if (!isOneInteger(extent))
      extent = *next++;
  return replaceWith(rewriter, op, broadcast(spread, extents));
}

static LogicalResult transposeBeforeBroadcast(TransposeOp op,
                                              PatternRewriter &rewriter) {
  auto broadcast = op.getInput().getDefiningOp<BroadcastOp>();
  if (!broadcast)
    return failure();
  Value small = broadcast.getInput();
  if (getRank(small) > 0)
    small = rebuild(rewriter, op, small);
  return replaceWith(
      rewriter, op,
      BroadcastOp::create(
          rewriter, broadcast.getLoc(), small,
          applyPermutation(broadcast.getMixedExtents(), op.getPermutation())));
}

/// Adds and removes axes of extent 1 before broadcasting, and not after.
static LogicalResult reshapeBeforeBroadcast(ReshapeOp op,
                                            PatternRewriter &rewriter) {
  auto broadcast = op.getInput().getDefiningOp<BroadcastOp>();
  // Two reshapes in a row compose first.
  if (!broadcast || llvm::all_of(op->getUsers(), llvm::IsaPred<ReshapeOp>))
    return failure();
  std::optional<SmallVector<int64_t>> axes = getKeptAxes(op);
  if (!axes)
    return failure();
  Value small = broadcast.getInput();
  if (getRank(small) > 0) {
    auto shape = llvm::map_to_vector(*axes, [&](int64_t axis) {
      return axis < 0
                 ? rewriter.getIndexAttr(1)
                 : tensor::getMixedSize(rewriter, op.getLoc(), small, axis);
    });
    small = rewriter.createOrFold<ReshapeOp>(op.getLoc(), small, shape);
  }
  return replaceWith(rewriter, op,
                     BroadcastOp::create(rewriter, broadcast.getLoc(), small,
                                         op.getMixedExtents()));
}

void qfuse::populateBroadcastPatterns(RewritePatternSet &patterns) {
  patterns.add<SinkBroadcasts>(patterns.getContext(), /*benefit=*/20);
  patterns.add(dropUnitAxesOfTile);
  patterns.add(transposeBeforeBroadcast);
  patterns.add(reshapeBeforeBroadcast, /*benefit=*/2);
}
