//===- qfuse-quantize.cpp - Quantize a float model ------------------------===//

#include "Engine/Calibration/Quantize.h"
#include "Engine/Driver/CommandLine.h"
#include "Support/Files.h"
#include "Support/Formats.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "qfuse/Import/ONNX.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir::qfuse;
using namespace llvm;

namespace {

using Mode = QuantizeOptions::Mode;
using Method = QuantizeOptions::Method;
using Target = QuantizeOptions::Target;
enum class Activations { F32, Int8 };

struct Flags {
  cl::cat shown{getToolCategory()};
  cl::opt<std::string> model{cl::Positional, cl::Required, cl::desc("MODEL"),
                             shown};
  cl::opt<std::string> output{"o", cl::Required, cl::value_desc("FILE"),
                              cl::desc("MLIR text, or bytecode for .mlirbc"),
                              shown};
  cl::opt<Mode> mode{
      "mode", cl::Required, cl::desc("What is quantized"),
      cl::values(
          clEnumValN(Mode::Static, "static", "layers, with calibrated scales"),
          clEnumValN(Mode::Dynamic, "dynamic",
                     "layers, with scales found at each run"),
          clEnumValN(Mode::Weights, "weights", "weights alone, in blocks")),
      shown};
  cl::opt<int> bits{"bits", cl::value_desc("4|8"),
                    cl::desc("The width of blocked weights (4)"),
                    cl::init(BlockFormat().bits), shown};
  cl::opt<int> block{"block", cl::value_desc("N"),
                     cl::desc("How many weights share a scale (32)"),
                     cl::init(BlockFormat().block), shown};
  cl::opt<Activations> activations{
      "activations", cl::desc("What blocked weights are multiplied by"),
      cl::init(Activations::F32),
      cl::values(clEnumValN(Activations::F32, "f32", "floats (default)"),
                 clEnumValN(Activations::Int8, "int8",
                            "8-bit integers, which is faster")),
      shown};
  cl::opt<std::string> calibration{
      "calibration", cl::value_desc("DIR"),
      cl::desc("One .npz file of inputs for each batch"), shown};
  cl::opt<Method> method{
      "method", cl::desc("How a range is chosen"), cl::init(Method::MinMax),
      cl::values(
          clEnumValN(Method::MinMax, "minmax", "the extremes (default)"),
          clEnumValN(Method::Percentile, "percentile", "without the rarest"),
          clEnumValN(Method::Entropy, "entropy", "least information lost")),
      shown};
  cl::opt<double> percentile{"percentile", cl::value_desc("P"),
                             cl::desc("What is kept at each end (99.999)"),
                             cl::init(QuantizeOptions().percentile), shown};
  cl::list<std::string> exclude{
      "exclude", cl::CommaSeparated, cl::value_desc("NAME,..."),
      cl::desc("Layers to leave in float: names, shell patterns, or matmul, "
               "conv, depthwise, attention or embedding"),
      shown};
  cl::opt<Target> target{
      "tune-for", cl::desc("The CPU on which no layer should get slower"),
      cl::init(Target::Host),
      cl::values(
          clEnumValN(Target::Host, "host", "this one (default)"),
          clEnumValN(Target::Avx2, "avx2", "one without VNNI"),
          clEnumValN(Target::Vnni, "vnni",
                     "one with VNNI: no layer stays in float for speed")),
      shown};
  cl::opt<double> maxError{
      "max-error", cl::value_desc("E"),
      cl::desc("A layer with a larger output error stays in float (0.1)"),
      cl::init(QuantizeOptions().maxError), shown};
  cl::opt<std::string> saveRanges{"save-ranges", cl::value_desc("FILE"),
                                  cl::desc("Write the ranges as JSON"), shown};
  cl::opt<std::string> loadRanges{"load-ranges", cl::value_desc("FILE"),
                                  cl::desc("Use saved ranges"), shown};
  cl::opt<std::string> report{"report", cl::value_desc("FILE"),
                              cl::desc("Write each layer's error as JSON"),
                              shown};
  cl::opt<std::string> entry{"entry", cl::value_desc("NAME"),
                             cl::desc("The function that the batches are for"),
                             shown};
  cl::opt<int> threads{"threads", cl::value_desc("N"),
                       cl::desc("Threads to work on"), shown};
};

} // namespace

