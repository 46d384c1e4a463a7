//===- Pipelines.cpp - The order of the passes ----------------------------===//

#include "qfuse/Pipelines/Pipelines.h"

#include "Transforms/ABI/Attributes.h"

#include "Conversion/ToLLVM/LowerVectors.h"
#include "Support/Convergence.h"
#include "Transforms/ABI/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/Passes.h"
#include "qfuse/Conversion/Upstream.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"
#include "qfuse/Lowering/Passes.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {

using Condition = std::function<bool(ModuleOp)>;

/// Runs a pipeline only on a module that needs it.
struct Conditional : PassWrapper<Conditional, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Conditional)

  explicit Conditional(Condition condition) : condition(std::move(condition)) {}

  StringRef getName() const override { return "Conditional"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    pipeline.getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (!condition(getOperation()))
      markAllAnalysesPreserved();
    else if (failed(runPipeline(pipeline, getOperation())))
      signalPassFailure();
  }

  Condition condition;
  OpPassManager pipeline{ModuleOp::getOperationName()};
};

struct MarkBufferized : PassWrapper<MarkBufferized, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MarkBufferized)

  StringRef getName() const override { return "MarkBufferized"; }

  void runOnOperation() override {
    getOperation()->setAttr(kBufferizedAttr, UnitAttr::get(&getContext()));
  }
};

} // namespace

/// Adds a conditional pipeline to `pm`, and returns it to be filled.
static OpPassManager &when(OpPassManager &pm, Condition condition) {
  auto pass = std::make_unique<Conditional>(std::move(condition));
  OpPassManager &pipeline = pass->pipeline;
  pm.addPass(std::move(pass));
  return pipeline;
}

static Condition isAt(Stage stage) {
  return [stage](ModuleOp module) { return getStage(module) == stage; };
}

static Condition holds(const std::function<bool(Operation *)> &predicate) {
  return [predicate](ModuleOp module) {
    return module
        .walk([&](Operation *op) { return WalkResult(failure(predicate(op))); })
        .wasInterrupted();
  };
}

/// Holds if the name of some op starts with one of `prefixes`.
static Condition holdsOps(SmallVector<StringRef> prefixes) {
  return holds([prefixes = std::move(prefixes)](Operation *op) {
    return llvm::any_of(prefixes, [&](StringRef prefix) {
      return op->getName().getStringRef().starts_with(prefix);
    });
  });
}

static void addCanonicalizer(OpPassManager &pm) {
  // Merging blocks takes quadratic time, and gains nothing here.
  std::unique_ptr<Pass> canonicalizer = createCanonicalizerPass(
      GreedyRewriteConfig()
          .setUseTopDownTraversal()
          .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));
  // Upstream offers this option only as text.
  if (isConvergenceRequired())
    (void)canonicalizer->initializeOptions(
        "test-convergence", [](const Twine &message) -> LogicalResult {
          llvm::reportFatalInternalError(message);
        });
  pm.addPass(std::move(canonicalizer));
}

static void addCleanup(OpPassManager &pm) {
  addCanonicalizer(pm);
  pm.addPass(createCSEPass());
}

void qfuse::buildFusionPipeline(OpPassManager &pm,
                                const PipelineOptions &options) {
  buildRaisePipeline(pm);
  FusePassOptions fuse;
  fuse.disable.assign(options.disable.begin(), options.disable.end());
  fuse.require.assign(options.require.begin(), options.require.end());
  fuse.report = options.report;
  fuse.graph = options.graph;
  if (!options.patterns.empty())
    fuse.patterns = {options.patterns};
  pm.addPass(createFusePass(fuse));
}

void qfuse::buildToTensorCallsPipeline(OpPassManager &pm,
                                       const PipelineOptions &options) {
  pm.addPass(createQFuseToRTPass({options.kernels}));
  pm.addPass(createQFuseToLinalgPass());
}

