//===- KernelTable.cpp - Descriptions of kernel calls ---------------------===//

#include "qfuse-c/Runtime.h"
#include "qfuse/Conversion/QFuseToRT.h"

#include <charconv>

using namespace mlir;
using namespace mlir::qfuse;

/// The shortest text that reads back as `value`.
static std::string format(double value) {
  if (std::isnan(value))
    return "nan";
  char text[32];
  return {text, std::to_chars(text, std::end(text), value).ptr};
}

void KernelCall::operand(Value tensor) {
  operandArray(tensor ? ValueRange(tensor) : ValueRange());
}

void KernelCall::operandArray(ValueRange tensors) {
  llvm::append_range(inputs, tensors);
  arity.push_back(tensors.size());
}

void KernelCall::set(StringRef key, StringRef value) {
  options += (key + "=" + value + " ").str();
}

void KernelCall::set(StringRef key, ArrayRef<int64_t> values) {
  set(key, llvm::join(llvm::map_range(values, llvm::itostr), ","));
}

void KernelCall::setNumber(StringRef key, double value) {
  set(key, format(value));
}

void KernelCall::setFlag(StringRef key, bool value) {
  if (value)
    set(key, "1");
}

void KernelCall::setActivation(ActivationAttr activation) {
  if (!activation)
    return;
  ActivationKind kind = activation.getKind();
  bool hasBeta =
      llvm::is_contained({ActivationKind::Clamp, ActivationKind::HardSigmoid,
                          ActivationKind::HardSwish},
                         kind);
  std::string text = stringifyEnum(kind).str();
  if (hasBeta || kind == ActivationKind::LeakyRelu)
    text += "," + format(activation.getAlpha());
  if (hasBeta)
    text += "," + format(activation.getBeta());
  set("activation", text);
}

void KernelCall::setSteps(ArrayAttr steps) {
  SmallVector<std::string> texts;
  for (auto step : steps.getAsRange<ScoreStepAttr>())
    texts.push_back(stringifyEnum(step.getKind()).str() +
                    (step.hasFill() ? ":" + format(step.getFill()) : ""));
  if (!texts.empty())
    set("steps", llvm::join(texts, ","));
}

std::optional<KernelCall> KernelTable::lookUp(Operation *op,
                                              bool allowHalf) const {
  auto entry = entries.find(op->getName().getTypeID());
  KernelCall call;
  if (entry == entries.end() || op->hasAttr(kGenericAttr) ||
      failed(entry->second(op, call)))
    return std::nullopt;
  auto isSupported = [&](Value tensor) {
    auto type = cast<ShapedType>(tensor.getType());
    return type.getRank() <= QFUSE_MAX_RANK &&
           !llvm::is_contained(type.getShape(), 0) &&
           (call.takesF64 || !type.getElementType().isF64()) &&
           (allowHalf || !type.getElementType().isF16());
  };
  if (!llvm::all_of(call.inputs, isSupported) ||
      !llvm::all_of(op->getResults(), isSupported))
    return std::nullopt;
  return call;
}