/// Rewrites one line on a terminal, and else prints at each tenth.
static void showProgress(StringRef stage, size_t done, size_t total) {
  bool terminal = errs().is_displayed();
  if (terminal || done == 0 || done * 10 / total != (done - 1) * 10 / total)
    errs() << formatv("{0}: {1}/{2}{3}", stage, done, total,
                      terminal && done < total ? "\r" : "\n");
}

static Expected<QuantizeOptions> getOptions(const Flags &flags) {
  if (flags.mode != Mode::Static && !flags.saveRanges.empty())
    return createStringError("this mode has no ranges to save");
  QuantizeOptions options;
  options.mode = flags.mode;
  options.method = flags.method;
  options.percentile = flags.percentile;
  options.exclude.assign(flags.exclude.begin(), flags.exclude.end());
  options.target = flags.target;
  options.maxError = flags.maxError;
  options.blocks = {{flags.bits, flags.block},
                    flags.activations == Activations::Int8};
  options.entry = flags.entry;
  options.threads = flags.threads;
  options.progress = showProgress;
  if (!flags.loadRanges.empty())
    if (Error error = Ranges::read(flags.loadRanges).moveInto(options.ranges))
      return error;
  return options;
}

static Error writeModule(mlir::ModuleOp module, StringRef path,
                         raw_ostream &os) {
  if (namesBytecode(path))
    return captureErrors(module.getContext(),
                         [&] { return mlir::writeBytecodeToFile(module, os); });
  // The locations carry the layers' names.
  module->print(os, mlir::OpPrintingFlags().enableDebugInfo());
  return Error::success();
}

/// Imports the model again for as long as the batches need other ranks.
static Expected<QuantizeReport>
loadAndQuantize(std::optional<Source> &source, StringRef path,
                ArrayRef<CalibrationBatch> batches,
                const QuantizeOptions &options) {
  Overrides overrides;
  std::vector<std::string> &failures = overrides.rankFailures;
  while (true) {
    source.reset();
    Expected<Source> loaded = Source::load(path, overrides);
    if (!loaded)
      return failures.empty()
                 ? loaded.takeError()
                 : withContext(failures.back() +
                                   ", and importing for those failed",
                               loaded.takeError());
    QuantizeReport report;
    Error error = quantize(source.emplace(std::move(*loaded)).getModule(),
                           batches, options)
                      .moveInto(report);
    if (!error)
      return report;
    std::string message = toStringWithoutConsuming(error);
    if (!needsOtherRanks(message) || is_contained(failures, message))
      return error;
    consumeError(std::move(error));
    failures.push_back(message);
  }
}

static Error run(const Flags &flags) {
  if (Error error = checkOutputs({{flags.output, Format::MLIR},
                                  {flags.saveRanges, Format::JSON},
                                  {flags.report, Format::JSON}},
                                 flags.model))
    return error;
  Expected<QuantizeOptions> options = getOptions(flags);
  if (!options)
    return options.takeError();
  std::vector<CalibrationBatch> batches;
  if (!flags.calibration.empty())
    if (Error error = readBatches(flags.calibration).moveInto(batches))
      return error;
  std::optional<Source> source;
  Expected<QuantizeReport> report =
      loadAndQuantize(source, flags.model, batches, *options);
  if (!report)
    return report.takeError();

  OutputFiles files;
  if (Error error = files.write(flags.output, [&](raw_ostream &os) {
        return writeModule(source->getModule(), flags.output, os);
      }))
    return error;
  std::string layers = formatv("{0:2}\n", json::Value(report->toJSON()));
  for (const auto &[path, text] :
       {std::pair(StringRef(flags.saveRanges), report->ranges.toJSON()),
        std::pair(StringRef(flags.report), layers)})
    if (!path.empty())
      if (Error error = files.write(path, text))
        return error;
  if (Error error = files.commit())
    return error;
  report->print(flags.output == "-" ? errs() : outs());
  return Error::success();
}

int main(int argc, char **argv) {
  Flags flags;
  return runTool(argc, argv,
                 "Quantizes MODEL (.onnx, .mlir or MLIR bytecode) to "
                 "integers, and\nprints each layer's error.\n",
                 [&] { return run(flags); });
}
