//===- Sequence.cpp - Ops on sequences ------------------------------------===//

#include "Frontend/ONNX/Utils/Sequences.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qfuse::onnx_import {

static Value pack(TensorBuilder &b, ArrayRef<Value> tensors) {
  return Sequence{getElementTypeOrSelf(tensors[0]), State(tensors)}.pack(b);
}

static Value convertEmpty(TensorBuilder &b, Node &n) {
  Type type = n.elementType("dtype", b.getF32Type());
  return type ? Sequence{type, {}}.pack(b) : nullptr;
}

static Index getLength(TensorBuilder &b, const Sequence &sequence) {
  Index length = 0;
  for (Value part : sequence.parts)
    if (isTensor(part))
      length = length + 1;
    else if (std::optional<Run> run = Run::of(b, part))
      length = length + run->size(b);
  return length;
}

/// Passes a state through `body`, for each tensor in turn.
static State forEachTensor(TensorBuilder &b, const Sequence &sequence,
                           State state,
                           function_ref<State(Value, ValueRange)> body) {
  for (Value part : sequence.parts)
    if (isTensor(part))
      state = body(part, state);
    else if (std::optional<Run> run = Run::of(b, part))
      state = repeat(b, run->size(b), state,
                     [&](Index position, ValueRange before) {
                       return body(run->at(b, position), before);
                     });
  return state;
}

/// The type that all the tensors have in common; null on failure.
static RankedTensorType getCommonType(TensorBuilder &b,
                                      const Sequence &sequence) {
  RankedTensorType common;
  for (Value part : sequence.parts) {
    std::optional<Run> run = isTensor(part) ? std::nullopt : Run::of(b, part);
    if (b.hasFailed())
      return nullptr;
    RankedTensorType type = run ? run->type : getTensorType(part);
    if (!(common = joinTypes(common ? common : type, type)))
      break;
  }
  b.require(common != nullptr,
            "the sequence is empty, or its tensors differ in rank or type");
  return common;
}

