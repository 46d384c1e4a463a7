//===- Logic.cpp - Masks and selects with constants in them ---------------===//

#include "Normalize.h"

using namespace mlir;
using namespace mlir::qfuse;

static std::optional<bool> getTruth(Value value) {
  if (getRank(value) != 0 || !getElementTypeOrSelf(value).isInteger(1))
    return std::nullopt;
  std::optional<double> number = getUniformValue(value);
  return number ? std::optional(*number != 0) : std::nullopt;
}

/// Removes `and true` and `or false`.
template <typename Op>
static LogicalResult removeNeutral(Op op, PatternRewriter &rewriter) {
  for (int side : {0, 1})
    if (getTruth(op->getOperand(side)) == std::is_same_v<Op, AndOp>)
      return replaceWith(rewriter, op, op->getOperand(1 - side));
  return failure();
}

/// `jnp.var` selects NaN unless it has more elements than degrees of freedom.
static LogicalResult decideSelect(SelectOp op, PatternRewriter &rewriter) {
  std::optional<bool> truth = getTruth(op.getCondition());
  if (!truth)
    return failure();
  Value chosen = *truth ? op.getOnTrue() : op.getOnFalse();
  Value other = *truth ? op.getOnFalse() : op.getOnTrue();
  if (!fitsInto(other, chosen, "").isAccepted())
    return failure();
  return replaceWith(rewriter, op, chosen);
}

static LogicalResult selectToAnd(SelectOp op, PatternRewriter &rewriter) {
  if (getTruth(op.getOnFalse()) != false)
    return failure();
  return replaceWith(
      rewriter, op,
      AndOp::create(rewriter, op.getLoc(), op.getCondition(), op.getOnTrue()));
}

void qfuse::populateLogicPatterns(RewritePatternSet &patterns) {
  PatternBenefit benefit = 15;
  patterns.add(removeNeutral<AndOp>, benefit);
  patterns.add(removeNeutral<OrOp>, benefit);
  patterns.add(decideSelect, benefit);
  patterns.add(selectToAnd, benefit);
}
