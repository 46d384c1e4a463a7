//===- qfuse-compile.cpp - Compile a model to a shared library ------------===//

#include "Engine/Driver/CommandLine.h"
#include "Support/Formats.h"

using namespace mlir::qfuse;
using namespace llvm;

int main(int argc, char **argv) {
  cl::cat shown(getToolCategory());
  cl::opt<std::string> model(cl::Positional, cl::Required, cl::desc("MODEL"),
                             shown);
  cl::opt<std::string> output(
      "o", cl::Required, cl::desc("The library; its header goes beside it"),
      cl::value_desc("FILE.so"), shown);
  cl::opt<std::string> cpu(
      "cpu", cl::desc("portable (default), native, or x86-64-v2, -v3 or -v4"),
      cl::value_desc("CPU"), cl::init("portable"), shown);
  CompileFlags compileFlags;

  StringRef overview =
      "Compiles MODEL (.onnx, .mlir or MLIR bytecode) to a shared library and "
      "a C header\nthat need libQFuseRuntime.so and no LLVM.\n";
  return runTool(argc, argv, overview, [&]() -> Error {
    CompileOptions options = compileFlags.getOptions();
    options.cpu = cpu;
    if (Error error = checkOutputs({{output, Format::Library},
                                    {options.pipeline.graph, Format::Graphviz}},
                                   model))
      return error;
    Expected<Source> source = Source::load(model);
    if (!source)
      return source.takeError();
    return compileLibrary(std::move(*source), output, options);
  });
}
