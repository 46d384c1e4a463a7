//===- Decompose.cpp - Fused ops back to primitives -----------------------===//

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "qfuse/Dialect/QFuse/Transforms/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

namespace {

struct DecomposeFusedOp : OpInterfaceRewritePattern<FusedOpInterface> {
  DecomposeFusedOp(MLIRContext *context,
                   std::function<bool(Operation *)> filter)
      : OpInterfaceRewritePattern(context), filter(std::move(filter)) {}

  LogicalResult matchAndRewrite(FusedOpInterface op,
                                PatternRewriter &rewriter) const override {
    if (filter && !filter(op))
      return failure();
    rewriter.replaceOp(op, createTypeCast(rewriter, op.getLoc(),
                                          op.decompose(rewriter),
                                          op->getResult(0).getType()));
    return success();
  }

  std::function<bool(Operation *)> filter;
};

struct Decompose : qfuse::impl::DecomposePassBase<Decompose> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    populateDecompositionPatterns(set);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    if (failed(applyPatternsGreedily(getOperation(), patterns)))
      signalPassFailure();
  }

  FrozenRewritePatternSet patterns;
};

} // namespace

void qfuse::populateDecompositionPatterns(
    RewritePatternSet &patterns, std::function<bool(Operation *)> filter) {
  patterns.add<DecomposeFusedOp>(patterns.getContext(), std::move(filter));
}
