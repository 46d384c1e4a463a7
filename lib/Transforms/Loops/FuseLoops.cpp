//===- FuseLoops.cpp - Elementwise fusion, without repeated work ----------===//

#include "MergeLoops.h"

#include "Support/Convergence.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qfuse/Lowering/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_FUSELOOPSPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

/// True for a mask that follows from positions alone. Computing it again costs
/// less than reading it.
static bool isMaskOfPositions(linalg::GenericOp op) {
  constexpr size_t kMostOps = 8;
  return op.getNumResults() == 1 &&
         getElementTypeOrSelf(op.getResult(0)).isInteger(1) &&
         op.getBody()->getOperations().size() <= kMostOps &&
         llvm::all_of(op.getDpsInputOperands(),
                      [&](OpOperand *input) { return op.getRank(input) == 0; });
}

static bool shouldFuse(OpOperand *operand) {
  auto producer = operand->get().getDefiningOp<linalg::GenericOp>();
  auto consumer = dyn_cast<linalg::GenericOp>(operand->getOwner());
  if (!producer || !consumer)
    return true;
  if (llvm::hasSingleElement(*producer.getBody()))
    return true;
  if (producer->getBlock() != consumer->getBlock() || !producer->hasOneUse() ||
      producer->getNumOperands() + consumer->getNumOperands() > kMaxOperands ||
      producer.getBody()->getOperations().size() +
              consumer.getBody()->getOperations().size() >
          kMaxBodyOps)
    return false;
  AffineMap map = consumer.getMatchingIndexingMap(operand);
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return false;
  if (isMaskOfPositions(producer))
    return true;
  for (auto [loop, extent] : llvm::enumerate(consumer.getStaticLoopRanges()))
    if (extent != 1 && !map.isFunctionOfDim(loop))
      return false;
  return true;
}

/// Upstream reads a result's extent from an input, and so follows a chain of
/// ops to its start for each of them, in quadratic time. The destination has
/// the same extent, and states it directly.
static LogicalResult readExtentFromDestination(tensor::DimOp dim,
                                               PatternRewriter &rewriter) {
  auto producer = dim.getSource().getDefiningOp<DestinationStyleOpInterface>();
  if (!producer)
    return failure();
  Value destination =
      producer.getTiedOpOperand(cast<OpResult>(dim.getSource()))->get();
  rewriter.modifyOpInPlace(dim,
                           [&] { dim.getSourceMutable().set(destination); });
  return success();
}

static LogicalResult expandBitcast(tensor::BitcastOp op,
                                   PatternRewriter &rewriter) {
  if (!arith::BitcastOp::areCastCompatible(op.getSource().getType(),
                                           op.getType()))
    return failure();
  rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, op.getType(),
                                                op.getSource());
  return success();
}

static LogicalResult expandSoftmax(linalg::SoftmaxOp op,
                                   PatternRewriter &rewriter) {
  FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
  if (succeeded(results))
    rewriter.replaceOp(op, *results);
  return results;
}

/// Upstream's hash of an op leaves out its body, so it would compare each pair
/// of loops that read the same tensors. An attribute tells them apart for it.
static void eliminateCommonLoops(Operation *root) {
  IRRewriter rewriter(root->getContext());
  StringAttr name = rewriter.getStringAttr("qfuse.body_hash");
  root->walk([&](linalg::GenericOp loop) {
    llvm::hash_code hash(0);
    for (Operation &op : *loop.getBody()) {
      hash = llvm::hash_combine(hash, op.getName());
      for (Value operand : op.getOperands())
        if (Attribute constant; matchPattern(operand, m_Constant(&constant)))
          hash = llvm::hash_combine(hash, constant);
    }
    loop->setDiscardableAttr(name, rewriter.getIndexAttr(hash));
  });
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, root);
  root->walk(
      [&](linalg::GenericOp loop) { loop->removeDiscardableAttr(name); });
}

namespace {
struct FuseLoopsPass : qfuse::impl::FuseLoopsPassBase<FuseLoopsPass> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet first(context), second(context);
    linalg::populateElementwiseToLinalgConversionPatterns(first);
    linalg::populateLinalgNamedOpsGeneralizationPatterns(first);
    linalg::populateDecomposePadPatterns(first);
    tensor::populateDecomposeTensorConcatPatterns(first);
    first.add(expandSoftmax);
    first.add(expandBitcast);
    first.add(+[](linalg::PackOp op, PatternRewriter &rewriter) {
      return LogicalResult(linalg::lowerPack(rewriter, op));
    });
    first.add(+[](linalg::UnPackOp op, PatternRewriter &rewriter) {
      return LogicalResult(linalg::lowerUnPack(rewriter, op));
    });
    for (RewritePatternSet *patterns : {&first, &second}) {
      patterns->add(readExtentFromDestination, /*benefit=*/2);
      memref::populateResolveRankedShapedTypeResultDimsPatterns(*patterns);
      tensor::DimOp::getCanonicalizationPatterns(*patterns, context);
    }
    // The canonicalizations of tensor.empty are left out, because they and
    // fusion would undo each other forever.
    linalg::populateElementwiseOpsFusionPatterns(second, shouldFuse);
    linalg::GenericOp::getCanonicalizationPatterns(second, context);
    phases = {std::move(first), std::move(second)};
    return success();
  }

  void runOnOperation() override {
    GreedyRewriteConfig config;
    config.setUseTopDownTraversal().setRegionSimplificationLevel(
        GreedySimplifyRegionLevel::Disabled);
    for (const FrozenRewritePatternSet &patterns : phases) {
      config.setMaxNumRewrites(getMostRewrites(getOperation()));
      if (failed(checkConvergence(
              applyPatternsGreedily(getOperation(), patterns, config),
              getOperation(), "loop fusion")))
        return signalPassFailure();
      eliminateCommonLoops(getOperation());
    }
    getOperation().walk([](Block *block) { mergeSharedLoops(*block); });
  }

  std::array<FrozenRewritePatternSet, 2> phases;
};
} // namespace
