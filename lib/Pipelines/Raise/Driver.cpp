//===- Driver.cpp - Raises what it can and leaves the rest alone ----------===//

#include "qfuse/Conversion/Raising.h"

#include "Support/Convergence.h"
#include "Transforms/Normalize/Normalize.h"
#include "Variance.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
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

/// Decides whether two extents are equal, and whether one is negative:
/// torch-mlir asks of each extent of a reshape whether it is -1. The analysis
/// assumes that no extent overflows, so this is no normalization: it would
/// delete the importer's checks that none does.
static LogicalResult decideExtentTest(arith::CmpIOp op,
                                      PatternRewriter &rewriter) {
  using arith::CmpIPredicate;
  CmpIPredicate predicate = op.getPredicate();
  Type type = op.getLhs().getType();
  if (!type.isIndex() && !type.isInteger(64))
    return failure();
  ScopedExtents extents;
  Extent lhs = extents->get(op.getLhs()), rhs = extents->get(op.getRhs());
  bool asksSign =
      predicate == CmpIPredicate::slt || predicate == CmpIPredicate::sge;
  if (!(predicate == CmpIPredicate::eq && lhs == rhs) &&
      !(asksSign && rhs == 0 && extents->isNonNegative(lhs)))
    return failure();
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, rewriter.getBoolAttr(predicate != CmpIPredicate::slt));
  return success();
}

/// StableHLO's lowering to linalg wraps each scalar of a reduction's body in a
/// tensor of rank 0.
static void unwrapScalars(Operation *root) {
  root->walk([](tensor::ExtractOp extract) {
    auto wrap = extract.getTensor().getDefiningOp<tensor::FromElementsOp>();
    if (!wrap || !extract.getIndices().empty() ||
        wrap->getBlock() != extract->getBlock() ||
        !isa<linalg::LinalgOp>(wrap->getParentOp()))
      return;
    extract.replaceAllUsesWith(wrap.getElements()[0]);
    extract.erase();
    if (wrap->use_empty())
      wrap.erase();
  });
}

LogicalResult qfuse::raise(Operation *root,
                           const FrozenRewritePatternSet &patterns) {
  unwrapScalars(root);
  FusionScope scope;
  Ledger ledger(&scope.extents);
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
    return success();
  RewritePatternSet cleanUp(root->getContext());
  populateSimplificationPatterns(cleanUp);
  populateQuantizePatterns(cleanUp);
  cleanUp.add(decideExtentTest);
  cf::AssertOp::getCanonicalizationPatterns(cleanUp, root->getContext());
  LogicalResult settled = applyOpPatternsGreedily(
      ops, std::move(cleanUp),
      GreedyRewriteConfig()
          .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
          .setMaxNumRewrites(getMostRewrites(root))
          .setListener(&ledger)
          .enableConstantCSE(false));
  root->walk([&](CastOp cast) {
    if (ledger.built.contains(cast))
      narrowVariance(rewriter, cast);
  });
  eraseOrphans(root, rewriter, ledger);
  return checkConvergence(settled, root, "raising");
}
