//===- Statistics.cpp - How a reduction meets the tensor it came from -----===//

#include "Matchers.h"
#include "Normalize.h"
#include "Viewed.h"

#include "Transforms/Guards/Magnitudes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::qfuse;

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

/// The input of a cast from the float type of `from` bits to that of `to`; or
/// else `value`.
static Value skipCast(Value value, unsigned from, unsigned to) {
  auto cast = value.getDefiningOp<CastOp>();
  return cast && getElementTypeOrSelf(cast.getInput()).isFloat(from) &&
                 getElementTypeOrSelf(cast).isFloat(to)
             ? cast.getInput()
             : value;
}

static Value skipWidening(Value value) { return skipCast(value, 16, 32); }
static Value skipNarrowing(Value value) { return skipCast(value, 32, 16); }

/// True if `wide` is `narrow`, or the same deviations from a mean in f32.
static bool areSameDeviations(Value wide, Value narrow) {
  if (wide == narrow || skipWidening(wide) == narrow)
    return true;
  auto first = wide.getDefiningOp<SubOp>();
  auto second = narrow.getDefiningOp<SubOp>();
  auto mean = first ? first.getRhs().getDefiningOp<ReduceOp>() : nullptr;
  return mean && second && mean.getKind() == ReduceKind::Mean &&
         mean.getInput() == first.getLhs() &&
         skipWidening(first.getLhs()) == second.getLhs() &&
         skipNarrowing(second.getRhs()) == mean.getResult();
}

namespace {
/// A positive constant plus a mean square, or plus E[x²] - E[x]². For 16-bit
/// floats, any of its first steps may be in f32.
struct Variance {
  static std::optional<Variance> match(Value sum) {
    auto add = skipNarrowing(sum).getDefiningOp<AddOp>();
    if (!add || !(getUniformValue(add.getRhs()) > 0.0))
      return std::nullopt;
    Value variance = skipNarrowing(add.getLhs());
    if (auto clamp = variance.getDefiningOp<ClampOp>(); clamp && clamp.isRelu())
      variance = clamp.getInput();
    auto moments = variance.getDefiningOp<SubOp>();
    auto mean =
        (moments ? moments.getLhs() : variance).getDefiningOp<ReduceOp>();
    auto square =
        mean ? skipWidening(mean.getInput()).getDefiningOp<MulOp>() : nullptr;
    if (!square || mean.getKind() != ReduceKind::Mean ||
        square.getLhs() != square.getRhs())
      return std::nullopt;
    return Variance{mean, square.getLhs(), add.getRhs(), moments != nullptr};
  }

  bool isOf(Value deviations) const {
    if (!isByMoments)
      return areSameDeviations(squared, deviations);
    auto centered = deviations.getDefiningOp<SubOp>();
    return centered && centered.getLhs() == squared;
  }

  ReduceOp mean;
  Value squared, epsilon;
  bool isByMoments;
};
} // namespace

static std::optional<Variance> matchVarianceOf(Value sum, Value deviations) {
  std::optional<Variance> variance = Variance::match(sum);
  return variance && variance->isOf(deviations) ? variance : std::nullopt;
}

static std::optional<Variance> matchDeviationOf(Value value, Value deviations) {
  auto root = skipNarrowing(value).getDefiningOp<SqrtOp>();
  return root ? matchVarianceOf(root.getInput(), deviations) : std::nullopt;
}

static std::optional<Variance> matchInverseOf(Value value, Value deviations) {
  value = skipNarrowing(value);
  if (auto power = value.getDefiningOp<PowOp>();
      power && isNumber(power.getRhs(), -0.5))
    return matchVarianceOf(power.getLhs(), deviations);
  auto inverse = value.getDefiningOp<DivOp>();
  if (!inverse || !isNumber(inverse.getLhs(), 1))
    return std::nullopt;
  return matchDeviationOf(inverse.getRhs(), deviations);
}

/// The power differs from the root only at -inf, which no variance is.
static LogicalResult takeRootOfVariance(PowOp op, PatternRewriter &rewriter) {
  if (getRank(op.getRhs()) != 0 || !isNumber(op.getRhs(), 0.5) ||
      !Variance::match(op.getLhs()))
    return failure();
  return replaceWith(rewriter, op,
                     SqrtOp::create(rewriter, op.getLoc(), op.getLhs()));
}

/// JAX takes the mean of 16-bit floats in f32, and narrows it at some step of
/// the norm. This narrows only the normalized values, as the fused op would.
template <typename Op>
static LogicalResult normalizeInF32(Op op, PatternRewriter &rewriter) {
  Type type = getElementTypeOrSelf(op);
  if (!type.isFloat(16))
    return failure();
  std::optional<Variance> variance =
      (std::is_same_v<Op, DivOp> ? matchDeviationOf
                                 : matchInverseOf)(op.getRhs(), op.getLhs());
  if (!variance || variance->isByMoments || getRank(variance->epsilon) != 0 ||
      !getElementTypeOrSelf(variance->mean).isF32())
    return failure();
  Location loc = op.getLoc();
  Type wide = rewriter.getF32Type();
  Value x = createCast(rewriter, loc, variance->squared, wide);
  Value mean = ReduceOp::create(
      rewriter, variance->mean.getLoc(), ReduceKind::Mean,
      MulOp::create(rewriter, loc, x, x), variance->mean.getAxes());
  Value sum = AddOp::create(rewriter, loc, mean,
                            createCast(rewriter, loc, variance->epsilon, wide));
  x = DivOp::create(rewriter, loc, x, SqrtOp::create(rewriter, loc, sum));
  return replaceWith(rewriter, op, createCast(rewriter, loc, x, type));
}

/// The statistic of a vector keeps its axis, as that of a matrix's rows does.
template <typename Op>
static LogicalResult keepAxisOfVector(Op op, PatternRewriter &rewriter) {
  auto drop = op.getRhs().template getDefiningOp<ReshapeOp>();
  if (!drop || getRank(drop) != 0 || getRank(op) != 1 ||
      getTensorType(drop.getInput()).getShape() != ArrayRef<int64_t>(1) ||
      !isStatistic(drop.getInput()))
    return failure();
  rewriter.modifyOpInPlace(op,
                           [&] { op.getRhsMutable().set(drop.getInput()); });
  return success();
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
  auto *match = std::is_same_v<Op, DivOp> ? matchDeviationOf : matchInverseOf;
  for (auto [deviations, scale] : eitherOrder<MulOp>(op.getLhs()))
    if (match(op.getRhs(), deviations) && hasOneReader(op.getLhs()) &&
        !isHuge(scale) && !matchInverseOf(scale, deviations))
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
      if (matchInverseOf(inverse, deviations) && !isHuge(scale))
        return scaled(MulOp::create(rewriter, loc, deviations, inverse), scale);
    auto ratio = factor.getDefiningOp<DivOp>();
    if (ratio && !isNumber(ratio.getLhs(), 1) &&
        matchDeviationOf(ratio.getRhs(), deviations) && !isHuge(ratio.getLhs()))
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
  patterns.add(takeRootOfVariance);
  patterns.add(normalizeInF32<DivOp>);
  patterns.add(normalizeInF32<MulOp>);
  patterns.add(keepAxisOfVector<SubOp>);
  patterns.add(keepAxisOfVector<MulOp>);
  patterns.add(keepAxisOfVector<DivOp>);
}
