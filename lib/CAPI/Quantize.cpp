//===- Quantize.cpp - Quantizing a model from C ---------------------------===//

#include "Wrap.h"

#include "Engine/Calibration/Quantize.h"
#include "Engine/Host/Model.h"
#include "Support/Files.h"
#include "Support/Formats.h"
#include "Support/Memory.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

static Expected<QuantizeOptions>
readOptions(const qfuse_quantize_options &record, void *user) {
  using Method = QuantizeOptions::Method;
  using Mode = QuantizeOptions::Mode;
  using Target = QuantizeOptions::Target;
  if (record.mode < 0 || record.mode > QFUSE_QUANTIZE_WEIGHTS ||
      record.method < 0 || record.method > QFUSE_CALIBRATE_ENTROPY ||
      record.tune_for < 0 || record.tune_for > QFUSE_TUNE_FOR_VNNI)
    return createStringError("'mode', 'method' or 'tune_for' is out of range");
  if (Error error = checkExtension(record.save_ranges, Format::JSON))
    return error;
  QuantizeOptions options;
  options.mode =
      std::array{Mode::Static, Mode::Dynamic, Mode::Weights}[record.mode];
  options.target =
      std::array{Target::Host, Target::Avx2, Target::Vnni}[record.tune_for];
  if (record.max_error != 0)
    options.maxError = record.max_error;
  if (record.bits != 0)
    options.blocks.format.bits = record.bits;
  if (record.block != 0)
    options.blocks.format.block = record.block;
  options.blocks.int8Activations = record.int8_activations != 0;
  options.method = std::array{Method::MinMax, Method::Percentile,
                              Method::Entropy}[record.method];
  if (record.percentile != 0)
    options.percentile = record.percentile;
  options.exclude = splitList(record.exclude);
  options.entry = StringRef(record.entry).str();
  options.threads = record.threads;
  if (auto progress = record.progress)
    options.progress = [=](StringRef stage, size_t done, size_t total) {
      progress(user, stage.str().c_str(), done, total);
    };
  if (!StringRef(record.load_ranges).empty())
    if (Error error = Ranges::read(record.load_ranges).moveInto(options.ranges))
      return error;
  return options;
}

static Expected<CalibrationBatch> readBatch(const qfuse_batch &given,
                                            int64_t index) {
  CalibrationBatch batch{std::to_string(index), {}};
  for (int64_t i = 0; i < given.count; ++i) {
    if (Error error = requirePointers({given.names, given.tensors}))
      return error;
    Expected<Tensor> tensor = Tensor::copyFrom(given.tensors[i]);
    if (!tensor)
      return withContext("calibration batch " + batch.name, tensor.takeError());
    if (Error error = checkMemory(0))
      return error;
    batch.inputs.emplace_back(StringRef(given.names[i]), *tensor);
  }
  return batch;
}

qfuse_status qfuse_source_quantize(qfuse_source *source,
                                   const qfuse_batch *batches, int64_t count,
                                   const qfuse_quantize_options *given,
                                   qfuse_writer write, void *user) {
  return withSource(source, [&]() -> Error {
    Expected<qfuse_quantize_options> record =
        readRecord(given, offsetof(qfuse_quantize_options, max_error));
    if (!record)
      return record.takeError();
    Expected<QuantizeOptions> options = readOptions(*record, user);
    if (!options)
      return options.takeError();
    std::vector<CalibrationBatch> copies;
    for (int64_t i = 0; i < count; ++i) {
      if (Error error = requirePointers({batches}))
        return error;
      if (Error error =
              readBatch(batches[i], i).moveInto(copies.emplace_back()))
        return error;
    }

    Expected<QuantizeReport> report =
        quantize(source->source.getModule(), copies, *options);
    if (!report)
      return report.takeError();
    source->fused = false;
    if (Error error = checkInterrupt())
      return error;
    OutputFiles files;
    if (!StringRef(record->save_ranges).empty())
      if (Error error =
              files.write(record->save_ranges, report->ranges.toJSON()))
        return error;
    std::string json =
        llvm::formatv("{0}", llvm::json::Value(report->toJSON()));
    if (write)
      write(user, json.data(), json.size());
    return files.commit();
  });
}
