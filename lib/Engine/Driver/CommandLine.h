//===- CommandLine.h - What qfuse's tools share -----------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_DRIVER_COMMANDLINE_H
#define QFUSE_LIB_ENGINE_DRIVER_COMMANDLINE_H

#include "Engine/Compiler/Engine.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::qfuse {

/// The category of every option that a tool shows in `--help`. Get it before
/// declaring any option: the first call removes LLVM's own, which include a
/// `--threads`.
llvm::cl::OptionCategory &getToolCategory();

/// Parses the command line and runs `body`.
/// Gives the exit code; a failure prints `error:` and its cause.
int runTool(int argc, char **argv, StringRef overview,
            function_ref<llvm::Error()> body);

/// The flags that qfuse-run and qfuse-compile share.
class CompileFlags {
public:
  CompileFlags();

  CompileOptions getOptions() const;

private:
  /// One of the runtime's constants.
  enum Choice : int32_t {};

  llvm::cl::list<std::string> disable, require;
  llvm::cl::opt<std::string> patterns, graph;
  llvm::cl::opt<bool> explain;
  llvm::cl::opt<Choice> precision, int8, kernels;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_DRIVER_COMMANDLINE_H
