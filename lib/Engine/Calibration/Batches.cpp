//===- Batches.cpp - Reads and checks a calibration set -------------------===//

#include "Observer.h"

#include "Engine/Compiler/Engine.h"
#include "Engine/Host/Npy.h"
#include "Support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;
using llvm::createStringError;

llvm::Expected<std::vector<CalibrationBatch>>
qfuse::readBatches(StringRef path) {
  std::vector<std::string> files;
  if (llvm::sys::fs::is_regular_file(path)) {
    files.push_back(path.str());
  } else {
    std::error_code code;
    for (llvm::sys::fs::directory_iterator entry(path, code), end;
         !code && entry != end; entry.increment(code))
      if (StringRef name = entry->path();
          (name.ends_with(".npz") || name.ends_with(".npy")) &&
          !llvm::sys::path::filename(name).starts_with("."))
        files.push_back(name.str());
    if (code)
      return createStringError("cannot read the calibration set " + path +
                               ": " + code.message());
  }
  if (files.empty())
    return createStringError("the calibration set is empty: " + path +
                             " holds no .npz file");
  llvm::sort(files);
  std::vector<CalibrationBatch> batches;
  for (const std::string &file : files) {
    llvm::Expected<NamedTensors> inputs = readTensors(file);
    if (!inputs)
      return inputs.takeError();
    batches.push_back({file, std::move(*inputs)});
  }
  return batches;
}

static llvm::Expected<EntrySignature> findEntry(ModuleOp module,
                                                StringRef name) {
  FailureOr<SmallVector<EntrySignature>> entries;
  if (llvm::Error error = captureErrors(module.getContext(), [&] {
        return LogicalResult(entries = getEntries(module));
      }))
    return error;
  for (EntrySignature &entry : *entries)
    if (name.empty() ? entries->size() == 1 || entry.name == "main"
                     : entry.name == name)
      return entry;
  return createStringError("the model has no function '" +
                           (name.empty() ? "main" : name) + "'");
}

static bool hasNaN(const Tensor &tensor) {
  if (tensor.getType() == QFUSE_F32)
    return llvm::any_of(tensor.getElements<float>(),
                        [](float value) { return std::isnan(value); });
  return tensor.isFloat() &&
         llvm::any_of(llvm::seq(tensor.size()), [&](int64_t index) {
           return std::isnan(tensor.getDouble(index));
         });
}

static llvm::Expected<NamedTensors> orderInputs(const EntrySignature &entry,
                                                const NamedTensors &given) {
  NamedTensors ordered;
  for (auto [index, input] : llvm::enumerate(entry.inputs)) {
    std::string position = std::to_string(index);
    std::string name = input.name.empty() ? position : input.name.str();
    auto find = [&](StringRef key) {
      return llvm::find_if(given,
                           [&](auto &pair) { return pair.first == key; });
    };
    auto found = find(name);
    for (const std::string &key : {position, "arr_" + position})
      found = found == given.end() ? find(key) : found;
    if (found == given.end() && entry.inputs.size() == 1)
      found = find("");
    if (found == given.end())
      return createStringError("has no array for input '" + name + "', only [" +
                               llvm::join(llvm::make_first_range(given), ", ") +
                               "]");
    if (hasNaN(found->second))
      return createStringError("input '" + name + "' holds NaN");
    ordered.emplace_back(name, found->second);
  }
  return ordered;
}

llvm::Expected<std::vector<CalibrationBatch>>
qfuse::orderBatches(ModuleOp module, ArrayRef<CalibrationBatch> batches,
                    StringRef entryName) {
  std::vector<CalibrationBatch> ordered;
  if (batches.empty())
    return ordered;
  llvm::Expected<EntrySignature> entry = findEntry(module, entryName);
  if (!entry)
    return entry.takeError();
  bool hasElements = entry->inputs.empty();
  for (auto [index, batch] : llvm::enumerate(batches)) {
    std::string name =
        "calibration batch " +
        (batch.name.empty() ? std::to_string(index) : batch.name);
    llvm::Expected<NamedTensors> inputs = orderInputs(*entry, batch.inputs);
    if (!inputs)
      return withContext(name, inputs.takeError());
    for (const Tensor &tensor : llvm::make_second_range(*inputs))
      hasElements |= tensor.size() > 0;
    ordered.push_back({name, std::move(*inputs)});
  }
  if (!hasElements)
    return createStringError(
        "the calibration set is empty: its arrays have no elements");
  return ordered;
}
