//===- Driver.cpp - Raises what it can and leaves the rest alone ----------===//

#include "Transforms/Normalize/Detours.h"
#include "qfuse/Conversion/Raising.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {
/// Remembers which ops are new, and which were dead from the start.
struct Ledger : RewriterBase::ForwardingListener {
  using ForwardingListener::ForwardingListener;

  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    built.insert(op);
  }
  void notifyOperationErased(Operation *op) override {
    built.erase(op);
    unused.erase(op);
    ForwardingListener::notifyOperationErased(op);
  }

  DenseSet<Operation *> built, unused;
};
} // namespace

/// Erases the ops that only replaced ops used, such as their destinations.
static void eraseOrphans(Operation *root, RewriterBase &rewriter,
                         const Ledger &ledger) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && !ledger.unused.contains(op) && isOpTriviallyDead(op))
      rewriter.eraseOp(op);
  });
}

void qfuse::raise(Operation *root, const FrozenRewritePatternSet &patterns) {
  FusionScope scope;
  ExtentAnalysis &analysis = scope.extents;
  Ledger ledger(&analysis);
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (op->use_empty())
      ledger.unused.insert(op);
    if (op != root)
      ops.push_back(op);
  });

  PatternRewriter rewriter(root->getContext());
  rewriter.setListener(&ledger);
  PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  // A pattern erases only its root, after whose nested ops it comes.
  for (Operation *op : ops)
    if (!ledger.unused.contains(op))
      (void)applicator.matchAndRewrite(op, rewriter);
  eraseOrphans(root, rewriter, ledger);

  // The driver takes the last first, and a pattern wants its operands settled.
  ops.clear();
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (!ledger.built.contains(op))
      return;
    ops.push_back(op);
    // The arithmetic that gives a primitive its extents is simplified with it.
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp())
        if (operand.getType().isIntOrIndex() &&
            isa_and_present<arith::ArithDialect>(source->getDialect()))
          ledger.built.insert(source);
  });
  if (ops.empty())
    return;
  RewritePatternSet detours(root->getContext());
  populateSimplificationPatterns(detours);
  raising::populateViewDetours(detours, analysis);
  raising::populateArithmeticDetours(detours, analysis);
  raising::populateLayerDetours(detours, analysis);
  raising::populateQuantizationDetours(detours, analysis);
  // Whatever stays unsimplified is still right.
  (void)applyOpPatternsGreedily(
      ops, std::move(detours),
      GreedyRewriteConfig()
          .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
          .setListener(&ledger)
          .enableConstantCSE(false));
  eraseOrphans(root, rewriter, ledger);
}
