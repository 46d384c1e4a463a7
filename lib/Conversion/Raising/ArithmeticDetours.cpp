//===- ArithmeticDetours.cpp - Clamps, means and needless casts -----------===//

#include "Detours.h"

#include <cmath>

namespace mlir::qfuse::raising {

static bool holdsFloats(Value tensor) {
  return isa<FloatType>(getElementTypeOrSelf(tensor));
}

static double roundTo(Type type, double value) {
  return FloatAttr::get(type, value).getValueAsDouble();
}

/// The value of `bound`, if it is one number and does not enlarge `x`.
static std::optional<double> getBound(Value x, Value bound, Value result,
                                      ExtentAnalysis &analysis) {
  std::optional<double> value = getUniformValue(bound);
  if (!value || std::isnan(*value) || !holdsFloats(x) ||
      !analysis.sameShape(x, result))
    return std::nullopt;
  return value;
}

template <typename OpType>
static Value extremumAsClamp(Raiser &b, OpType op, ExtentAnalysis &analysis) {
  for (auto [x, other] : eitherOrder<OpType>(op))
    if (std::optional<double> bound = getBound(x, other, op, analysis))
      return std::is_same_v<OpType, MaxOp> ? b.clamp(x, *bound, HUGE_VAL)
                                           : b.clamp(x, -HUGE_VAL, *bound);
  return {};
}

/// `select(x < c, c, x)` keeps NaN, and so is a clamp.
static Value selectAsClamp(Raiser &b, SelectOp op, ExtentAnalysis &analysis) {
  if (auto negation = op.getCondition().getDefiningOp<NotOp>())
    return b.make<SelectOp>(negation.getInput(), op.getOnFalse(),
                            op.getOnTrue());
  auto test = op.getCondition().getDefiningOp<CompareOp>();
  Value x = op.getOnFalse();
  std::optional<double> bound = getBound(x, op.getOnTrue(), op, analysis);
  if (!test || !bound || test.getPredicate() == Predicate::Eq ||
      test.getPredicate() == Predicate::Ne)
    return {};
  bool less = test.getPredicate() == Predicate::Lt ||
              test.getPredicate() == Predicate::Le;
  for (auto [lhs, rhs] : eitherOrder<CompareOp>(test)) {
    if (lhs == x && getUniformValue(rhs) == bound)
      return less ? b.clamp(x, *bound, HUGE_VAL)
                  : b.clamp(x, -HUGE_VAL, *bound);
    less = !less;
  }
  return {};
}

static Value composeClamps(Raiser &b, ClampOp op, ExtentAnalysis &) {
  // TOSA's frontends write ReLU with the largest float for "no upper bound".
  if (op.getLow() == 0 && op.getHigh() == getHighest(getElementTypeOrSelf(op)))
    return b.clamp(op.getInput(), 0, HUGE_VAL);
  auto inner = op.getInput().getDefiningOp<ClampOp>();
  // A ReLU stays apart from what reads it, so that it can fuse.
  if (!inner || (inner.isRelu() && !inner->hasOneUse()))
    return {};
  double low = std::max(op.getLow(), inner.getLow());
  double high = std::min(op.getHigh(), inner.getHigh());
  return low <= high ? b.clamp(inner.getInput(), low, high) : Value();
}

static Value composeReductions(Raiser &b, ReduceOp op, ExtentAnalysis &) {
  auto inner = op.getInput().getDefiningOp<ReduceOp>();
  if (!inner || !inner->hasOneUse() || inner.getKind() != op.getKind() ||
      op.getKind() == ReduceKind::Mean)
    return {};
  SmallVector<int64_t> axes;
  std::set_union(inner.getAxes().begin(), inner.getAxes().end(),
                 op.getAxes().begin(), op.getAxes().end(),
                 std::back_inserter(axes));
  return b.make<ReduceOp>(op.getKind(), inner.getInput(), axes);
}

/// The mean that `total` is `count` times, if `isCount` accepts that count.
static Value getMean(Raiser &b, Value total,
                     function_ref<bool(int64_t count)> isCount) {
  if (auto scaled = total.getDefiningOp<MulOp>()) {
    // A pooled sum was raised as an average, times the window's size.
    Value average = scaled.getLhs(), pooled = average;
    while (isa_and_present<TransposeOp, ReshapeOp>(pooled.getDefiningOp()))
      pooled = pooled.getDefiningOp()->getOperand(0);
    auto pool = pooled.getDefiningOp<PoolOp>();
    if (!pool || getRank(scaled.getRhs()) != 0)
      return {};
    int64_t count = llvm::product_of(pool.getWindow());
    return getUniformValue(scaled.getRhs()) == count && isCount(count)
               ? average
               : Value();
  }
  auto sum = total.getDefiningOp<ReduceOp>();
  if (!sum || sum.getKind() != ReduceKind::Sum)
    return {};
  int64_t count = 1;
  for (int64_t axis : sum.getAxes()) {
    if (sum.getInput().getType().isDynamicDim(axis))
      return {};
    count *= sum.getInput().getType().getDimSize(axis);
  }
  if (!isCount(count))
    return {};
  return b.make<ReduceOp>(ReduceKind::Mean, sum.getInput(), sum.getAxes());
}

static Value quotientAsMean(Raiser &b, DivOp op, ExtentAnalysis &analysis) {
  auto divisor = getBound(op.getLhs(), op.getRhs(), op, analysis);
  if (!divisor)
    return {};
  return getMean(b, op.getLhs(),
                 [&](int64_t count) { return count == *divisor; });
}

static Value productAsMean(Raiser &b, MulOp op, ExtentAnalysis &analysis) {
  Type type = getElementTypeOrSelf(op);
  for (auto [total, other] : eitherOrder<MulOp>(op)) {
    std::optional<double> factor = getBound(total, other, op, analysis);
    auto isInverse = [&](int64_t count) {
      // A frontend may compute the factor as a float, whatever its type is.
      return *factor == roundTo(type, 1.0 / count) ||
             *factor == static_cast<double>(1.0f / count);
    };
    if (Value mean = factor ? getMean(b, total, isInverse) : Value())
      return mean;
  }
  return {};
}

/// The input of a cast to a wider float.
static Value getUnwidened(Value tensor) {
  auto widen = tensor.getDefiningOp<CastOp>();
  if (!widen || !holdsFloats(widen) || !holdsFloats(widen.getInput()) ||
      widen.getInput().getType().getElementTypeBitWidth() >=
          widen.getType().getElementTypeBitWidth())
    return {};
  return widen.getInput();
}

/// PyTorch's scalars are f64, and so are comparisons with them.
static Value narrowComparison(Raiser &b, CompareOp op,
                              ExtentAnalysis &analysis) {
  Value x = getUnwidened(op.getLhs());
  if (!x)
    return {};
  std::optional<double> bound = getBound(x, op.getRhs(), op, analysis);
  if (!bound || roundTo(getElementTypeOrSelf(x), *bound) != *bound)
    return {};
  return b.make<CompareOp>(op.getPredicate(), x, b.scalarLike(x, *bound));
}

/// torch-mlir takes a variance in f64, where PyTorch itself uses f32.
static Value narrowVariance(Raiser &b, CastOp op, ExtentAnalysis &) {
  auto variance = op.getInput().getDefiningOp<ReduceOp>();
  if (!getElementTypeOrSelf(op).isF32() || !variance ||
      variance.getKind() != ReduceKind::Mean)
    return {};
  auto square = variance.getInput().getDefiningOp<MulOp>();
  if (!square || square.getLhs() != square.getRhs())
    return {};
  auto centered = square.getLhs().getDefiningOp<SubOp>();
  auto mean = centered ? centered.getRhs().getDefiningOp<ReduceOp>() : nullptr;
  if (!mean || mean.getKind() != ReduceKind::Mean ||
      mean.getInput() != centered.getLhs())
    return {};
  Value x = getUnwidened(mean.getInput());
  if (!x || !getElementTypeOrSelf(x).isF32())
    return {};
  Value deviation =
      b.make<SubOp>(x, b.make<ReduceOp>(ReduceKind::Mean, x, mean.getAxes()));
  return b.make<ReduceOp>(ReduceKind::Mean, b.make<MulOp>(deviation, deviation),
                          variance.getAxes());
}

/// linalg has no sigmoid.
static Value quotientAsSigmoid(Raiser &b, DivOp op, ExtentAnalysis &analysis) {
  for (auto [power, one] : eitherOrder<AddOp>(op.getRhs())) {
    auto exp = power.getDefiningOp<ExpOp>();
    auto negated = exp ? exp.getInput().getDefiningOp<NegOp>() : nullptr;
    if (negated && getUniformValue(one) == 1 &&
        getBound(negated, op.getLhs(), op, analysis) == 1)
      return b.make<SigmoidOp>(negated.getInput());
  }
  return {};
}

static Value cancelCasts(Raiser &, CastOp op, ExtentAnalysis &) {
  auto inner = op.getInput().getDefiningOp<CastOp>();
  Type type = getElementTypeOrSelf(op);
  if (!inner || getElementTypeOrSelf(inner.getInput()) != type)
    return {};
  bool lossless =
      getUnwidened(inner) || (type.isInteger() && !holdsFloats(inner) &&
                              inner.getType().getElementTypeBitWidth() >=
                                  type.getIntOrFloatBitWidth());
  return lossless ? inner.getInput() : Value();
}

void populateArithmeticDetours(RewritePatternSet &patterns,
                               ExtentAnalysis &analysis) {
  addDetour(patterns, analysis, extremumAsClamp<MaxOp>);
  addDetour(patterns, analysis, extremumAsClamp<MinOp>);
  addDetour(patterns, analysis, selectAsClamp);
  addDetour(patterns, analysis, composeClamps);
  addDetour(patterns, analysis, composeReductions);
  addDetour(patterns, analysis, quotientAsMean);
  addDetour(patterns, analysis, productAsMean);
  addDetour(patterns, analysis, narrowComparison);
  addDetour(patterns, analysis, narrowVariance);
  addDetour(patterns, analysis, quotientAsSigmoid);
  addDetour(patterns, analysis, cancelCasts);
}

} // namespace mlir::qfuse::raising
