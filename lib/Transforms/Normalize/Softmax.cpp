//===- Softmax.cpp - Softmax in its other spellings -----------------------===//

#include "Normalize.h"

#include "Dialect/QFuse/IR/Ranges.h"

using namespace mlir;
using namespace mlir::qfuse;

/// The operand of a reduction of `kind` along `axis` alone.
static Value getReduced(Value tensor, ReduceKind kind, int64_t axis) {
  auto reduce = tensor.getDefiningOp<ReduceOp>();
  if (!reduce || reduce.getKind() != kind || reduce.getAxes() != ArrayRef(axis))
    return {};
  return reduce.getInput();
}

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
