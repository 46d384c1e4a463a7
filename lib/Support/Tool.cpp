//===- Tool.cpp - What a process of qfuse's own may do --------------------===//

#include "Tool.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <cstdlib>

using namespace llvm;

static bool isTool = false;

[[noreturn]] static void exitWithError(void *, const char *cause, bool) {
  outs().flush();
  errs() << "error: " << cause << '\n';
  sys::RunInterruptHandlers();
  std::_Exit(1);
}

void mlir::qfuse::printVersion(raw_ostream &os) {
  os << "qfuse " QFUSE_VERSION ", MLIR " LLVM_VERSION_STRING "\n";
}

void mlir::qfuse::setUpTool() {
  isTool = true;
  cl::SetVersionPrinter(printVersion);
  install_fatal_error_handler(exitWithError);
  install_bad_alloc_error_handler([](void *, const char *, bool) {
    exitWithError(nullptr, "out of memory", false);
  });
  install_out_of_memory_new_handler();
  // This installs LLVM's handlers, which take a file that is too large for a
  // crash. It is an error of the write instead.
  sys::SetInterruptFunction(nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
}

void mlir::qfuse::removeIfInterrupted(StringRef path) {
  if (isTool)
    sys::RemoveFileOnSignal(path);
}

Error mlir::qfuse::parseCommandLine(int argc, char **argv, StringRef overview,
                                    cl::OptionCategory &category) {
  cl::HideUnrelatedOptions(category);
  if (cl::ParseCommandLineOptions(argc, argv, overview, &errs()))
    return Error::success();
  return createStringError("the command line is not valid");
}

int mlir::qfuse::finishTool(Error error) {
  if (!error)
    return 0;
  outs().flush();
  errs() << "error: " << escapeControls(toString(std::move(error))) << '\n';
  return 1;
}

std::string mlir::qfuse::escapeControls(StringRef text) {
  std::string escaped;
  for (char c : text) {
    if (static_cast<unsigned char>(c) >= ' ' ? c != '\x7f'
                                             : c == '\n' || c == '\t')
      escaped += c;
    else
      escaped += "\\x" + toHex(StringRef(&c, 1));
  }
  return escaped;
}
