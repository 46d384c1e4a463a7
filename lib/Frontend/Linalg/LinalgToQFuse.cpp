//===- LinalgToQFuse.cpp - Raises linalg ops ------------------------------===//

#include "Body.h"
#include "NarrowIntegers.h"
#include "qfuse/Conversion/Raising.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::raising;

/// True if each parallel iteration writes an element of its own, and together
/// they write all.
static bool coversOutput(Body &body, OpOperand &init) {
  Space output = body.getSubscripts(init);
  Space parallel = Body::select(body.getAllLoops(), ~body.getReductions());
  Space loops = Body::select(output, ~Loops(0));
  for (auto [axis, subscript] : llvm::enumerate(output))
    if (subscript ? !isa<AffineDimExpr>(subscript)
                  : getTensorType(init.get()).getDimSize(axis) != 1)
      return false;
  return loops.size() == parallel.size() &&
         getLoops(loops) == getLoops(parallel);
}

/// True for a fill, which is raised where it is read, and for a count, which
/// has no primitive.
static bool isOnlySource(linalg::LinalgOp op) {
  if (isa<linalg::FillOp>(op))
    return true;
  auto &ops = op.getBlock()->getOperations();
  return op.getNumLoops() == 1 && op.hasDynamicShape() && ops.size() == 3 &&
         isa<linalg::IndexOp>(ops.front());
}

static SmallVector<Value> raiseLinalg(TensorBuilder &b, linalg::LinalgOp op) {
  if (!Body::isSupported(op) || isOnlySource(op))
    return {};
  Body body(b, op);
  if (failed(body.hoistAssertions()))
    return {};
  SmallVector<Value> results;
  for (OpOperand &init : op.getDpsInitsMutable()) {
    Value &result = results.emplace_back();
    if (op.getTiedOpResult(&init).use_empty())
      continue;
    if (!coversOutput(body, init))
      return {};
    result = body.getReductions()
                 ? raiseReduction(b, body, init)
                 : body.evaluateInFull(op.getMatchingYieldValue(&init)->get(),
                                       body.getSubscripts(init));
    if (!result)
      return {};
  }
  return results;
}

namespace {
struct RaiseLinalgOp : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(linalg::LinalgOp op,
                                PatternRewriter &rewriter) const override {
    bool widened = widenNarrowConstants(rewriter, op);
    LogicalResult raised = replaceWith(
        rewriter, op, [&](TensorBuilder &b) { return raiseLinalg(b, op); });
    return success(widened || succeeded(raised));
  }
};
} // namespace

static Value raiseSoftmax(TensorBuilder &b, linalg::SoftmaxOp op) {
  return b.make<SoftmaxOp>(b.read(op.getInput()), op.getDimension());
}

/// Arith and math ops take tensors too.
static Value raiseTensorArithmetic(TensorBuilder &b, Operation *op) {
  bool isArithmetic =
      op->hasTrait<OpTrait::Elementwise>() &&
      isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect());
  if (!isArithmetic &&
      !(isa<UnrealizedConversionCastOp>(op) &&
        llvm::all_of(op->getOperandTypes(), llvm::IsaPred<RankedTensorType>)))
    return {};
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return isa<TensorType>(operand.getType()) ? b.read(operand)
                                              : b.scalar(operand);
  });
  return raiseElementwise(b, op, operands);
}

void qfuse::populateLinalgToQFusePatterns(RewritePatternSet &patterns) {
  patterns.add<RaiseLinalgOp>(patterns.getContext());
  addPattern<linalg::SoftmaxOp>(patterns, raiseSoftmax);
  addPattern(patterns, "", raiseTensorArithmetic);
  populateTensorPatterns(patterns);
  populateTMTensorPatterns(patterns);
}
