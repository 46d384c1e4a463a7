//===- Layout.cpp - Staying channels-last between convolutions ------------===//
//
// A channels-first frontend puts a transpose on each side of a convolution. The
// one behind it sinks through the ops that work in any layout, until it meets
// the one before the next convolution and they cancel.
//
//===----------------------------------------------------------------------===//

#include "Normalize.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qfuse;

static constexpr int kDeepestSearch = 24;

/// How many leading operands of `op` have its layout; 0 if the op needs one
/// layout in particular.
static unsigned countLaidOutOperands(Operation *op) {
  if (op->hasTrait<Pointwise>() || isa<tensor::ConcatOp>(op))
    return op->getNumOperands();
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return getRank(slice) == getRank(slice.getSource());
  if (auto gather = dyn_cast<GatherOp>(op))
    return getRank(gather.getIndices()) == 1;
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    Value fill = pad.getConstantPaddingValue();
    return fill && fill.getParentRegion() != &pad.getRegion();
  }
  return isa<BatchNormOp, BNReluOp, GroupNormOp, LogSoftmaxOp, QuantizeOp,
             DequantizeOp, ReduceOp, SoftmaxOp>(op);
}

/// True if a convolution or a pool gave `value` its layout.
static bool isChannelsLast(Value value, int &budget) {
  Operation *op = value.getDefiningOp();
  if (!op || --budget < 0)
    return false;
  if (op->hasAttr("dilations") && isa<QFuseDialect>(op->getDialect()))
    return true;
  // A transposed convolution spreads its channels over the image.
  auto transpose = dyn_cast<TransposeOp>(op);
  if (isa<ReshapeOp>(op) ||
      (transpose && transpose.getPermutation().back() == getRank(value) - 1))
    return getRank(op->getOperand(0)) > 0 &&
           isChannelsLast(op->getOperand(0), budget);
  // The latest operand of a concat is the nearest to a convolution.
  SmallVector<Value> operands =
      op->getOperands().take_front(countLaidOutOperands(op));
  if (isa<tensor::ConcatOp>(op))
    std::reverse(operands.begin(), operands.end());
  return llvm::any_of(operands, [&](Value operand) {
    return getRank(operand) > 0 && isChannelsLast(operand, budget);
  });
}

/// True if transposing `source` by `permutation` makes a layout change.
static bool changesLayout(Value source, ArrayRef<int64_t> permutation) {
  int64_t rank = permutation.size();
  if (rank < 3)
    return false;
  SmallVector<int64_t> channelsFirst = {0, rank - 1};
  llvm::append_range(channelsFirst, llvm::seq<int64_t>(1, rank - 1));
  int budget = kDeepestSearch;
  return permutation == ArrayRef(channelsFirst) &&
         isChannelsLast(source, budget);
}

bool qfuse::isLayoutChange(TransposeOp transpose) {
  return changesLayout(transpose.getInput(), transpose.getPermutation());
}

/// The transpose that makes `value`, if it should sink.
static TransposeOp getLayoutChange(Value value) {
  auto transpose = value.getDefiningOp<TransposeOp>();
  return transpose && isLayoutChange(transpose) ? transpose : nullptr;
}

/// True if transposing `value` makes a layout change, once it has composed with
/// the transposes before it.
static bool becomesLayoutChange(Value value, SmallVector<int64_t> permutation) {
  while (auto inner = value.getDefiningOp<TransposeOp>()) {
    permutation = applyPermutation(inner.getPermutation(), permutation);
    value = inner.getInput();
  }
  return changesLayout(value, permutation);
}

/// Builds `op` on operands whose axis `moved[i]` is what axis `i` was.
static Value rebuildMoved(PatternRewriter &rewriter, Operation *op,
                          ValueRange operands, ArrayRef<int64_t> moved) {
  Location loc = op->getLoc();
  SmallVector<int64_t> order = invertPermutationVector(moved);
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    return tensor::ConcatOp::create(rewriter, loc, moved[concat.getDim()],
                                    operands);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return tensor::ExtractSliceOp::create(
        rewriter, loc, operands[0],
        applyPermutation(slice.getMixedOffsets(), order),
        applyPermutation(slice.getMixedSizes(), order),
        applyPermutation(slice.getMixedStrides(), order));
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return tensor::PadOp::create(rewriter, loc, Type(), operands[0],
                                 applyPermutation(pad.getMixedLowPad(), order),
                                 applyPermutation(pad.getMixedHighPad(), order),
                                 pad.getConstantPaddingValue());
  return rebuild(rewriter, op, operands, [&](Operation *copy) {
    if (isElementwise(copy))
      return;
    TypeSwitch<Operation *>(copy)
        .Case<BatchNormOp, BNReluOp, GatherOp, GroupNormOp, LogSoftmaxOp,
              QuantizeOp, DequantizeOp, SoftmaxOp>(
            [&](auto typed) { typed.setAxis(moved[typed.getAxis()]); })
        .Case([&](ReduceOp reduce) {
          auto axes = llvm::map_to_vector(
              reduce.getAxes(), [&](int64_t axis) { return moved[axis]; });
          llvm::sort(axes);
          reduce.setAxes(axes);
        });
  });
}

namespace {

struct SinkLayoutChange : RewritePattern {
  explicit SinkLayoutChange(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/12, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    unsigned count = countLaidOutOperands(op);
    TransposeOp change;
    for (Value operand : op->getOperands().take_front(count))
      change = change ? change : getLayoutChange(operand);
    if (!change)
      return failure();

    ArrayRef<int64_t> permutation = change.getPermutation();
    SmallVector<int64_t> inverse = invertPermutationVector(permutation);
    // Convolutions that meet in different layouts would trade places forever.
    for (Value operand : op->getOperands().take_front(count))
      if (getRank(operand) > 0 && becomesLayoutChange(operand, inverse))
        return failure();
    SmallVector<Value> operands = op->getOperands();
    for (Value &operand : MutableArrayRef(operands).take_front(count)) {
      auto transpose = operand.getDefiningOp<TransposeOp>();
      if (transpose && transpose.getPermutation() == permutation)
        operand = transpose.getInput();
      else if (getRank(operand) > 0)
        operand = TransposeOp::create(rewriter, op->getLoc(), operand, inverse);
    }
    Value result = rebuildMoved(rewriter, op, operands, permutation);
    return replaceWith(
        rewriter, op,
        TransposeOp::create(rewriter, op->getLoc(), result, permutation));
  }
};

} // namespace

void qfuse::populateLayoutPatterns(RewritePatternSet &patterns) {
  patterns.add<SinkLayoutChange>(patterns.getContext());
}
