//===- Softmax.cpp - Softmax in its other spellings -----------------------===//

#include "Matchers.h"
#include "Normalize.h"
#include "Viewed.h"

#include "Dialect/QFuse/IR/Ranges.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"

using namespace mlir;
using namespace mlir::qfuse;

/// True if `shift` is the maximum of `x` in every row that has a softmax. The
/// others, which hold NaN or only -inf, give NaN under each of these shifts.
/// Frontends write a maximum that ignores NaN with selects, and start one from
/// the lowest finite float.
static bool isRowMaximum(Value shift, Value x, int64_t axis) {
  auto isNaNTest = [&](Value test) {
    auto op = test ? test.getDefiningOp<IsNaNOp>() : nullptr;
    return op && op.getInput() == x;
  };
  if (auto select = shift.getDefiningOp<SelectOp>())
    if (getRank(select.getOnTrue()) == 0 &&
        isNaNTest(getReduced(select.getCondition(), ReduceKind::Min, axis)))
      shift = select.getOnFalse();
  if (auto clamp = shift.getDefiningOp<ClampOp>())
    if (clamp.getLow() <= ranges::getLowest(getElementTypeOrSelf(x)) &&
        clamp.getHigh() == HUGE_VAL)
      shift = clamp.getInput();
  Value row = getReduced(shift, ReduceKind::Max, axis);
  if (auto select = row ? row.getDefiningOp<SelectOp>() : nullptr)
    if (isNaNTest(select.getCondition()))
      return getRank(select.getOnTrue()) == 0 && select.getOnFalse() == x;
  return row == x;
}

/// What `test` gives wherever `tensor` is finite, if that is one answer.
static std::optional<bool> decideWhereFinite(Value test, Value tensor,
                                             int depth = 3) {
  if (getMapped<math::IsFiniteOp>(test) == tensor)
    return true;
  if (getMapped<math::IsInfOp>(test) == tensor)
    return false;
  Operation *op = test.getDefiningOp();
  if (isa_and_present<IsNaNOp>(op) && op->getOperand(0) == tensor)
    return false;
  if (auto compare = dyn_cast_if_present<CompareOp>(op)) {
    Value lhs = compare.getLhs();
    double bound = getUniformValue(compare.getRhs()).value_or(0);
    if (!std::isinf(bound) ||
        (lhs != tensor && getMapped<math::AbsFOp>(lhs) != tensor))
      return std::nullopt;
    Predicate predicate = compare.getPredicate();
    if (predicate == Predicate::Eq || predicate == Predicate::Ne)
      return predicate == Predicate::Ne;
    return (predicate == Predicate::Lt || predicate == Predicate::Le) ==
           (bound > 0);
  }
  if (depth == 0 || !isa_and_present<AndOp, OrOp, NotOp>(op))
    return std::nullopt;
  auto lhs = decideWhereFinite(op->getOperand(0), tensor, depth - 1);
  if (isa<NotOp>(op))
    return lhs ? std::optional(!*lhs) : std::nullopt;
  auto rhs = decideWhereFinite(op->getOperand(1), tensor, depth - 1);
  if (!lhs || !rhs)
    return std::nullopt;
  return isa<AndOp>(op) ? *lhs && *rhs : *lhs || *rhs;
}

/// The reduction whose result `shift` is, wherever that is finite.
static ReduceOp getWhereFinite(Value shift) {
  if (auto select = shift.getDefiningOp<SelectOp>()) {
    bool onTrue = getRank(select.getOnFalse()) == 0;
    shift = onTrue ? select.getOnTrue() : select.getOnFalse();
    if (getRank(onTrue ? select.getOnFalse() : select.getOnTrue()) != 0 ||
        decideWhereFinite(select.getCondition(), shift) != onTrue ||
        !ScopedExtents()->sameShape(select, shift))
      return nullptr;
  }
  return shift.getDefiningOp<ReduceOp>();
}

/// The `x` of `log(sum(exp(x)))` along `axis`.
static Value getLogSummed(Value logarithm, int64_t axis) {
  Value sum = getMapped<math::LogOp>(logarithm);
  if (Value inner = sum ? getMapped<math::AbsFOp>(sum) : nullptr)
    sum = inner;
  Value terms = sum ? getReduced(sum, ReduceKind::Sum, axis) : nullptr;
  auto exp = terms ? terms.getDefiningOp<ExpOp>() : nullptr;
  return exp ? exp.getInput() : Value();
}

