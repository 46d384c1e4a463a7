//===- Reductions.cpp - Means, and reductions in steps --------------------===//

#include "Normalize.h"

#include "Dialect/QFuse/IR/Ranges.h"

using namespace mlir;
using namespace mlir::qfuse;

static LogicalResult composeReductions(ReduceOp op, PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<ReduceOp>();
  if (!inner || !inner->hasOneUse() || inner.getKind() != op.getKind() ||
      op.getKind() == ReduceKind::Mean)
    return failure();
  SmallVector<int64_t> axes;
  std::set_union(inner.getAxes().begin(), inner.getAxes().end(),
                 op.getAxes().begin(), op.getAxes().end(),
                 std::back_inserter(axes));
  return replaceWith(rewriter, op,
                     ReduceOp::create(rewriter, op.getLoc(), op.getKind(),
                                      inner.getInput(), axes));
}

/// True if `op` divides by `count`, or multiplies by its reciprocal. In f16 a
/// large count or its reciprocal rounds to something else altogether.
static bool dividesBy(Operation *op, double count) {
  Value scalar = op->getOperand(1);
  Type type = getElementTypeOrSelf(scalar);
  double wanted = isa<DivOp>(op) ? count : 1 / count;
  return getRank(scalar) == 0 && type.isFloat() &&
         ranges::isNormal(wanted, type) && isNumber(scalar, wanted);
}

std::optional<double> qfuse::countTerms(ReduceOp reduce) {
  double count = 1;
  for (int64_t axis : reduce.getAxes()) {
    if (reduce.getInput().getType().isDynamicDim(axis))
      return std::nullopt;
    count *= static_cast<double>(reduce.getInput().getType().getDimSize(axis));
  }
  return count;
}

/// Turns a sum that is divided by its count into a mean. Where the count's
/// reciprocal was multiplied, the last bit may differ.
template <typename Op>
static LogicalResult sumToMean(Op op, PatternRewriter &rewriter) {
  auto sum = op.getLhs().template getDefiningOp<ReduceOp>();
  if (!sum || sum.getKind() != ReduceKind::Sum)
    return failure();
  std::optional<double> count = countTerms(sum);
  if (!count || !dividesBy(op, *count))
    return failure();
  return replaceWith(rewriter, op,
                     ReduceOp::create(rewriter, sum.getLoc(), ReduceKind::Mean,
                                      sum.getInput(), sum.getAxes()));
}

/// No pool sums, so a sum over windows is written as their average times their
/// size. Dividing by that size again leaves the average.
template <typename Op>
static LogicalResult pooledSumToAverage(Op op, PatternRewriter &rewriter) {
  auto sum = op.getLhs().template getDefiningOp<MulOp>();
  if (!sum || getRank(sum.getRhs()) != 0)
    return failure();
  Value pooled = sum.getLhs();
  while (isa_and_present<TransposeOp, ReshapeOp>(pooled.getDefiningOp()))
    pooled = pooled.getDefiningOp()->getOperand(0);
  auto pool = pooled.getDefiningOp<PoolOp>();
  if (!pool || pool.getKind() == PoolKind::Max)
    return failure();
  auto count = static_cast<double>(llvm::product_of(pool.getWindow()));
  if (getUniformValue(sum.getRhs()) != count || !dividesBy(op, count))
    return failure();
  return replaceWith(rewriter, op, sum.getLhs());
}

/// A sum of 16-bit floats is taken in f32 anyway, and rounded once.
static LogicalResult sumWithoutWidening(CastOp op, PatternRewriter &rewriter) {
  auto sum = op.getInput().getDefiningOp<ReduceOp>();
  auto widen = sum ? sum.getInput().getDefiningOp<CastOp>() : nullptr;
  Type type = getElementTypeOrSelf(op);
  if (!widen || sum.getKind() != ReduceKind::Sum || !hasOneReader(sum) ||
      !type.isFloat(16) || !getElementTypeOrSelf(sum).isF32() ||
      getElementTypeOrSelf(widen.getInput()) != type)
    return failure();
  return replaceWith(rewriter, op,
                     ReduceOp::create(rewriter, sum.getLoc(), ReduceKind::Sum,
                                      widen.getInput(), sum.getAxes()));
}

/// No reduction of the squares of floats is negative, but the maximum of none.
static LogicalResult removeClampOfVariance(ClampOp op,
                                           PatternRewriter &rewriter) {
  auto mean = op.getInput().getDefiningOp<ReduceOp>();
  auto square = mean ? mean.getInput().getDefiningOp<MulOp>() : nullptr;
  if (!op.isRelu() || !square || square.getLhs() != square.getRhs() ||
      mean.getKind() == ReduceKind::Max ||
      !isa<FloatType>(getElementTypeOrSelf(op)))
    return failure();
  return replaceWith(rewriter, op, mean);
}

void qfuse::populateReductionPatterns(RewritePatternSet &patterns) {
  // These come before every fusion, so that the fusions see the normal form.
  PatternBenefit benefit = 15;
  patterns.add(composeReductions, benefit);
  patterns.add(sumWithoutWidening, benefit);
  patterns.add(removeClampOfVariance, benefit);
  patterns.add(sumToMean<DivOp>, benefit);
  patterns.add(sumToMean<MulOp>, benefit);
  patterns.add(pooledSumToAverage<DivOp>, benefit);
  patterns.add(pooledSumToAverage<MulOp>, benefit);
}