/// Only the part that holds the tensor is read.
static Value pickPart(TensorBuilder &b, ArrayRef<Value> parts, Index position,
                      Type type) {
  if (parts.size() == 1) {
    Value tensor =
        isTensor(parts[0]) ? parts[0] : Run::of(b, parts[0])->at(b, position);
    return createTypeCast(b, b.getLoc(), tensor, type);
  }
  size_t half = parts.size() / 2;
  Index length = getLength(b, {Type(), State(parts.take_front(half))});
  auto choice = scf::IfOp::create(b, type, b.toBoolean(less(position, length)),
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(choice.thenBlock());
  scf::YieldOp::create(b, pickPart(b, parts.take_front(half), position, type));
  b.setInsertionPointToEnd(choice.elseBlock());
  scf::YieldOp::create(
      b, pickPart(b, parts.drop_front(half), position - length, type));
  return choice.getResult(0);
}

static Value convertAt(TensorBuilder &b, Node &n) {
  Sequence sequence = Sequence::of(n[0]);
  Index length = getLength(b, sequence);
  Index position = fromEnd(b.element(n[1]), length);
  if (!b.require(minimum(atMost(0, position), less(position, length)),
                 "the position is outside the sequence"))
    return nullptr;
  if (sequence.isFixed() && position.isConstant())
    return sequence.parts[position.getConstant()];
  Type type = getCommonType(b, sequence);
  return type ? pickPart(b, sequence.parts, position, type) : nullptr;
}

static Value convertInsert(TensorBuilder &b, Node &n) {
  Sequence sequence = Sequence::of(n[0]);
  State &parts = sequence.parts;
  Index position = n[2] ? fromEnd(b.element(n[2]), parts.size()) : parts.size();
  if (n[2] && !sequence.isFixed())
    return b.fail("a sequence of dynamic length takes no position");
  if (!position.isConstant() || size_t(position.getConstant()) > parts.size())
    return b.fail("the position must be a constant within the sequence");
  parts.insert(parts.begin() + position.getConstant(), n[1]);
  sequence.elementType = getElementTypeOrSelf(n[1]);
  return sequence.pack(b);
}

static Value convertLength(TensorBuilder &b, Node &n) {
  return b.fromIndex(getLength(b, Sequence::of(n[0])));
}

/// Cuts `input` into parts of the given `lengths`, which is a vector of i64. If
/// `common` is not `kDynamic`, all have that length.
static Value splitIntoRun(TensorBuilder &b, Value input, int64_t axis,
                          Value lengths, int64_t common, bool dropsAxis) {
  Index count = b.extent(lengths, 0), extent = b.extent(input, axis);
  State last = repeat(
      b, count, {b.empty({count, 2}, b.getI64Type()), b.materialize(0)},
      [&](Index row, ValueRange state) {
        Index start = b.adopt(state[1]),
              length = toIndex(b, load(b, lengths, row));
        b.require(minimum(atMost(0, length), atMost(length, extent - start)),
                  "a part's extent is negative or too large");
        Value table = store(b, toI64(b, start), state[0], {row, 0});
        return State{store(b, toI64(b, length), table, {row, 1}),
                     b.materialize(start + length)};
      });
  b.require(equal(b.adopt(last[1]), extent),
            "the parts do not add up to the extent");
  SmallVector<int64_t> shape(getTensorType(input).getShape());
  shape[axis] = common;
  if (dropsAxis)
    shape.erase(shape.begin() + axis);
  RankedTensorType type = getTensorType(input).clone(shape);
  Run run = {input, b.withExtents(last[0], {count, 2}), axis, /*isFlat=*/false,
             type};
  return Sequence{getElementTypeOrSelf(input), {run.pack(b)}}.pack(b);
}

static Value convertSplitToSequence(TensorBuilder &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  bool dropsAxis = !n.integer("keepdims", 1) && !n[1];
  if (!axis)
    return nullptr;
  Indices parts;
  if (n[1] && getRank(n[1])) {
    if (!atMost(product(b.extents(n[1])), kMaxFolded).is(1)) {
      double common = getUniformValue(n[1]).value_or(-1);
      return splitIntoRun(
          b, n[0], *axis, b.cast(b.flatten(n[1]), b.getI64Type()),
          common >= 0 && common <= kMaxWindow ? int64_t(common)
                                              : ShapedType::kDynamic,
          dropsAxis);
    }
    parts = b.elements(n[1]).value_or(Indices());
  } else {
    Index extent = b.extent(n[0], *axis), size = n[1] ? b.element(n[1]) : 1;
    if (!b.require(less(0, size), "the split must be positive"))
      return nullptr;
    size = maximum(minimum(size, kMaxElements), 1);
    Index count = divideUp(extent, size);
    if (!count.isConstant() || count.getConstant() > kMaxSequence) {
      Value rest =
          b.sub(b.fromIndex(extent), b.mul(b.iota(count), b.fromIndex(size)));
      return splitIntoRun(b, n[0], *axis, b.min(rest, b.fromIndex(size)),
                          size.is(1) ? 1 : ShapedType::kDynamic, dropsAxis);
    }
    parts.assign(count.getConstant(), size);
    if (!count.is(0))
      parts.back() = extent - size * (count - 1);
  }
  std::optional<State> tensors = b.split(n[0], *axis, parts);
  if (!tensors)
    return nullptr;
  if (dropsAxis)
    for (Value &tensor : *tensors)
      tensor = b.removeAxes(tensor, *axis);
  return Sequence{getElementTypeOrSelf(n[0]), *tensors}.pack(b);
}

/// One pass finds the result's extents, and another fills it.
static Value concatRuns(TensorBuilder &b, const Sequence &sequence,
                        RankedTensorType type, int64_t axis,
                        function_ref<Value(Value)> prepare) {
  auto measure = [&](Value tensor, ValueRange before) {
    Indices extents = b.extents(prepare(tensor));
    for (auto [index, extent] : llvm::enumerate(extents)) {
      Index other = b.adopt(before[index]);
      extent = int64_t(index) == axis ? extent + other : maximum(extent, other);
    }
    return b.materialize(extents);
  };
  Indices whole;
  for (auto [index, found] : llvm::enumerate(forEachTensor(
           b, sequence, b.materialize(Indices(type.getRank(), 0)), measure)))
    whole.push_back(int64_t(index) == axis || type.isDynamicDim(index)
                        ? b.adopt(found, /*isNonNegative=*/true)
                        : type.getDimSize(index));

  auto write = [&](Value tensor, ValueRange before) {
    Value part = prepare(tensor);
    for (auto [index, extent] : llvm::enumerate(b.extents(part)))
      if (int64_t(index) != axis)
        b.require(equal(extent, whole[index]),
                  "the tensors to join differ along axis " + Twine(index));
    Index start = b.adopt(before[1]);
    return State{insertAlong(b, part, before[0], axis, start),
                 b.materialize(start + b.extent(part, axis))};
  };
  State first = {b.empty(whole, type.getElementType()), b.materialize(0)};
  return b.withExtents(forEachTensor(b, sequence, first, write)[0], whole);
}

static Value convertConcatFromSequence(TensorBuilder &b, Node &n) {
  Sequence sequence = Sequence::of(n[0]);
  RankedTensorType type = getCommonType(b, sequence);
  bool stacks = n.integer("new_axis", 0);
  std::optional<int64_t> axis =
      type ? n.axis("axis", std::nullopt, type.getRank() + stacks)
           : std::nullopt;
  if (!axis)
    return nullptr;
  auto prepare = [&](Value tensor) {
    return stacks ? b.insertAxis(tensor, *axis) : tensor;
  };
  if (sequence.isFixed())
    return b.concat(llvm::map_to_vector(sequence.parts, prepare), *axis);
  if (stacks)
    type = RankedTensorType::Builder(type).insertDim(1, *axis);
  return concatRuns(b, sequence, type, *axis, prepare);
}

ArrayRef<Converter> getSequenceConverters() {
  static const Converter table[] = {
      {"ConcatFromSequence", "s", convertConcatFromSequence},
      {"SequenceAt", "s i", convertAt},
      {"SequenceConstruct", "T*",
       [](TensorBuilder &b, Node &n) { return pack(b, n.getInputs()); }},
      {"SequenceEmpty", "", convertEmpty},
      {"SequenceInsert", "s t i?", convertInsert,
       "at the end, or at a constant position of a sequence of fixed length"},
      {"SequenceLength", "s", convertLength},
      {"SplitToSequence", "t1 i?", convertSplitToSequence},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
