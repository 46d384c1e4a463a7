//===- ViewDetours.cpp - Tiles, batches and dropped axes ------------------===//

#include "Detours.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::qfuse::raising {

Value rebuild(Raiser &b, Operation *op, ValueRange operands) {
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  Value result = copy->getResult(0);
  result.setType(inferType(cast<ExtentOpInterface>(copy).getExtentRules(),
                           getElementTypeOrSelf(result)));
  return result;
}

static bool isUnit(int64_t extent) { return extent == 1; }

/// A tile is a broadcast with two axes for each of the input's.
static Value narrowTile(Raiser &b, ReshapeOp op, ExtentAnalysis &) {
  auto tile = op.getInput().getDefiningOp<BroadcastOp>();
  if (!tile || getRank(tile) < 2 * getRank(op) || getRank(tile.getInput()) == 0)
    return {};
  SmallVector<OpFoldResult> from, to;
  for (auto [axis, extent] : llvm::enumerate(tile.getMixedExtents())) {
    if (isOneInteger(extent))
      continue;
    from.push_back(b.getExtent(tile.getInput(), axis));
    to.push_back(extent);
  }
  if (to.size() == tile.getStaticExtents().size())
    return {};
  // Where the result has just these axes, the broadcast can make it directly.
  SmallVector<OpFoldResult> extents = op.getMixedExtents(), spread;
  size_t next = 0;
  for (OpFoldResult extent : extents) {
    bool matches =
        next < to.size() && isEqualConstantIntOrValue(extent, to[next]);
    spread.push_back(matches ? from[next++] : b.getIndexAttr(1));
  }
  if (next == to.size())
    return b.broadcast(b.reshape(tile.getInput(), spread), extents);
  return b.reshape(b.broadcast(b.reshape(tile.getInput(), from), to), extents);
}

/// True for a reduction's result, and for what was computed from it alone.
static bool isStatistic(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  while (op && op->hasTrait<Pointwise>()) {
    auto largest = llvm::find_if(op->getOperands(), [&](Value operand) {
      return getTensorType(operand).getShape() ==
             getTensorType(tensor).getShape();
    });
    op = largest == op->operand_end() ? nullptr : (*largest).getDefiningOp();
  }
  return isa_and_present<ReduceOp>(op);
}

/// Moves an elementwise op above the reshapes of its operands, where those drop
/// the axes that a reduction left, or hide a broadcast.
static Value sinkReshapes(Raiser &b, Operation *op, ExtentAnalysis &analysis) {
  if (!op->hasTrait<Pointwise>())
    return {};
  SmallVector<Value> operands = op->getOperands();
  ReshapeOp first;
  bool pays = false;
  for (Value &operand : operands) {
    auto reshape = operand.getDefiningOp<ReshapeOp>();
    if (!reshape && getRank(operand) == 0)
      continue;
    if (!reshape || !analysis.sameShape(reshape, op->getResult(0)) ||
        (first && !analysis.sameShape(first.getInput(), reshape.getInput())))
      return {};
    first = reshape;
    operand = reshape.getInput();
    int64_t dropped = getRank(operand) - getRank(reshape);
    int64_t droppedUnits =
        llvm::count_if(getTensorType(operand).getShape(), isUnit) -
        llvm::count_if(reshape.getType().getShape(), isUnit);
    pays |= operand.getDefiningOp<BroadcastOp>() ||
            (dropped > 0 && dropped == droppedUnits && isStatistic(operand));
  }
  if (!pays)
    return {};
  return b.reshape(rebuild(b, op, operands), first.getMixedExtents());
}

