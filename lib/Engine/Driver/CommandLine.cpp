//===- CommandLine.cpp - What qfuse's tools share -------------------------===//

#include "CommandLine.h"

#include "Support/Tool.h"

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

int mlir::qfuse::runTool(int argc, char **argv, StringRef overview,
                         function_ref<Error()> body) {
  setUpTool();
  cl::SetVersionPrinter([](raw_ostream &os) {
    printVersion(os);
    os << "runtime ABI " << qfuse_abi_version() << '\n';
  });
  if (Error error = parseCommandLine(argc, argv, overview, getToolCategory()))
    return finishTool(std::move(error));
  return finishTool(body());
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
      precision(
          "precision", cl::desc("The arithmetic of f32 products"),
          cl::values(
              clEnumValN(QFUSE_PRECISION_F32, "f32", "(default)"),
              clEnumValN(QFUSE_PRECISION_BF16, "bf16",
                         "bf16 operands, if the CPU has them"),
              clEnumValN(QFUSE_PRECISION_INT8, "int8",
                         "int8 activations, where the weights are blocked"))),
      int8("int8", cl::desc("The arithmetic of int8 products"),
           cl::values(clEnumValN(QFUSE_INT8_EXACT, "exact", "(default)"),
                      clEnumValN(QFUSE_INT8_SATURATING, "saturating",
                                 "faster without VNNI; sums may saturate"))),
      kernels("kernels", cl::desc("Whose kernels to call"),
              cl::values(clEnumValN(QFUSE_KERNELS_AUTO, "auto",
                                    "the fastest (default)"),
                         clEnumValN(QFUSE_KERNELS_ONEDNN, "onednn", "oneDNN's"),
                         clEnumValN(QFUSE_KERNELS_OWN, "own", "qfuse's own"))) {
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
  return options;
}
