//===- Run.h - The work of qfuse-run ----------------------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_DRIVER_RUN_H
#define QFUSE_LIB_ENGINE_DRIVER_RUN_H

#include "Engine/Compiler/Engine.h"

namespace mlir::qfuse {

/// One field for each flag of qfuse-run. An empty path means no such file.
struct RunOptions {
  std::string model;
  CompileOptions compile;
  std::vector<std::string> entries;
  /// `NAME=FILE`, `NAME=LIST` or `FILE`.
  std::vector<std::string> inputs;
  /// `NAME=1x128`.
  std::vector<std::string> shapes;
  std::string outputDir, report, trace;
  unsigned benchmarkRuns = 0;
  bool verify = false, profile = false, randomInputs = false;
};

/// Loads a model, runs it, and writes all of the requested files or none.
llvm::Error runModel(const RunOptions &options, raw_ostream &os);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_DRIVER_RUN_H