std::optional<LogSumExp> LogSumExp::match(ExpOp exp) {
  auto difference = exp.getInput().getDefiningOp<SubOp>();
  if (!difference || !hasOneReader(difference))
    return std::nullopt;
  Value x = difference.getLhs();
  for (auto [logarithm, shift] : eitherOrder<AddOp>(difference.getRhs())) {
    ReduceOp largest = getWhereFinite(shift);
    if (!largest || !isReduction(largest, ReduceKind::Max) ||
        largest.getInput() != x)
      continue;
    int64_t axis = largest.getAxes()[0];
    Value terms = getLogSummed(logarithm, axis);
    auto shifted = terms ? terms.getDefiningOp<SubOp>() : nullptr;
    if (shifted && shifted.getLhs() == x && shifted.getRhs() == shift &&
        hasOneReader(difference.getRhs()))
      return LogSumExp{x, axis, {difference, largest, shifted}};
  }
  return std::nullopt;
}

/// The division may wait until the exponentials have weighed the values. `op`
/// divides by the rows' totals, or multiplies by their reciprocals.
template <typename Op>
static LogicalResult divideBeforeWeighing(Op op, PatternRewriter &rewriter) {
  if (!haveSameRank(op.getLhs(), op.getRhs()))
    return failure();
  Viewed totals(op.getRhs());
  if (std::is_same_v<Op, MulOp>) {
    auto inverse = totals.source.template getDefiningOp<DivOp>();
    if (!inverse || getRank(inverse.getLhs()) != 0 ||
        !isNumber(inverse.getLhs(), 1))
      return failure();
    Viewed inner(inverse.getRhs());
    for (int64_t &axis : totals.axes)
      axis = axis < 0 ? axis : inner.axes[axis];
    totals.source = inner.source;
  }
  auto sum = totals.source.template getDefiningOp<ReduceOp>();
  auto exp = sum ? sum.getInput().template getDefiningOp<ExpOp>() : nullptr;
  auto shifted = exp ? exp.getInput().template getDefiningOp<SubOp>() : nullptr;
  if (!shifted || !isReduction(sum, ReduceKind::Sum))
    return failure();
  int64_t keys = sum.getAxes()[0];
  Viewed result(op.getLhs());
  auto product = result.source.template getDefiningOp<MatMulOp>();
  if (!product || result.isShared ||
      !isRowMaximum(shifted.getRhs(), shifted.getLhs(), keys))
    return failure();

  for (int side : {0, 1}) {
    Viewed weights(product->getOperand(side));
    int64_t summed = getRank(product) - 1 - side;
    if (weights.source != exp.getResult() ||
        !haveSameRank(product->getOperand(side), product) ||
        std::exchange(weights.axes[summed], -1) !=
            (exp.getType().getDimSize(keys) == 1 ? -1 : keys))
      continue;
    auto rows = llvm::map_to_vector(result.axes, [&](int64_t axis) {
      return axis < 0 ? axis : weights.axes[axis];
    });
    if (rows != totals.axes)
      continue;
    SmallVector<Value> operands = product->getOperands();
    operands[side] =
        weights.apply(rewriter, SoftmaxOp::create(rewriter, op.getLoc(),
                                                  shifted.getLhs(), keys));
    return replaceWith(
        rewriter, op,
        result.apply(rewriter, rebuild(rewriter, product, operands)));
  }
  return failure();
}

static bool isWidenedHalf(Value narrow, Value wide, Value result) {
  Type type = getElementTypeOrSelf(narrow);
  return type.isFloat(16) && getElementTypeOrSelf(wide).isF32() &&
         getElementTypeOrSelf(result) == type;
}

namespace {
#include "Transforms/Normalize/Softmax.inc"
} // namespace

void qfuse::populateSoftmaxPatterns(RewritePatternSet &patterns) {
  populateWithGenerated(patterns);
  patterns.add(divideBeforeWeighing<DivOp>);
  patterns.add(divideBeforeWeighing<MulOp>);
}
