//===- Run.cpp - The work of qfuse-run ------------------------------------===//

#include "Run.h"

#include "Engine/Host/Npy.h"
#include "Inputs.h"
#include "Profile.h"
#include "Support/Files.h"
#include "Support/Formats.h"
#include "Verifier.h"
#include "qfuse/Import/ONNX.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <numeric>

using namespace mlir::qfuse;
using namespace llvm;

namespace {

class Stopwatch {
public:
  double getMs() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start)
        .count();
  }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

class Runner {
public:
  Runner(const RunOptions &options, raw_ostream &os)
      : options(options), os(os) {}

  Error run() {
    if (Error error = checkOptions())
      return error;
    Stopwatch loading;
    if (Error error = load())
      return error;
    loadMs = loading.getMs();
    warnOfCache();

    std::vector<std::string> entries = options.entries;
    if (entries.empty())
      entries.emplace_back();
    for (StringRef entry : entries) {
      if (entries.size() > 1)
        os << '@' << entry << '\n';
      if (Error error = runFunction(entry))
        return error;
    }
    if (Error error = writeReport())
      return error;
    return files.commit();
  }

private:
  bool wantsProfile() const {
    return options.profile || !options.trace.empty();
  }
  bool wantsTimes() const { return options.benchmarkRuns || wantsProfile(); }

  Error checkOptions() const {
    if (Error error =
            checkOutputs({{options.report, Format::JSON},
                          {options.trace, Format::JSON},
                          {options.compile.pipeline.graph, Format::Graphviz}},
                         options.model))
      return error;
    if (options.entries.size() > 1 &&
        (!options.outputDir.empty() || wantsTimes()))
      return createStringError("--output-dir, --benchmark and --profile need "
                               "one --entry, not several");
    if (options.verify && wantsTimes())
      return createStringError("--verify would spoil the times of --benchmark "
                               "and --profile; run it by itself");
    if (options.verify && isLibrary(options.model))
      return createStringError("--verify needs the model that " +
                               options.model + " was compiled from");
    return Error::success();
  }

  Error load() {
    CompileOptions compile = options.compile;
    // Some of these may be positions, and `gatherInputs` judges the rest.
    compile.overridden = {findInputNames(options.inputs),
                          /*allowUnknown=*/true, rankFailures};
    if (!options.verify)
      return loadModel(options.model, compile).moveInto(model);
    Expected<Source> source = Source::load(options.model, compile.overridden);
    if (!source)
      return source.takeError();
    std::string folder = options.outputDir.empty() ? "." : options.outputDir;
    verifier.emplace(std::move(*source), os, folder + "/qfuse-reproducer");
    return verifier->compile(options.compile).moveInto(model);
  }

  /// A cache that could not be written is no reason to fail.
  void warnOfCache() const {
    if (options.compile.cache.folder.empty())
      return;
    std::optional<json::Value> report = expectedToOptional(
        json::parse(qfuse_executable_program(model.get())->report));
    const json::Object *keys = report ? report->getAsObject() : nullptr;
    if (const json::Object *cache = keys ? keys->getObject("cache") : nullptr)
      if (std::optional<StringRef> cause = cache->getString("error"))
        errs() << "warning: " << *cause << '\n';
  }

  /// Replaces the model by its variant for the ranks that a failed call needed.
  /// Gives `failure` back if it has another cause.
  Error loadOtherRanks(Error failure, StringRef name) {
    std::string message = toStringWithoutConsuming(failure);
    if (!needsOtherRanks(message) || is_contained(rankFailures, message))
      return failure;
    consumeError(std::move(failure));
    rankFailures.push_back(message);
    model = Model();
    Stopwatch loading;
    if (Error error = load())
      return withContext(message + ", and compiling for those failed",
                         std::move(error));
    loadMs += loading.getMs();
    return model.find(name).moveInto(function);
  }

