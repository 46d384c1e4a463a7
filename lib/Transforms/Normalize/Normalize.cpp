//===- Normalize.cpp - The normalization pass and its driver --------------===//

#include "Normalize.h"

#include "Support/Convergence.h"
#include "Support/Diagnostics.h"
#include "Support/Memory.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_NORMALIZEPASS
#include "qfuse/Dialect/QFuse/Transforms/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

void qfuse::populateNormalizationPatterns(RewritePatternSet &patterns) {
  populateLayoutPatterns(patterns);
  populateLocalPatterns(patterns);
}

void qfuse::populateSimplificationPatterns(RewritePatternSet &patterns) {
  populateArithmeticPatterns(patterns);
  populateBroadcastPatterns(patterns);
  populateDequantizePatterns(patterns);
  populateLogicPatterns(patterns);
  populateProductPatterns(patterns);
  populateReductionPatterns(patterns);
  populateSoftmaxPatterns(patterns);
  populateStatisticPatterns(patterns);
  populateViewPatterns(patterns);
  populateWindowPatterns(patterns);
}

void qfuse::populateLocalPatterns(RewritePatternSet &patterns) {
  populateSimplificationPatterns(patterns);
  populateExactQuantizePatterns(patterns);
  populateFoldingPatterns(patterns, /*includeQuantized=*/false);
  populateHoistingPatterns(patterns);
  populateTypePatterns(patterns);
}

LogicalResult qfuse::rewriteToFixedPoint(
    Operation *root, const FrozenRewritePatternSet &patterns, int rounds) {
  ExtentAnalysis &extents = FusionScope::getCurrent()->extents;
  GreedyRewriteConfig config;
  config.setUseTopDownTraversal()
      .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled)
      .setMaxIterations(1)
      .setMaxNumRewrites(getMostRewrites(root))
      .setListener(&extents);
  for (int round = 0; round < rounds; ++round) {
    FusionScope::getCurrent()->refused = false;
    // One iteration converges only if it changes nothing.
    if (succeeded(applyPatternsGreedily(root, patterns, config)) && round > 0)
      return success();
    extents.clear();
    resolveExtents(root);
    IRRewriter rewriter(root->getContext(), &extents);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, root);
  }
  return failure();
}

LogicalResult qfuse::normalize(Operation *root,
                               const FrozenRewritePatternSet &patterns,
                               int rounds) {
  inlinePrivateFunctions(root);
  if (failed(rewriteToFixedPoint(root, patterns, rounds)))
    return failure();
  // Among the patterns, this and hoisting would undo each other's work.
  return layOutAttention(root) ? rewriteToFixedPoint(root, patterns, rounds)
                               : success();
}

void qfuse::noteContradiction(Operation *op, StringRef fault) {
  FusionScope *scope = FusionScope::getCurrent();
  if (scope && !scope->contradiction && op->getBlock()->isEntryBlock() &&
      isa<FunctionOpInterface>(op->getParentOp()))
    scope->contradiction = {op->getLoc(), fault.str()};
}

LogicalResult qfuse::reportContradiction() {
  if (auto &found = FusionScope::getCurrent()->contradiction)
    return emitError(found->location, found->fault);
  return success();
}

Value qfuse::rebuild(PatternRewriter &rewriter, Operation *op,
                     ValueRange operands,
                     function_ref<void(Operation *)> adjust) {
  Operation *copy = op->clone();
  copy->setOperands(operands);
  if (adjust)
    adjust(copy);
  Value result = copy->getResult(0);
  result.setType(inferType(cast<ExtentOpInterface>(copy).getExtentRules(),
                           getElementTypeOrSelf(result)));
  rewriter.insert(copy);
  return result;
}

namespace {

struct Normalize : qfuse::impl::NormalizePassBase<Normalize> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    populateNormalizationPatterns(set);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    FusionScope scope;
    ShortageWatch memory;
    LogicalResult settled = normalize(getOperation(), patterns, maxRounds);
    if (memory.ranOut() || failed(reportContradiction()) ||
        failed(checkConvergence(settled, getOperation(), "normalization")))
      signalPassFailure();
  }

  FrozenRewritePatternSet patterns;
};

} // namespace
