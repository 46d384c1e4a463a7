//===- Sequence.cpp - Sequences whose length the import knows -------------===//

#include "Frontend/ONNX/Converter.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qfuse::onnx_import {

/// A sequence is a placeholder op that holds its tensors. Converters read its
/// operands, so it never has a user, and goes with the other dead ops.
static Value pack(TensorBuilder &b, ValueRange tensors) {
  if (tensors.size() > kMaxSequence)
    return b.fail("a sequence has more than " + Twine(kMaxSequence) +
                  " tensors");
  return UnrealizedConversionCastOp::create(b, b.getTupleType({}), tensors)
      .getResult(0);
}

static SmallVector<Value> unpack(Value sequence) {
  return sequence.getDefiningOp()->getOperands();
}

/// A position from 0 to `last` in a sequence of `length`.
static std::optional<int64_t> getPosition(TensorBuilder &b, Value position,
                                          int64_t length, int64_t last) {
  Index index = position ? fromEnd(b.element(position), length) : last;
  if (index.isConstant() && index.isNonNegative() &&
      index.getConstant() <= last)
    return index.getConstant();
  b.fail("the position must be a constant within the sequence");
  return std::nullopt;
}

static Value convertEmpty(TensorBuilder &b, Node &n) {
  // The tensors that are inserted bring their type.
  n.ignore({"dtype"});
  return pack(b, {});
}

static Value convertAt(TensorBuilder &b, Node &n) {
  SmallVector<Value> tensors = unpack(n[0]);
  auto position = getPosition(b, n[1], tensors.size(), tensors.size() - 1);
  return position ? tensors[*position] : nullptr;
}

static Value convertInsert(TensorBuilder &b, Node &n) {
  SmallVector<Value> tensors = unpack(n[0]);
  if (auto position = getPosition(b, n[2], tensors.size(), tensors.size()))
    tensors.insert(tensors.begin() + *position, n[1]);
  return pack(b, tensors);
}

static Value convertLength(TensorBuilder &b, Node &n) {
  return b.fromIndex(unpack(n[0]).size());
}

static Value convertSplitToSequence(TensorBuilder &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  std::optional<Indices> parts = n[1] ? b.elements(n[1]) : Indices{1};
  if (!axis || !parts)
    return nullptr;
  if (!n[1] || !getRank(n[1])) {
    Index extent = b.extent(n[0], *axis), size = parts->front();
    Index count = divideUp(extent, size);
    if (!count.isConstant() || !count.isNonNegative() ||
        count.getConstant() > kMaxSequence)
      return b.fail("the number of parts must be fixed, and at most " +
                    Twine(kMaxSequence));
    parts->assign(count.getConstant(), size);
    if (!count.is(0))
      parts->back() = extent - size * (count - 1);
  }
  std::optional<SmallVector<Value>> tensors = b.split(n[0], *axis, *parts);
  if (!tensors)
    return nullptr;
  if (!n.integer("keepdims", 1) && !n[1])
    for (Value &tensor : *tensors)
      tensor = b.removeAxes(tensor, *axis);
  return pack(b, *tensors);
}

static Value convertConcatFromSequence(TensorBuilder &b, Node &n) {
  SmallVector<Value> tensors = unpack(n[0]);
  if (tensors.empty() ||
      !llvm::all_equal(llvm::map_to_vector(tensors, getRank)))
    return b.fail("the sequence is empty, or its tensors differ in rank");
  bool stacks = n.integer("new_axis", 0);
  std::optional<int64_t> axis =
      n.axis("axis", std::nullopt, getRank(tensors[0]) + stacks);
  if (!axis)
    return nullptr;
  if (stacks)
    for (Value &tensor : tensors)
      tensor = b.insertAxis(tensor, *axis);
  return b.concat(tensors, *axis);
}

ArrayRef<Converter> getSequenceConverters() {
  static const Converter table[] = {
      {"ConcatFromSequence", "s", convertConcatFromSequence},
      {"SequenceAt", "s i", convertAt, "a constant position"},
      {"SequenceConstruct", "T*",
       [](TensorBuilder &b, Node &n) { return pack(b, n.getInputs()); }},
      {"SequenceEmpty", "", convertEmpty},
      {"SequenceInsert", "s t i?", convertInsert, "a constant position"},
      {"SequenceLength", "s", convertLength},
      {"SplitToSequence", "t1 i?", convertSplitToSequence,
       "a fixed number of parts"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
