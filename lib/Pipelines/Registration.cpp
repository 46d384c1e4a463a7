//===- Registration.cpp - The pipelines on the command line ---------------===//

#include "Registration.h"

#include "Transforms/ABI/Passes.h"
#include "mlir/Pass/PassRegistry.h"
#include "qfuse/Lowering/Passes.h"
#include "qfuse/Pipelines/Pipelines.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::cl::desc;
using llvm::cl::init;

namespace {

struct KernelFlags : PassPipelineOptions<KernelFlags> {
  Option<bool> kernels{*this, "kernels", init(PipelineOptions().kernels),
                       desc("Call kernels; if false, generate loops for all")};

  PipelineOptions get() const {
    PipelineOptions options;
    options.kernels = kernels;
    return options;
  }
};

struct LoopFlags : PassPipelineOptions<LoopFlags> {
  Option<unsigned> lanes{*this, "lanes", init(PipelineOptions().vectorLanes),
                         desc("The elements in one vector")};

  PipelineOptions get() const {
    PipelineOptions options;
    options.vectorLanes = lanes;
    return options;
  }
};

struct AllFlags : KernelFlags {
  ListOption<std::string> disable{*this, "disable", desc("As for qfuse-fuse")};
  ListOption<std::string> require{*this, "require", desc("As for qfuse-fuse")};
  Option<std::string> report{*this, "report", desc("As for qfuse-fuse")};
  Option<std::string> patterns{*this, "patterns", desc("As for qfuse-fuse")};
  Option<std::string> graph{*this, "graph", desc("As for qfuse-fuse")};
  Option<unsigned> lanes{*this, "lanes", init(PipelineOptions().vectorLanes),
                         desc("As for qfuse-to-llvm")};

  PipelineOptions get() const {
    PipelineOptions options = KernelFlags::get();
    options.disable.assign(disable.begin(), disable.end());
    options.require.assign(require.begin(), require.end());
    options.report = report;
    options.patterns = patterns;
    options.graph = graph;
    options.vectorLanes = lanes;
    return options;
  }
};

template <typename Flags>
void add(StringRef name, StringRef description,
         void (*build)(OpPassManager &, const PipelineOptions &)) {
  PassPipelineRegistration<Flags>(
      name, description, [build](OpPassManager &pm, const Flags &flags) {
        build(pm, flags.get());
      });
}

} // namespace

void qfuse::registerPipelinePasses() {
  registerLoweringPasses();
  registerEntryPasses();
  add<KernelFlags>("qfuse-to-tensor-calls",
                   "Lower qfuse's ops alone, for a host that bufferizes",
                   buildToTensorCallsPipeline);
  add<KernelFlags>("qfuse-to-runtime",
                   "Lower to buffers and calls into the runtime",
                   buildToRuntimePipeline);
  add<LoopFlags>("qfuse-to-llvm",
                 "Lower the output of qfuse-to-runtime to the LLVM dialect",
                 buildToLLVMPipeline);
  add<AllFlags>("qfuse-pipeline",
                "Fuse and lower any accepted input to the LLVM dialect",
                buildPipeline);
}