  Error runFunction(StringRef name) {
    if (Error error = model.find(name).moveInto(function))
      return error;
    if (Error error = gatherInputs(*function, options).moveInto(inputs))
      return error;
    Stopwatch first;
    std::vector<Tensor> outputs;
    while (Error failure = model.run(inputs, function).moveInto(outputs)) {
      if (Error error = loadOtherRanks(std::move(failure), name))
        return error;
      first = Stopwatch();
    }
    double firstMs = first.getMs();
    if (verifier)
      os << "verify: " << verifier->getResults().size()
         << " fused ops agree with their decompositions\n";
    if (Error error = emitOutputs(outputs))
      return error;
    if (options.benchmarkRuns)
      if (Error error = benchmark(firstMs))
        return error;
    return wantsProfile() ? profile() : Error::success();
  }

  Error emitOutputs(ArrayRef<Tensor> outputs) {
    if (options.outputDir.empty()) {
      if (!wantsTimes() && options.report != "-")
        for (auto [index, output] : enumerate(outputs))
          os << index << ": " << output << '\n';
      return Error::success();
    }
    if (std::error_code code = sys::fs::create_directories(options.outputDir))
      return withContext("cannot make " + options.outputDir,
                         errorCodeToError(code));
    for (size_t index = 0; index < outputs.size(); ++index)
      if (Error error =
              files.write(options.outputDir + "/" + Twine(index) + ".npy",
                          [&](raw_ostream &file) {
                            return writeNpy(file, outputs[index]);
                          }))
        return error;
    return Error::success();
  }

  /// Gives the sorted times of `runs` warm calls.
  Expected<std::vector<double>> time(unsigned runs, Profile *events = nullptr) {
    std::vector<double> times;
    while (times.size() < runs) {
      Stopwatch call;
      if (Error error = model.run(inputs, function, events).takeError())
        return error;
      times.push_back(call.getMs());
    }
    sort(times);
    return times;
  }

  Error benchmark(double firstMs) {
    std::vector<double> times;
    if (Error error = time(options.benchmarkRuns).moveInto(times))
      return error;
    double median =
        (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
    if (options.report != "-")
      os << formatv(
          "Benchmark: median {0:F3} ms, from {1:F3} to {2:F3} over {3} "
          "calls; loading took {4:F0} ms and the first call {5:F1} ms\n",
          median, times.front(), times.back(), times.size(), loadMs, firstMs);
    measured["benchmark"] =
        json::Object{{"median_ms", median},    {"min_ms", times.front()},
                     {"max_ms", times.back()}, {"runs", times.size()},
                     {"load_ms", loadMs},      {"first_ms", firstMs}};
    return Error::success();
  }

  Error profile() {
    ProfileSummary summary;
    summary.runs = options.benchmarkRuns ? options.benchmarkRuns : 3;
    std::vector<double> times;
    if (Error error = time(summary.runs, &summary.events).moveInto(times))
      return error;
    summary.totalMs = std::accumulate(times.begin(), times.end(), 0.0);
    if (options.profile && options.report != "-")
      summary.print(os);
    measured["profile"] = summary.toJSON();
    if (options.trace.empty())
      return Error::success();
    return files.write(options.trace, [&](raw_ostream &file) {
      summary.writeTrace(file);
      return Error::success();
    });
  }

  Error writeReport() {
    if (options.report.empty())
      return Error::success();
    Expected<std::string> text = model.getReport();
    if (!text)
      return text.takeError();
    Expected<json::Value> report = json::parse(*text);
    if (!report)
      return report.takeError();
    if (verifier)
      measured["verified"] = json::Array(verifier->getResults());
    for (auto &[key, value] : measured)
      (*report->getAsObject())[key] = std::move(value);
    os.flush();
    return files.write(options.report, formatv("{0:2}\n", *report).str());
  }

  const RunOptions &options;
  raw_ostream &os;
  OutputFiles files;
  std::optional<Verifier> verifier;
  Model model;
  std::vector<std::string> rankFailures;
  double loadMs = 0;
  const qfuse_function *function = nullptr;
  std::vector<Tensor> inputs;
  /// The report's keys that come from this run.
  json::Object measured;
};

} // namespace

Error mlir::qfuse::runModel(const RunOptions &options, raw_ostream &os) {
  return Runner(options, os).run();
}
