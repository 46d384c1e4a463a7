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
#include "mlir/IR/Matchers.h"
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
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    Value fill = pad.getConstantPaddingValue();
    return fill && fill.getParentRegion() != &pad.getRegion();
  }
  return isa<BatchNormOp, BNReluOp, QuantizeOp, DequantizeOp, ReduceOp,
             SoftmaxOp>(op);
}

/// True if a convolution or a pool gave `value` its layout.
static bool isChannelsLast(Value value, int &budget) {
  Operation *op = value.getDefiningOp();
  if (!op || --budget < 0)
    return false;
  if (op->hasAttr("dilations") && isa<QFuseDialect>(op->getDialect()))
    return true;
  // The latest operand of a concat is the nearest to a convolution.
  SmallVector<Value> operands =
      op->getOperands().take_front(countLaidOutOperands(op));
  if (isa<tensor::ConcatOp>(op))
    std::reverse(operands.begin(), operands.end());
  return llvm::any_of(operands, [&](Value operand) {
    return getRank(operand) > 0 && isChannelsLast(operand, budget);
  });
}

/// The transpose to channels-first that makes `value`, if it should sink.
static TransposeOp getLayoutChange(Value value) {
  auto transpose = value.getDefiningOp<TransposeOp>();
  if (!transpose || getRank(value) < 3)
    return nullptr;
  SmallVector<int64_t> channelsFirst = {0, getRank(value) - 1};
  llvm::append_range(channelsFirst, llvm::seq<int64_t>(1, getRank(value) - 1));
  int budget = kDeepestSearch;
  return transpose.getPermutation() == ArrayRef(channelsFirst) &&
                 isChannelsLast(transpose.getInput(), budget)
             ? transpose
             : nullptr;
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
        .Case<BatchNormOp, BNReluOp, QuantizeOp, DequantizeOp, SoftmaxOp>(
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
    SmallVector<Value> operands = op->getOperands();
    for (Value &operand : MutableArrayRef(operands).take_front(count)) {
      auto transpose = operand.getDefiningOp<TransposeOp>();
      if (transpose && transpose.getPermutation() == permutation)
        operand = transpose.getInput();
      else if (getRank(operand) > 0)
        operand = TransposeOp::create(rewriter, op->getLoc(), operand,
                                      invertPermutationVector(permutation));
    }
    Value result = rebuildMoved(rewriter, op, operands, permutation);
    return replaceWith(
        rewriter, op,
        TransposeOp::create(rewriter, op->getLoc(), result, permutation));
  }
};

} // namespace

/// Turns zeros that are padded onto the spatial axes into the convolution's own
/// padding.
static LogicalResult absorbPadding(ConvOp op, PatternRewriter &rewriter) {
  auto pad = op.getInput().getDefiningOp<tensor::PadOp>();
  Value fill = pad ? pad.getConstantPaddingValue() : nullptr;
  if (!fill || pad->getNumOperands() != 1 ||
      !(matchPattern(fill, m_AnyZeroFloat()) || matchPattern(fill, m_Zero())))
    return failure();
  SmallVector<int64_t> padding;
  for (ArrayRef<int64_t> side : {pad.getStaticLow(), pad.getStaticHigh()}) {
    if (side.front() != 0 || side.back() != 0 || *llvm::min_element(side) < 0)
      return failure();
    llvm::append_range(padding, side.drop_front().drop_back());
  }
  for (auto [total, own] : llvm::zip_equal(padding, op.getPadding()))
    total += own;
  rewriter.modifyOpInPlace(op, [&] {
    op.getInputMutable().set(pad.getSource());
    op.setPadding(padding);
  });
  return success();
}

void qfuse::populateLayoutPatterns(RewritePatternSet &patterns) {
  patterns.add<SinkLayoutChange>(patterns.getContext());
  patterns.add(absorbPadding);
}
