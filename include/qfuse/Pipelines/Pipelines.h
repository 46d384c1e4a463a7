//===- Pipelines.h - The stages from a frontend to LLVM ---------*- C++ -*-===//
//
// A module goes through three stages: fusion, lowering to runtime calls, and
// lowering to the LLVM dialect. The builders here take a pass manager on a
// module, whose context knows what `registerPipelineDialects` adds.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_PIPELINES_PIPELINES_H
#define QFUSE_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"

#include <string>
#include <vector>

namespace mlir::qfuse {

struct PipelineOptions {
  /// The options of `--qfuse-fuse`.
  std::vector<std::string> disable;
  std::vector<std::string> require;
  std::string report;
  std::string patterns;
  std::string graph;

  /// If false, every op becomes generated loops and no kernel is called.
  bool kernels = true;

  /// The elements in one vector of a generated loop: a power of two up to 64.
  /// Any value runs on any CPU, since LLVM splits vectors that are too wide.
  unsigned vectorLanes = 8;
};

/// Raises linalg and TOSA, and fuses.
void buildFusionPipeline(OpPassManager &pm,
                         const PipelineOptions &options = {});

/// `--qfuse-to-runtime`: from tensors to buffers, calls into the runtime and
/// linalg ops. Only upstream dialects remain.
void buildToRuntimePipeline(OpPassManager &pm,
                            const PipelineOptions &options = {});

/// `--qfuse-to-llvm`: from the output of `--qfuse-to-runtime` to the LLVM
/// dialect, with the entry points of Entry.h. Loops come out vectorized, so
/// LLVM's own vectorizers and unrolling are not needed.
void buildToLLVMPipeline(OpPassManager &pm,
                         const PipelineOptions &options = {});

/// `--qfuse-pipeline`: those of the three stages that the module has not been
/// through.
void buildPipeline(OpPassManager &pm, const PipelineOptions &options = {});

/// `--qfuse-to-tensor-calls`: lowers qfuse's ops alone, to `qfuse_rt` and
/// linalg on tensors, for a host that bufferizes by itself. Afterwards the host
/// runs `--convert-qfuse-rt-to-func`.
void buildToTensorCallsPipeline(OpPassManager &pm,
                                const PipelineOptions &options = {});

} // namespace mlir::qfuse

#endif // QFUSE_PIPELINES_PIPELINES_H
