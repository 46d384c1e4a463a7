//===- LowerVectors.cpp - A model's own vector ops ------------------------===//

#include "LowerVectors.h"

#include "Support/Convergence.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::vector;

static void populateTransferPatterns(RewritePatternSet &patterns) {
  populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
  populateVectorTransferPermutationMapLoweringPatterns(patterns);
  populateVectorMultiReductionLoweringPatterns(
      patterns, VectorMultiReductionLowering::InnerReduction);
}

static void populateLoopPatterns(RewritePatternSet &patterns) {
  // Unrolled, a transfer needs no buffer on the stack.
  populateVectorToSCFConversionPatterns(
      patterns, VectorTransferToSCFOptions().enableFullUnroll());
}

static void populateRegisterPatterns(RewritePatternSet &patterns) {
  populateVectorToVectorCanonicalizationPatterns(patterns);
  populateVectorBitCastLoweringPatterns(patterns);
  populateVectorBroadcastLoweringPatterns(patterns);
  populateVectorContractLoweringPatterns(patterns,
                                         VectorContractLowering::OuterProduct);
  populateVectorFromElementsUnrollPatterns(patterns);
  populateVectorGatherLoweringPatterns(patterns);
  populateVectorInsertExtractStridedSliceTransforms(patterns);
  populateVectorInterleaveLoweringPatterns(patterns);
  populateVectorMaskMaterializationPatterns(patterns,
                                            /*force32BitVectorIndices=*/false);
  populateVectorMaskOpLoweringPatterns(patterns);
  populateVectorRankReducingFMAPattern(patterns);
  populateVectorScanLoweringPatterns(patterns);
  populateVectorShapeCastLoweringPatterns(patterns);
  populateVectorStepLoweringPatterns(patterns);
  populateVectorToElementsUnrollPatterns(patterns);
  populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  populateVectorTransposeLoweringPatterns(patterns,
                                          VectorTransposeLowering::EltWise);
}

/// Every element becomes an instruction or several.
static LogicalResult checkSizes(Operation *op) {
  constexpr double kMostElements = 4096;
  for (Type type : op->getResultTypes()) {
    auto vector = dyn_cast<VectorType>(type);
    if (!vector)
      continue;
    double count = 1;
    for (int64_t extent : vector.getShape())
      count *= static_cast<double>(extent);
    if (vector.isScalable() || count > kMostElements)
      return emitError(op->getLoc())
             << "cannot lower " << type << ": a vector must have a fixed size "
             << "of at most " << static_cast<int64_t>(kMostElements)
             << " elements";
  }
  return success();
}

namespace {
struct LowerVectors : PassWrapper<LowerVectors, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerVectors)

  StringRef getName() const override { return "LowerVectors"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<affine::AffineDialect, memref::MemRefDialect,
                    scf::SCFDialect, ub::UBDialect, VectorDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module.walk([](Operation *op) -> WalkResult { return checkSizes(op); })
            .wasInterrupted())
      return signalPassFailure();
    for (auto *populate : {populateTransferPatterns, populateLoopPatterns,
                           populateRegisterPatterns}) {
      RewritePatternSet patterns(&getContext());
      populate(patterns);
      LogicalResult settled = applyPatternsGreedily(
          module, std::move(patterns),
          GreedyRewriteConfig().setRegionSimplificationLevel(
              GreedySimplifyRegionLevel::Disabled));
      if (failed(qfuse::checkConvergence(settled, module, "lowering vectors")))
        return signalPassFailure();
    }
  }
};
} // namespace

std::unique_ptr<Pass> qfuse::createLowerVectorsPass() {
  return std::make_unique<LowerVectors>();
}