/// A product's leading axes broadcast by themselves, and shared weights need
/// none.
static Value dropBatchAxes(Raiser &b, MatMulOp op, ExtentAnalysis &analysis) {
  for (int side : {1, 0}) {
    SmallVector<Value, 2> operands = op->getOperands();
    auto broadcast = operands[side].getDefiningOp<BroadcastOp>();
    if (!broadcast || getRank(broadcast.getInput()) == 0)
      continue;
    auto from = analysis.getShape(broadcast.getInput());
    auto to = analysis.getShape(broadcast);
    auto other = analysis.getShape(operands[1 - side]);
    bool covered = true;
    for (size_t axis : llvm::seq(to.size()))
      covered &= from[axis] == to[axis] ||
                 (axis + 2 < to.size() && other.size() == to.size() &&
                  other[axis] == to[axis]);
    operands[side] = broadcast.getInput();
    if (covered)
      return rebuild(b, op, operands);
  }
  ArrayRef<int64_t> batch = op.getRhs().getType().getShape().drop_back(2);
  if (batch.empty() || !llvm::all_of(batch, isUnit))
    return {};
  // Activations keep their axes: they may be the keys of a single head.
  Value source = op.getRhs();
  while (isa_and_present<ReshapeOp, TransposeOp, CastOp, DequantizeOp, SubOp>(
      source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  if (!getConstant(source))
    return {};
  Value matrix =
      b.reshape(op.getRhs(), ArrayRef(b.getExtents(op.getRhs())).take_back(2));
  return b.make<MatMulOp>(op.getLhs(), matrix);
}

/// TOSA's product has rank 3, so a dense layer's rows go into a batch of one
/// and out again, which parts the product from its bias.
static Value dropUnitBatch(Raiser &b, ReshapeOp op, ExtentAnalysis &analysis) {
  auto product = op.getInput().getDefiningOp<MatMulOp>();
  if (!product || !product->hasOneUse() || getRank(product) != 3 ||
      getRank(product.getRhs()) != 2 || product.getType().getDimSize(0) != 1 ||
      getRank(op) < 2 ||
      !analysis.same({op, getRank(op) - 1}, Axis{product, 2}))
    return {};
  SmallVector<OpFoldResult> extents = op.getMixedExtents();
  extents.back() = b.getExtent(product.getLhs(), 2);
  return b.make<MatMulOp>(b.reshape(product.getLhs(), extents),
                          product.getRhs());
}

namespace {
/// Decides whether two extents are equal, and whether one is negative:
/// torch-mlir asks of each extent of a reshape whether it is -1.
struct DecideExtentTest : OpRewritePattern<arith::CmpIOp> {
  DecideExtentTest(MLIRContext *context, ExtentAnalysis &analysis)
      : OpRewritePattern(context), analysis(analysis) {}

  LogicalResult matchAndRewrite(arith::CmpIOp op,
                                PatternRewriter &rewriter) const override {
    using arith::CmpIPredicate;
    CmpIPredicate predicate = op.getPredicate();
    Type type = op.getLhs().getType();
    if (!type.isIndex() && !type.isInteger(64))
      return failure();
    Extent lhs = analysis.get(op.getLhs()), rhs = analysis.get(op.getRhs());
    bool asksSign =
        predicate == CmpIPredicate::slt || predicate == CmpIPredicate::sge;
    if (!(predicate == CmpIPredicate::eq && lhs == rhs) &&
        !(asksSign && rhs == 0 && analysis.isNonNegative(lhs)))
      return failure();
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(
        op, rewriter.getBoolAttr(predicate != CmpIPredicate::slt));
    return success();
  }

  ExtentAnalysis &analysis;
};
} // namespace

void populateViewDetours(RewritePatternSet &patterns,
                         ExtentAnalysis &analysis) {
  patterns.add<DecideExtentTest>(patterns.getContext(), analysis);
  cf::AssertOp::getCanonicalizationPatterns(patterns, patterns.getContext());
  addDetour(patterns, analysis, narrowTile);
  addDetour(patterns, analysis, sinkReshapes);
  addDetour(patterns, analysis, dropBatchAxes);
  addDetour(patterns, analysis, dropUnitBatch);
}

} // namespace mlir::qfuse::raising
