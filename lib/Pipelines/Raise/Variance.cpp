//===- Variance.cpp - torch-mlir's variance in f64 ------------------------===//

#include "Variance.h"

#include "Transforms/Normalize/Normalize.h"

using namespace mlir;
using namespace mlir::qfuse;

/// The reduction that `value` is the mean of. TOSA's frontends round the
/// count's reciprocal to f32, whatever the type of the sum.
static ReduceOp getMean(Value value) {
  if (auto mean = value.getDefiningOp<ReduceOp>())
    return mean.getKind() == ReduceKind::Mean ? mean : nullptr;
  auto scaled = value.getDefiningOp<MulOp>();
  auto sum = scaled ? scaled.getLhs().getDefiningOp<ReduceOp>() : nullptr;
  if (!sum || sum.getKind() != ReduceKind::Sum || getRank(scaled.getRhs()) != 0)
    return nullptr;
  std::optional<double> count = countTerms(sum);
  if (!count ||
      getUniformValue(scaled.getRhs()) != 1 / static_cast<float>(*count))
    return nullptr;
  return sum;
}

/// True if the model also subtracts from `x` its mean in f32. The error of that
/// mean then outweighs what the variance loses by using it too.
static bool isCenteredInF32(Value x, ArrayRef<int64_t> axes) {
  return llvm::any_of(x.getUsers(), [&](Operation *user) {
    auto centered = dyn_cast<SubOp>(user);
    ReduceOp mean = centered ? getMean(centered.getRhs()) : nullptr;
    return mean && mean.getInput() == x && mean.getAxes() == axes;
  });
}

void qfuse::narrowVariance(RewriterBase &rewriter, CastOp cast) {
  ReduceOp variance = getMean(cast.getInput());
  if (!variance || !getElementTypeOrSelf(cast).isF32())
    return;
  auto square = variance.getInput().getDefiningOp<MulOp>();
  if (!square || square.getLhs() != square.getRhs())
    return;
  auto centered = square.getLhs().getDefiningOp<SubOp>();
  ReduceOp mean = centered ? getMean(centered.getRhs()) : nullptr;
  if (!mean || mean.getInput() != centered.getLhs())
    return;
  auto widen = mean.getInput().getDefiningOp<CastOp>();
  if (!widen || !getElementTypeOrSelf(widen).isF64())
    return;
  Value x = widen.getInput();
  if (!getElementTypeOrSelf(x).isF32() || !isCenteredInF32(x, mean.getAxes()))
    return;

  Location loc = cast.getLoc();
  rewriter.setInsertionPoint(cast);
  Value deviation = SubOp::create(
      rewriter, loc, x,
      ReduceOp::create(rewriter, loc, ReduceKind::Mean, x, mean.getAxes()));
  Value narrow = ReduceOp::create(
      rewriter, loc, ReduceKind::Mean,
      MulOp::create(rewriter, loc, deviation, deviation), variance.getAxes());
  rewriter.replaceOp(cast,
                     createTypeCast(rewriter, loc, narrow, cast.getType()));
}
