//===- Statistics.cpp - How a reduction meets the tensor it came from -----===//

#include "Matchers.h"
#include "Normalize.h"

#include "Transforms/Guards/Magnitudes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {
/// A tensor, as what transposes and axes of extent 1 have made of another.
struct Viewed {
  explicit Viewed(Value tensor) : source(tensor) {
    for (auto [axis, extent] :
         llvm::enumerate(getTensorType(tensor).getShape()))
      axes.push_back(extent == 1 ? -1 : static_cast<int64_t>(axis));
    constexpr int kMostViews = 8;
    for (int count = 0; count < kMostViews; ++count) {
      std::optional<SmallVector<int64_t>> step;
      if (auto transpose = source.getDefiningOp<TransposeOp>()) {
        step = llvm::to_vector(transpose.getPermutation());
        changesLayout |= isLayoutChange(transpose);
      } else if (auto reshape = source.getDefiningOp<ReshapeOp>()) {
        step = getKeptAxes(reshape);
      }
      if (!step)
        break;
      for (int64_t &axis : axes)
        axis = axis < 0 ? axis : (*step)[axis];
      isShared |= !hasOneReader(source);
      source = source.getDefiningOp()->getOperand(0);
    }
    isShared |= !hasOneReader(source);
  }

  Value source;
  /// The source's axis for each of the tensor's, or -1 for one of extent 1.
  SmallVector<int64_t> axes;
  bool isShared = false, changesLayout = false;
};
} // namespace

/// `jax.vmap` reduces a tensor in one layout, and combines the result with it
/// in another. This reduces it in the second.
template <typename Op>
static LogicalResult reduceInPlace(Op op, PatternRewriter &rewriter) {
  Value tensor = op.getLhs();
  if (!haveSameRank(tensor, op.getRhs()))
    return failure();
  Viewed statistic(op.getRhs());
  auto reduce = statistic.source.template getDefiningOp<ReduceOp>();
  if (!reduce || statistic.isShared ||
      (reduce == op.getRhs().getDefiningOp() && reduce.getInput() == tensor))
    return failure();
  Viewed here(tensor), there(reduce.getInput());
  if (here.source != there.source || here.changesLayout)
    return failure();

  SmallVector<int64_t> axes;
  for (auto [axis, origin] : llvm::enumerate(here.axes)) {
    const int64_t *found = llvm::find(there.axes, origin);
    int64_t wanted = origin < 0 ? -1 : found - there.axes.begin();
    if (llvm::is_contained(reduce.getAxes(), wanted)) {
      axes.push_back(axis);
      wanted = -1;
    }
    if (statistic.axes[axis] != wanted)
      return failure();
  }
  if (axes.empty())
    return failure();
  Value moved = ReduceOp::create(rewriter, reduce.getLoc(), reduce.getKind(),
                                 tensor, axes);
  rewriter.modifyOpInPlace(op, [&] { op.getRhsMutable().set(moved); });
  return success();
}

/// True if `sum` is a positive constant plus the mean square of `deviations`,
/// or plus their variance as E[x²] - E[x]².
static bool isVarianceOf(Value sum, Value deviations) {
  auto add = sum.getDefiningOp<AddOp>();
  if (!add || !(getUniformValue(add.getRhs()) > 0.0))
    return false;
  Value variance = add.getLhs(), squared = deviations;
  if (auto clamp = variance.getDefiningOp<ClampOp>(); clamp && clamp.isRelu())
    variance = clamp.getInput();
  auto centered = deviations.getDefiningOp<SubOp>();
  if (auto moments = variance.getDefiningOp<SubOp>(); moments && centered) {
    variance = moments.getLhs();
    squared = centered.getLhs();
  }
  auto mean = variance.getDefiningOp<ReduceOp>();
  auto square = mean ? mean.getInput().getDefiningOp<MulOp>() : nullptr;
  return square && mean.getKind() == ReduceKind::Mean &&
         square.getLhs() == squared && square.getRhs() == squared;
}

static bool isDeviationOf(Value value, Value deviations) {
  auto root = value.getDefiningOp<SqrtOp>();
  return root && isVarianceOf(root.getInput(), deviations);
}

static bool isInverseDeviationOf(Value value, Value deviations) {
  if (auto power = value.getDefiningOp<PowOp>())
    return isNumber(power.getRhs(), -0.5) &&
           isVarianceOf(power.getLhs(), deviations);
  auto inverse = value.getDefiningOp<DivOp>();
  return inverse && isNumber(inverse.getLhs(), 1) &&
         isDeviationOf(inverse.getRhs(), deviations);
}

/// The model's own product with such a scale may be infinite.
static bool isHuge(Value scale) {
  return getConstant(scale) && getMagnitudeBound(scale) > 0x1p60;
}

/// Turns `(d * scale) / deviation` into `(d / deviation) * scale`, and likewise
/// with the deviation's reciprocal. The new intermediate is a normalized value,
/// and so cannot overflow.
template <typename Op>
static LogicalResult normalizeUnscaled(Op op, PatternRewriter &rewriter) {
  auto *isStatistic =
      std::is_same_v<Op, DivOp> ? isDeviationOf : isInverseDeviationOf;
  for (auto [deviations, scale] : eitherOrder<MulOp>(op.getLhs()))
    if (isStatistic(op.getRhs(), deviations) && hasOneReader(op.getLhs()) &&
        !isHuge(scale) && !isInverseDeviationOf(scale, deviations))
      return replaceWith(
          rewriter, op,
          MulOp::create(rewriter, op.getLoc(),
                        rebuild(rewriter, op, {deviations, op.getRhs()}),
                        scale));
  return failure();
}

/// The same for `d * (scale / deviation)`.
static LogicalResult normalizeBeforeScaling(MulOp op,
                                            PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  auto scaled = [&](Value normalized, Value scale) {
    return replaceWith(rewriter, op,
                       MulOp::create(rewriter, loc, normalized, scale));
  };
  for (auto [deviations, factor] : eitherOrder<MulOp>(op)) {
    for (auto [inverse, scale] : eitherOrder<MulOp>(factor))
      if (isInverseDeviationOf(inverse, deviations) && !isHuge(scale))
        return scaled(MulOp::create(rewriter, loc, deviations, inverse), scale);
    auto ratio = factor.getDefiningOp<DivOp>();
    if (ratio && !isNumber(ratio.getLhs(), 1) &&
        isDeviationOf(ratio.getRhs(), deviations) && !isHuge(ratio.getLhs()))
      return scaled(DivOp::create(rewriter, loc, deviations, ratio.getRhs()),
                    ratio.getLhs());
  }
  return failure();
}

void qfuse::populateStatisticPatterns(RewritePatternSet &patterns) {
  patterns.add(reduceInPlace<SubOp>);
  patterns.add(reduceInPlace<DivOp>);
  patterns.add(normalizeUnscaled<DivOp>);
  patterns.add(normalizeUnscaled<MulOp>);
  patterns.add(normalizeBeforeScaling);
}
