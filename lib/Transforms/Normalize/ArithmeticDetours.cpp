//===- ArithmeticDetours.cpp - ReLU, means and needless precision ---------===//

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

/// TOSA's frontends write ReLU with the largest float for "no upper bound".
static Value clampAsRelu(Raiser &b, ClampOp op, ExtentAnalysis &) {
  if (op.getLow() != 0 || op.getHigh() != getHighest(getElementTypeOrSelf(op)))
    return {};
  return b.clamp(op.getInput(), 0, HUGE_VAL);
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

void populateArithmeticDetours(RewritePatternSet &patterns,
                               ExtentAnalysis &analysis) {
  addDetour(patterns, analysis, clampAsRelu);
  addDetour(patterns, analysis, composeReductions);
  addDetour(patterns, analysis, quotientAsMean);
  addDetour(patterns, analysis, productAsMean);
  addDetour(patterns, analysis, narrowComparison);
  addDetour(patterns, analysis, narrowVariance);
}

} // namespace mlir::qfuse::raising
