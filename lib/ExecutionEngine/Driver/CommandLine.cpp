//===- CommandLine.cpp - What qfuse's tools share -------------------------===//

#include "qfuse/ExecutionEngine/CommandLine.h"

#include <cstdlib>

using namespace mlir::qfuse;
using namespace llvm;

static bool removeLLVMOptions() {
  SmallVector<cl::Option *> unwanted;
  for (auto &[name, option] : cl::getRegisteredOptions())
    if (name == option->ArgStr && !is_contained({"help", "h", "version"}, name))
      unwanted.push_back(option);
  for (cl::Option *option : unwanted)
    option->removeArgument();
  return true;
}

cl::OptionCategory &mlir::qfuse::getToolCategory() {
  [[maybe_unused]] static bool removed = removeLLVMOptions();
  static cl::OptionCategory category("Options");
  return category;
}

[[noreturn]] static void exitWithError(void *, const char *cause, bool) {
  outs().flush();
  errs() << "error: " << cause << '\n';
  std::_Exit(1);
}

int mlir::qfuse::runTool(int argc, char **argv, StringRef overview,
                         function_ref<Error()> body) {
  install_fatal_error_handler(exitWithError);
  install_bad_alloc_error_handler([](void *, const char *, bool) {
    exitWithError(nullptr, "out of memory", false);
  });
  install_out_of_memory_new_handler();
  cl::HideUnrelatedOptions(getToolCategory());
  cl::SetVersionPrinter([](raw_ostream &os) {
    os << "qfuse " QFUSE_VERSION ", runtime ABI " << qfuse_abi_version()
       << '\n';
  });
  if (!cl::ParseCommandLineOptions(argc, argv, overview, &errs())) {
    errs() << "error: the command line is not valid\n";
    return 1;
  }
  Error error = body();
  if (!error)
    return 0;
  outs().flush();
  errs() << "error: " << toString(std::move(error)) << '\n';
  return 1;
}

CompileFlags::CompileFlags()
    : disable("disable", cl::desc("Fusions to leave out, or 'all'"),
              cl::value_desc("NAME,..."), cl::CommaSeparated),
      require("require", cl::desc("Fail if a fusion applies less often"),
              cl::value_desc("NAME:COUNT,..."), cl::CommaSeparated),
      patterns("patterns", cl::desc("Also apply these PDLL or PDL patterns"),
               cl::value_desc("FILE")),
      graph("graph", cl::desc("Draw the fusions and misses for Graphviz"),
            cl::value_desc("FILE.dot")),
      explain("explain",
              cl::desc("Print what fused, and why the rest did not")),
      precision("precision", cl::desc("The arithmetic of f32 products"),
                cl::values(clEnumValN(QFUSE_PRECISION_F32, "f32", "(default)"),
                           clEnumValN(QFUSE_PRECISION_BF16, "bf16",
                                      "bf16 operands, if the CPU has them"))),
      int8("int8", cl::desc("The arithmetic of int8 products"),
           cl::values(clEnumValN(QFUSE_INT8_EXACT, "exact", "(default)"),
                      clEnumValN(QFUSE_INT8_SATURATING, "saturating",
                                 "faster without VNNI; sums may saturate"))),
      kernels(
          "kernels", cl::desc("Whose kernels to call"),
          cl::values(
              clEnumValN(QFUSE_KERNELS_AUTO, "auto", "the fastest (default)"),
              clEnumValN(QFUSE_KERNELS_ONEDNN, "onednn", "oneDNN's"))) {
  for (cl::Option *option : std::initializer_list<cl::Option *>{
           std::addressof(disable), std::addressof(require), &patterns, &graph,
           &explain, &precision, &int8, &kernels})
    option->addCategory(getToolCategory());
}

CompileOptions CompileFlags::getOptions() const {
  CompileOptions options;
  options.pipeline.disable.assign(disable.begin(), disable.end());
  options.pipeline.require.assign(require.begin(), require.end());
  options.pipeline.patterns = patterns;
  options.pipeline.graph = graph;
  options.summary = explain ? &outs() : nullptr;
  options.precision = precision;
  options.int8 = int8;
  options.kernels = kernels;
  // A tool is gone before anything overwrites its model.
  options.mapWeights = true;
  return options;
}
