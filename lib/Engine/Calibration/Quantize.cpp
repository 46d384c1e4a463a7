//===- Quantize.cpp - Calibrates, measures and rewrites a model -----------===//

#include "Histogram.h"
#include "InputPowers.h"
#include "Observer.h"
#include "Transforms/Precision/Numbers.h"
#include "Transforms/Precision/Rewriter.h"

#include "Engine/Compiler/Budget.h"
#include "Engine/Compiler/Engine.h"
#include "Support/Memory.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "qfuse-c/Int8Kernels.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::createStringError;
using Method = QuantizeOptions::Method;

/// The errors settle after a few batches, and cost more than a calibration.
static constexpr size_t kMeasuredBatches = 8;

/// Fewer values than this say too little about the range of a channel.
static constexpr int64_t kFewestPixels = 256;

static constexpr int64_t kLongestBlock = 1 << 16;

namespace {

/// A module and its layers, to add observers to.
struct Copy {
  Copy(ModuleOp original, ArrayRef<Layer> originalLayers)
      : layers(originalLayers) {
    IRMapping mapping;
    module = cast<ModuleOp>(original->clone(mapping));
    for (Layer &layer : layers)
      layer.op = mapping.lookup(layer.op);
  }

  OwningOpRef<ModuleOp> module;
  std::vector<Layer> layers;
};

} // namespace

static ValueInterval chooseRange(const Histogram &histogram, Method method,
                                 double percentile) {
  auto [low, high] = method == Method::Percentile
                         ? histogram.getPercentile(percentile)
                     : method == Method::Entropy ? histogram.getEntropy()
                                                 : histogram.getExtremes();
  return {low, high};
}

namespace {
/// A tensor that calibration looks at.
struct Site {
  std::string name;
  Value tensor;
  /// 0 unless it is a convolution's image.
  int64_t channels;
};
} // namespace

static SmallVector<Site> getSites(const Layer &layer) {
  ArrayRef<int64_t> shape = getTensorType(layer.op->getOperand(1)).getShape();
  SmallVector<Site> sites;
  for (auto [index, name] : llvm::enumerate(layer.getRangeNames()))
    sites.push_back({name, layer.op->getOperand(index),
                     layer.isConv() ? shape[1] * layer.getGroups() : 0});
  // A residual could broadcast a single channel.
  if (layer.isGated() &&
      getTensorType(layer.op->getResult(0)).getShape().back() == shape[0])
    sites.push_back({layer.getOutputName(), layer.op->getResult(0), shape[0]});
  return sites;
}

static ChannelStatistics summarize(const ColumnSummary &columns) {
  ChannelStatistics channels{{columns.low.begin(), columns.low.end()},
                             {columns.high.begin(), columns.high.end()},
                             columns.sums};
  for (double &mean : channels.mean)
    mean /= static_cast<double>(columns.rows);
  return channels;
}

static llvm::Expected<Ranges> calibrate(Copy copy,
                                        ArrayRef<CalibrationBatch> batches,
                                        const QuantizeOptions &options) {
  struct Watched {
    Histogram histogram;
    ColumnSummary columns;
    SmallVector<std::string> names;
  };
  llvm::MapVector<Value, std::unique_ptr<Watched>> watched;
  Observer observer(*copy.module);
  for (const Layer &layer : copy.layers) {
    for (auto &[name, tensor, channels] : getSites(layer)) {
      bool isOutput = tensor.getDefiningOp() == layer.op;
      OpBuilder builder(isOutput ? layer.op->getNextNode() : layer.op);
      std::unique_ptr<Watched> &entry = watched[tensor];
      if (entry) {
        entry->names.push_back(name);
        continue;
      }
      if (llvm::Error error = checkMemory(0))
        return error;
      entry.reset(new Watched{Histogram(options.method != Method::MinMax),
                              ColumnSummary(channels),
                              {name}});
      auto add = [&seen = *entry, needed = layer.isQuantized()](
                     ArrayRef<ArrayRef<float>> values) -> llvm::Error {
        bool isFinite = seen.histogram.add(values[0].data(), values[0].size());
        if (isFinite)
          seen.columns.add(values[0].data(), values[0].size());
        if (isFinite || !needed)
          return llvm::Error::success();
        return createStringError("'" + seen.names[0] +
                                 "' holds NaN or infinity, which no scale "
                                 "fits; mend the batch or exclude the layer");
      };
      observer.watch(builder, tensor, add);
    }
  }
  if (llvm::Error error = observer.run(batches, "calibrating", options))
    return error;

  Ranges ranges;
  for (auto &seen : llvm::make_second_range(watched)) {
    if (seen->histogram.empty()) {
      llvm::append_range(ranges.unreached, seen->names);
      continue;
    }
    if (llvm::Error error = checkInterrupt())
      return error;
    ValueInterval range =
        chooseRange(seen->histogram, options.method, options.percentile);
    for (const std::string &name : seen->names) {
      ranges.byName[name] = range;
      if (seen->columns.rows >= kFewestPixels)
        ranges.channels[name] = summarize(seen->columns);
    }
  }
  return ranges;
}

