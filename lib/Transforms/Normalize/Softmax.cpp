//===- Softmax.cpp - Softmax in its other spellings -----------------------===//

#include "Matchers.h"
#include "Normalize.h"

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
}
