//===- Converter.cpp - The table of converters ----------------------------===//

#include "Converter.h"

#include "Converters/Blocked.h"
#include "Converters/Contrib/Contrib.h"
#include "qfuse/Import/ONNX.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qfuse::onnx_import {

static const std::map<StringRef, const Converter *> &getTable() {
  static const auto table = [] {
    std::map<StringRef, const Converter *> all;
    for (ArrayRef<Converter> family : {getActivationConverters(),
                                       getAttentionConverters(),
                                       getBlockedConverters(),
                                       getContribAttentionConverters(),
                                       getContribFeedForwardConverters(),
                                       getContribNormalizationConverters(),
                                       getControlFlowConverters(),
                                       getConvolutionConverters(),
                                       getCumulativeConverters(),
                                       getDetectionConverters(),
                                       getEinsumConverters(),
                                       getElementwiseConverters(),
                                       getGeneratorsConverters(),
                                       getGridSampleConverters(),
                                       getIndexingConverters(),
                                       getLegacyConverters(),
                                       getMatMulConverters(),
                                       getNormalizationConverters(),
                                       getOverlapAddConverters(),
                                       getPoolingConverters(),
                                       getQuantizationConverters(),
                                       getRandomConverters(),
                                       getRecurrentConverters(),
                                       getReductionConverters(),
                                       getReshapingConverters(),
                                       getResizeConverters(),
                                       getScatterConverters(),
                                       getSelectionConverters(),
                                       getSequenceConverters(),
                                       getSignalConverters(),
                                       getSlicingConverters(),
                                       getSoftmaxConverters()})
      for (const Converter &converter : family)
        all[converter.name] = &converter;
    return all;
  }();
  return table;
}

const Converter *findConverter(StringRef name) {
  auto found = getTable().find(name);
  return found == getTable().end() ? nullptr : found->second;
}

/// What `letter` asks for, if `type` is not that.
static const char *findMismatch(char letter, Type type) {
  bool isBoolean = type.isInteger(1);
  switch (llvm::toLower(letter)) {
  case 'n':
    return isBoolean ? "numbers" : nullptr;
  case 'f':
    return isa<FloatType>(type) ? nullptr : "floats";
  case 'q':
    return isa<IntegerType>(type) && !isBoolean ? nullptr : "integers";
  case 'i':
    return type.isSignlessInteger(32) || type.isSignlessInteger(64)
               ? nullptr
               : "i32 or i64";
  case 'b':
    return isBoolean ? nullptr : "booleans";
  }
  return nullptr;
}

void checkInputs(TensorBuilder &b, const Converter &converter,
                 ArrayRef<Value> inputs) {
  SmallVector<StringRef> rules;
  llvm::SplitString(converter.inputs, rules);
  if (!rules.empty() && rules.back().ends_with("*") &&
      inputs.size() > rules.size())
    rules.resize(inputs.size(), StringRef(rules.back()));
  if (inputs.size() > rules.size())
    b.fail("it has " + Twine(inputs.size()) + " inputs, but takes at most " +
           Twine(rules.size()));

  llvm::SmallDenseMap<int, Type> shared;
  for (auto [index, text] : llvm::enumerate(rules)) {
    Value input = index < inputs.size() ? inputs[index] : nullptr;
    if (!input) {
      if (!text.contains('?'))
        b.fail("input " + Twine(index) + " is missing");
      continue;
    }
    auto refuse = [&, index = index](const Twine &need) {
      b.fail(llvm::formatv("input {0} is a {1}, but must ", index,
                           input.getType()) +
             need);
    };
    char letter = text.front();
    bool isSequence = !isa<TensorType>(input.getType());
    if (letter != 'a' && isSequence != (letter == 's'))
      b.fail("input " + Twine(index) + " must be a " +
             (isSequence ? "tensor" : "sequence"));
    if (isSequence)
      continue;
    Type type = getElementTypeOrSelf(input);
    if (const char *need = findMismatch(letter, type))
      refuse(Twine("hold ") + need);
    if (llvm::isUpper(letter)) {
      Type first = shared.try_emplace(letter, type).first->second;
      if (first != type)
        refuse(llvm::formatv("hold {0}, as an earlier input does", first));
    }
    StringRef rule = text.drop_front();
    bool isExact = rule.consume_front("=");
    int64_t rank = 0;
    if (!rule.consumeInteger(10, rank) &&
        (isExact ? getRank(input) != rank : getRank(input) < rank))
      refuse("have rank " + Twine(rank) + (isExact ? "" : " or more"));
  }
}

} // namespace mlir::qfuse::onnx_import

void mlir::qfuse::printSupportedONNXOps(raw_ostream &stream) {
  using namespace onnx_import;
  stream << "<!-- Generated by `qfuse-translate --list-onnx-ops`. -->\n"
            "# Supported ONNX ops\n\n"
         << "The importer takes these " << getTable().size()
         << " ops, up to opset " << kMaxOpset
         << ", and expands the functions that a model defines.\n"
            "[Importing ONNX](onnx-import.md) has the types and limits that "
            "hold for all of them.\n\n"
            "| op | from opset | limits |\n|---|---|---|\n";
  for (auto &[name, converter] : getTable())
    stream << "| " << name << " | " << converter->since << " | "
           << converter->limits << " |\n";
}