/// Runs each quantized layer beside the float one, on the float model's inputs.
static llvm::Error measureErrors(ModuleOp module, MutableArrayRef<Layer> layers,
                                 const Ranges *ranges,
                                 ArrayRef<CalibrationBatch> batches,
                                 const QuantizeOptions &options) {
  Copy copy(module, layers);
  LayerRewriter rewriter(copy.layers, ranges);
  Observer observer(*copy.module);
  std::vector<SquaredError> sums(layers.size());
  for (auto [layer, report, sum] : llvm::zip(copy.layers, layers, sums)) {
    if (!layer.isQuantized())
      continue;
    Value approximate = rewriter.roundIfGated(layer, rewriter.build(layer));
    OpBuilder builder(module.getContext());
    builder.setInsertionPointAfter(layer.op);
    auto compare = [&error = report.report.error,
                    &total = sum](ArrayRef<ArrayRef<float>> values) {
      total.add(values[0].data(), values[1].data(), values[0].size());
      error = total.getRelative();
      return llvm::Error::success();
    };
    observer.watch(builder, {layer.op->getResult(0), approximate}, compare);
  }
  return observer.run(batches.take_front(kMeasuredBatches), "measuring errors",
                      options);
}

/// A layer that no batch reached stays in float. One that the ranges do not
/// know means that they are another model's. That does not hold for attention,
/// which is a layer only in the releases that fuse it.
static llvm::Error checkRanges(MutableArrayRef<Layer> layers,
                               const Ranges &ranges) {
  for (Layer &layer : layers) {
    for (const Site &site : getSites(layer))
      if (auto found = ranges.channels.find(site.name);
          site.channels && found != ranges.channels.end() &&
          static_cast<int64_t>(found->second.low.size()) != site.channels)
        return createStringError("the loaded ranges have other channels for '" +
                                 site.name + "'; are they another model's?");
    for (const std::string &name : layer.getRangeNames()) {
      if (!layer.isQuantized() || ranges.byName.count(name))
        continue;
      if (llvm::is_contained(ranges.unreached, name))
        layer.report.floatReason = "no calibration batch reached it";
      else if (layer.isAttention())
        layer.report.floatReason = "the loaded ranges have none for it";
      else
        return createStringError("the loaded ranges have none for '" + name +
                                 "'; are they another model's?");
    }
  }
  return llvm::Error::success();
}

static llvm::Error checkOptions(ModuleOp module, bool hasBatches,
                                const QuantizeOptions &options) {
  bool isStatic = options.mode == QuantizeOptions::Mode::Static;
  if (getStage(module) != Stage::Tensors)
    return createStringError("the model is already lowered; quantize the one "
                             "that it was lowered from");
  if (!(options.percentile > 50 && options.percentile <= 100))
    return createStringError("the percentile must be above 50 and at most 100");
  if (!(options.maxError > 0))
    return createStringError("the largest error must be above 0");
  if (!isStatic && options.ranges)
    return createStringError("only static quantization takes ranges");
  auto [bits, block] = options.blocks.format;
  if (options.mode != QuantizeOptions::Mode::Weights &&
      (bits != BlockFormat().bits || block != BlockFormat().block ||
       options.blocks.int8Activations))
    return createStringError(
        "'bits', 'block' and 'activations' are for the mode 'weights'");
  if (bits != 4 && bits != 8)
    return createStringError("weights have 4 or 8 bits, not " + Twine(bits));
  if (block < 16 || block > kLongestBlock || block % 16 != 0)
    return createStringError("a block is a multiple of 16, up to " +
                             Twine(kLongestBlock) + ", not " + Twine(block));
  if (isStatic && !hasBatches && !options.ranges)
    return createStringError("the calibration set is empty; static "
                             "quantization needs batches or saved ranges");
  return llvm::Error::success();
}

