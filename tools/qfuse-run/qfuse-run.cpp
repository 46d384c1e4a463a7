//===- qfuse-run.cpp - Compile a model and run it -------------------------===//

#include "Engine/Driver/CommandLine.h"
#include "Engine/Driver/Run.h"

using namespace mlir::qfuse;
using namespace llvm;

int main(int argc, char **argv) {
  cl::cat shown(getToolCategory());
  cl::opt<std::string> model(cl::Positional, cl::Required, cl::desc("MODEL"),
                             shown);
  cl::list<std::string> entries(
      "entry", cl::desc("The function to run (default: main, or the only one)"),
      cl::value_desc("NAME,..."), cl::CommaSeparated, shown);
  cl::list<std::string> inputs(
      "input",
      cl::desc("An input, by name or position: a file or a list such as [1,2]"),
      cl::value_desc("NAME=FILE.npy"), shown);
  cl::list<std::string> shapes("shape", cl::desc("The shape of a random input"),
                               cl::value_desc("NAME=1x128"), shown);
  cl::opt<bool> randomInputs("random-inputs",
                             cl::desc("Make up every input that is not given"),
                             shown);
  cl::opt<std::string> outputDir(
      "output-dir", cl::desc("Write 0.npy, 1.npy, ... instead of printing"),
      cl::value_desc("DIR"), shown);
  cl::opt<std::string> report("report",
                              cl::desc("Write the fusions, misses and kernels"),
                              cl::value_desc("FILE.json"), shown);
  cl::opt<int> threads("threads",
                       cl::desc("Threads to use (default: the CPUs allowed)"),
                       cl::value_desc("N"), shown);
  cl::opt<bool> verify(
      "verify", cl::desc("Check each fused op against its decomposition"),
      shown);
  cl::opt<unsigned> benchmark("benchmark",
                              cl::desc("Time this many calls after the first"),
                              cl::value_desc("RUNS"), shown);
  cl::opt<bool> profile("profile", cl::desc("Show the time by op and kernel"),
                        shown);
  cl::opt<std::string> trace("trace",
                             cl::desc("Write the profile for Perfetto"),
                             cl::value_desc("FILE.json"), shown);
  cl::opt<std::string> cacheDir(
      "cache-dir", cl::desc("Keep the compiled model there for later runs"),
      cl::value_desc("DIR"), shown);
  cl::opt<uint64_t> cacheLimit(
      "cache-limit", cl::desc("The most that the cache holds (default: 8 GiB)"),
      cl::value_desc("BYTES"), shown);
  CompileFlags compileFlags;

  StringRef overview =
      "Runs MODEL: .onnx, .mlir, MLIR bytecode, or a library from "
      "qfuse-compile.\nWithout --input or --output-dir, the inputs are "
      "random.\n";
  return runTool(argc, argv, overview, [&]() -> Error {
    if (benchmark.getNumOccurrences() && benchmark == 0)
      return createStringError("--benchmark needs at least one run");
    RunOptions options;
    options.model = model;
    options.compile = compileFlags.getOptions();
    options.compile.threads = threads;
    options.compile.cache = {cacheDir, cacheLimit};
    options.entries = entries;
    options.inputs = inputs;
    options.shapes = shapes;
    options.randomInputs = randomInputs;
    options.outputDir = outputDir;
    options.report = report;
    options.trace = trace;
    options.benchmarkRuns = benchmark;
    options.verify = verify;
    options.profile = profile;
    return runModel(options, outs());
  });
}