void qfuse::buildToRuntimePipeline(OpPassManager &outer,
                                   const PipelineOptions &options) {
  OpPassManager &pm = when(outer, isAt(Stage::Tensors));
  pm.addPass(createInsertChecksPass());
  buildToTensorCallsPipeline(pm, options);
  pm.addPass(createFuseLoopsPass());
  // Loop fusion has ended with a CSE that, unlike upstream's, stays linear.
  addCanonicalizer(pm);
  pm.addPass(createBufferizePass());
  addCleanup(pm);
  pm.addPass(createRTToFuncPass());
  pm.addPass(createPlanBuffersPass());

  OpPassManager &ownership = when(pm, holdsOps({"bufferization."}));
  addCleanup(ownership);
  ownership.addPass(
      bufferization::createBufferDeallocationSimplificationPass());
  ownership.addPass(bufferization::createLowerDeallocationsPass());
  ownership.addPass(createConvertBufferizationToMemRefPass());

  addCleanup(pm);
  pm.addPass(createSymbolDCEPass());
  pm.addPass(std::make_unique<MarkBufferized>());
}

/// Expands the arithmetic that LLVM lacks, or has only as a call into a library
/// that may not be there.
static void addArithmeticExpansion(OpPassManager &pm) {
  OpPassManager &complex = when(pm, holdsOps({"complex."}));
  complex.addPass(createConvertComplexToStandardPass());
  complex.addPass(createConvertComplexToLLVMPass());
  when(pm, holdsOps({"math.ipowi"})).addPass(createConvertMathToFuncs());
  when(pm, holdsOps({"math.clampf"}))
      .addPass(math::createMathExpandOpsPass({{"clampf"}}));
  pm.addPass(createExpandMathPass());
  when(pm, holdsOps({"arith.ceildiv", "arith.floordiv"}))
      .addPass(arith::createArithExpandOpsPass());

  OpPassManager &bf16 =
      when(pm, holds([](Operation *op) {
             auto isBF16 = [](Type type) {
               return getElementTypeOrSelf(type).isBF16();
             };
             return llvm::any_of(op->getResultTypes(), isBF16);
           }));
  bf16.addPass(math::createMathExtendToSupportedTypes({{"f16"}, "f32"}));
  bf16.addPass(arith::createArithEmulateUnsupportedFloats({{"bf16"}, "f32"}));
  arith::ArithExpandOpsPassOptions expand;
  expand.includeBf16 = true;
  bf16.addPass(arith::createArithExpandOpsPass(expand));
}

void qfuse::buildToLLVMPipeline(OpPassManager &outer,
                                const PipelineOptions &options) {
  OpPassManager &pm = when(
      outer, [](ModuleOp module) { return getStage(module) != Stage::LLVM; });
  pm.addPass(createBuildEntriesPass());
  pm.addPass(createExtractWeightsPass());
  when(pm, holdsOps({"vector."})).addPass(createLowerVectorsPass());
  when(pm, holdsOps({"affine."})).addPass(createLowerAffinePass());
  pm.addPass(createOutlineLoopsPass({options.vectorLanes}));
  when(pm, holdsOps({"linalg."})).addPass(createConvertLinalgToLoopsPass());
  pm.addPass(memref::createExpandStridedMetadataPass());
  addArithmeticExpansion(pm);
  when(pm, holdsOps({"affine."})).addPass(createLowerAffinePass());
  pm.addPass(createLowerAllocationsPass());
  pm.addPass(createUnpackBuffersPass());
  addCleanup(pm);
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createPropagateStatusPass());
  pm.addPass(createFinalizeLLVMPass());
  addCleanup(pm);
  pm.addPass(createSpillFarValuesPass());
}

void qfuse::buildPipeline(OpPassManager &pm, const PipelineOptions &options) {
  buildFusionPipeline(when(pm, isAt(Stage::Tensors)), options);
  buildToRuntimePipeline(pm, options);
  buildToLLVMPipeline(pm, options);
}