/// Refuses what would give a model that cannot be compiled.
static LogicalResult checkModel(ModuleOp module) {
  FailureOr<SmallVector<EntrySignature>> entries = getEntries(module);
  if (failed(entries))
    return failure();
  if (entries->empty())
    return emitError(module.getLoc(),
                     "the module has no public function to run");
  WalkResult result = module.walk([](Operation *op) -> WalkResult {
    DenseResourceElementsAttr resource;
    if (matchPattern(op, m_Constant(&resource)) &&
        !resource.getRawHandle().getBlob())
      return emitError(op->getLoc(), "the data of a constant of type ")
             << resource.getType() << " is missing";
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Replaces the layers, and leaves a module that looks as if never fused.
static llvm::Error
replaceLayers(ModuleOp module,
              ArrayRef<std::pair<Operation *, Value>> replacements) {
  for (auto [op, value] : replacements) {
    op->getResult(0).replaceAllUsesWith(value);
    op->erase();
  }
  // Going backwards finds whole chains of the float moves that are left over.
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
  module->removeAttr("qfuse.fused");
  module->removeAttr("qfuse.missed");
  PassManager cleanup(module.getContext());
  cleanup.addPass(createCSEPass());
  return captureErrors(module.getContext(),
                       [&] { return cleanup.run(module); });
}

static llvm::Error rewrite(ModuleOp module, ArrayRef<Layer> layers,
                           const Ranges *ranges) {
  // The rewriter knows tensors by their float values, so these go last.
  LayerRewriter rewriter(layers, ranges);
  SmallVector<std::pair<Operation *, Value>> replacements;
  for (const Layer &layer : layers)
    if (layer.isQuantized())
      replacements.push_back({layer.op, rewriter.build(layer)});
  rewriter.redirectArithmetic();
  return replaceLayers(module, replacements);
}

/// Without batches, a model of tokens runs on random ones. That is a guess at
/// its inputs, so the report says if it failed, and all weights count alike.
static llvm::Expected<std::vector<std::vector<double>>>
findInputPowers(ModuleOp module, ArrayRef<Layer> layers,
                ArrayRef<CalibrationBatch> batches,
                const QuantizeOptions &options, std::string &source) {
  if (!batches.empty()) {
    source = "the calibration batches";
    return measureInputPowers(module, layers, batches, options);
  }
  std::vector<std::vector<double>> powers(layers.size());
  std::optional<CalibrationBatch> batch;
  llvm::Error failure = makeTokenBatch(layers, options.entry).moveInto(batch);
  if (!failure && batch)
    failure =
        measureInputPowers(module, layers, *batch, options).moveInto(powers);
  if (failure)
    source = "nothing, as " + toString(std::move(failure));
  else
    source = batch ? "random tokens" : "nothing";
  return powers;
}

static llvm::Expected<QuantizeReport>
quantizeInBlocks(ModuleOp module, ArrayRef<CalibrationBatch> batches,
                 const QuantizeOptions &options) {
  std::vector<Layer> layers = findLayers(module, /*forBlocks=*/true);
  excludeUnblockedLayers(layers);
  if (llvm::Error error = excludeLayers(layers, options.exclude))
    return error;
  QuantizeReport report;
  if (layers.empty())
    return report;
  auto powers =
      findInputPowers(module, layers, batches, options, report.weightedBy);
  if (!powers)
    return powers.takeError();
  auto replacements = buildBlockedLayers(
      layers, *powers, options.blocks, std::max(options.threads, 0),
      [&](size_t done) {
        if (options.progress)
          options.progress("rounding layers", done, layers.size());
        return checkInterrupt();
      });
  if (!replacements)
    return replacements.takeError();
  if (llvm::Error error = replaceLayers(module, *replacements))
    return error;
  for (Layer &layer : layers)
    report.layers.push_back(std::move(layer.report));
  return report;
}

static bool hasVnni(QuantizeOptions::Target target) {
  return target == QuantizeOptions::Target::Host
             ? qfuse_has_vnni()
             : target == QuantizeOptions::Target::Vnni;
}

/// Keeps in float the layers whose error is too large. Errors pass through
/// `known`, so that saved ranges lead to the same choice without batches.
static void excludeInaccurateLayers(MutableArrayRef<Layer> layers,
                                    std::map<std::string, double> &known,
                                    double limit) {
  for (Layer &layer : layers) {
    LayerReport &report = layer.report;
    if (report.error)
      known[report.name] = *report.error;
    auto found = known.find(report.name);
    if (!layer.isQuantized() || found == known.end())
      continue;
    report.error = found->second;
    if (found->second > limit)
      report.floatReason =
          llvm::formatv("its output error is above {0:P1}", limit);
  }
}

static llvm::Expected<QuantizeReport>
quantizeFused(ModuleOp module, ArrayRef<CalibrationBatch> batches,
              const QuantizeOptions &options) {
  std::vector<Layer> layers = findLayers(module);
  if (llvm::Error error = excludeLayers(layers, options.exclude))
    return error;

  QuantizeReport report;
  const Ranges *ranges = nullptr;
  if (options.mode == QuantizeOptions::Mode::Static) {
    llvm::Expected<Ranges> found =
        options.ranges ? *options.ranges
                       : calibrate(Copy(module, layers), batches, options);
    if (!found)
      return found.takeError();
    ranges = &(report.ranges = std::move(*found));
    if (llvm::Error error = checkRanges(layers, *ranges))
      return error;
  } else {
    for (Layer &layer : layers)
      if (layer.isAttention() && layer.isQuantized())
        layer.report.floatReason = "only static mode quantizes attention";
  }

  if (!hasVnni(options.target))
    excludeSlowLayers(layers);

  if (llvm::Error error = quantizeWeights(layers, ranges))
    return error;
  if (!batches.empty())
    if (llvm::Error error =
            measureErrors(module, layers, ranges, batches, options))
      return error;
  excludeInaccurateLayers(layers, report.ranges.errors, options.maxError);
  // With fewer layers, other tensors may be equalized.
  if (llvm::Error error = quantizeWeights(layers, ranges))
    return error;
  if (llvm::Error error = rewrite(module, layers, ranges))
    return error;
  for (Layer &layer : layers)
    report.layers.push_back(std::move(layer.report));
  return report;
}

llvm::Expected<QuantizeReport>
qfuse::quantize(ModuleOp module, ArrayRef<CalibrationBatch> givenBatches,
                const QuantizeOptions &options) {
  if (llvm::Error error = checkOptions(module, !givenBatches.empty(), options))
    return error;
  llvm::Expected<std::vector<CalibrationBatch>> batches =
      orderBatches(module, givenBatches, options.entry);
  if (!batches)
    return batches.takeError();

  // Fusing folds norms into weights and finds attention. Projections stay
  // apart, so that each has a name to exclude it by.
  CompileOptions fusing;
  fusing.pipeline.disable = {"merge_projections"};
  bool inBlocks = options.mode == QuantizeOptions::Mode::Weights;
  // Blocked products have a gate of their own, and folding would untie weights.
  if (inBlocks)
    llvm::append_values(fusing.pipeline.disable, "gated_feed_forward",
                        "fold_norm");
  if (llvm::Error error = fuse(module, fusing))
    return error;
  if (llvm::Error error = captureErrors(module.getContext(),
                                        [&] { return checkModel(module); }))
    return error;
  QuantizeReport report;
  // It holds a copy of the module, and about as much as fusing beside that.
  if (llvm::Error error = withMemoryFor(Work::Fuse, module, [&] {
        auto *apply = inBlocks ? quantizeInBlocks : quantizeFused;
        return apply(module, *batches, options).moveInto(report);
      }))
    return error;
  return report;
}
