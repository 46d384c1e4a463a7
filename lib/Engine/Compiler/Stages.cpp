//===- Stages.cpp - Running the pipeline's stages -------------------------===//

#include "Program.h"

#include "Budget.h"
#include "Transforms/ABI/Passes.h"
#include "Transforms/Fuse/Driver/Report.h"
#include "Transforms/Precision/Passes.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::Error;

namespace {

/// Fails the next pass once the host has interrupted.
struct Interrupter : PassInstrumentation {
  void runBeforePass(Pass *pass, Operation *) override {
    if (qfuse_is_interrupted())
      signalPassFailure(pass);
  }
};

} // namespace

static Error
runStage(Work work, ModuleOp module,
         function_ref<void(OpPassManager &, const PipelineOptions &)> build,
         const PipelineOptions &options) {
  auto run = [&] {
    PassManager passes(module.getContext(), ModuleOp::getOperationName());
    // Once a stage costs far less than once a pass.
    passes.enableVerifier(false);
    passes.addInstrumentation(std::make_unique<Interrupter>());
    build(passes, options);
    return success(succeeded(passes.run(module)) && succeeded(verify(module)));
  };
  Error outcome = withMemoryFor(
      work, module, [&] { return captureErrors(module.getContext(), run); });
  if (Error interrupted = checkInterrupt()) {
    consumeError(std::move(outcome));
    return interrupted;
  }
  return outcome;
}

Error mlir::qfuse::fuse(ModuleOp module, const CompileOptions &options) {
  const PipelineOptions &pipeline = options.pipeline;
  if (!options.outputs.positions.empty())
    if (Error error = selectOutputs(module, options.outputs))
      return error;
  if (getStage(module) == Stage::Tensors) {
    auto build = [&](OpPassManager &passes, const PipelineOptions &pipeline) {
      buildFusionPipeline(passes, pipeline);
      if (options.outputs.lastPosition)
        passes.addPass(createLastPositionPass());
      if (options.precision == QFUSE_PRECISION_BF16)
        passes.addPass(createToBF16Pass());
    };
    if (Error error = runStage(Work::Fuse, module, build, pipeline))
      return error;
  } else if (!pipeline.disable.empty() || !pipeline.patterns.empty() ||
             !pipeline.graph.empty() || options.outputs.lastPosition) {
    return llvm::createStringError(
        "the module is lowered already, so 'disable', "
        "'patterns', 'graph' and 'last_position' cannot apply");
  }
  FusionReport report = FusionReport::read(module);
  if (options.summary)
    report.printSummary(*options.summary);
  return captureErrors(module.getContext(), [&] {
    return report.require(pipeline.require, module.getLoc());
  });
}

Error mlir::qfuse::lower(ModuleOp module, Stage stage,
                         const CompileOptions &options) {
  if (getStage(module) < Stage::Runtime && stage >= Stage::Runtime)
    if (Error error = runStage(Work::LowerToRuntime, module,
                               buildToRuntimePipeline, options.pipeline))
      return error;
  if (getStage(module) < stage)
    return runStage(Work::LowerToLLVM, module, buildToLLVMPipeline,
                    options.pipeline);
  return Error::success();
}

llvm::Expected<Program> Program::build(ModuleOp module, Target target,
                                       const CompileOptions &options) {
  Program program;
  program.module = module;
  program.target = target;
  program.options = options;
  program.options.pipeline.vectorLanes = target.getVectorLanes();
  if (!options.fused)
    if (Error error = fuse(module, program.options))
      return error;
  if (Error error = lower(module, Stage::LLVM, program.options))
    return error;

  auto describe = [&]() -> LogicalResult {
    FailureOr<SmallVector<EntrySignature>> entries = getEntries(module);
    FailureOr<SmallVector<Weight>> weights = getWeights(module);
    if (failed(entries) || failed(weights))
      return failure();
    if (entries->empty())
      return module.emitError("the module has no public function to run");
    program.entries = std::move(*entries);
    program.weights = std::move(*weights);
    return success();
  };
  if (Error error = captureErrors(module.getContext(), describe))
    return error;
  program.report = llvm::formatv(
      "{0}", llvm::json::Value(FusionReport::read(module).toJSON()));
  return program;
}
