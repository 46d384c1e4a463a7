//===- Tool.h - What a process of qfuse's own may do ------------*- C++ -*-===//

#ifndef QFUSE_LIB_SUPPORT_TOOL_H
#define QFUSE_LIB_SUPPORT_TOOL_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"

namespace mlir::qfuse {

/// For a tool's `main`, and never for a library. LLVM's fatal errors and failed
/// allocations then print `error:` and exit with 1, and neither they nor a
/// signal leave a partial file.
void setUpTool();

/// Prints the line that every tool's `--version` starts with.
void printVersion(llvm::raw_ostream &os);

/// In a tool, removes the file at `path` if the process ends early.
void removeIfInterrupted(llvm::StringRef path);

/// Parses the command line, with only the options of `category` in `--help`.
llvm::Error parseCommandLine(int argc, char **argv, llvm::StringRef overview,
                             llvm::cl::OptionCategory &category);

/// Prints `error`, if it is one, and gives the exit code.
int finishTool(llvm::Error error);

/// `text` with `\xNN` for each character that would control a terminal.
std::string escapeControls(llvm::StringRef text);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_TOOL_H
