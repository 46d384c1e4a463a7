//===- ControlFlow.cpp - Ops with subgraphs -------------------------------===//

#include "Frontend/ONNX/Scope.h"
#include "Frontend/ONNX/Utils/Axes.h"
#include "Frontend/ONNX/Utils/Draft.h"
#include "Frontend/ONNX/Utils/Sequences.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qfuse::onnx_import {

//===----------------------------------------------------------------------===//
// If
//===----------------------------------------------------------------------===//

static const StringRef kBranches[] = {"then_branch", "else_branch"};

static std::optional<SmallVector<Value>> importBranch(TensorBuilder &b, Node &n,
                                                      StringRef name) {
  std::optional<SmallVector<Value>> results = n.importGraph(name);
  if (results && results->size() == n.results.size())
    return results;
  b.fail("each branch must have the node's number of outputs");
  return std::nullopt;
}

/// Imports one branch in the node's place. It is an error, for `reason`, if
/// `condition` picks the other.
static Value takeBranch(TensorBuilder &b, Node &n, Index condition, int branch,
                        const Twine &reason) {
  b.require(branch ? 1 - condition : condition,
            "the " + kBranches[1 - branch] + " cannot run: " + reason);
  n.ignore(kBranches);
  if (auto results = importBranch(b, n, kBranches[branch]))
    n.results = *results;
  return n.results[0];
}

static Value takeBranchByRank(TensorBuilder &b, Node &n, Index condition) {
  std::string cases[] = {"takes the else_branch", "takes the then_branch"};
  n.ignore(kBranches);
  return n.buildVariant(condition, cases, [&](size_t isTrue) {
    return importBranch(b, n, kBranches[1 - isTrue])
        .value_or(SmallVector<Value>());
  });
}

static Value convertIf(TensorBuilder &b, Node &n) {
  Index condition = b.element(n[0]);
  if (condition.isConstant())
    return takeBranch(b, n, condition, condition.is(0), "");
  if (!n.graph(kBranches[0]) || !n.graph(kBranches[1]) || b.hasFailed())
    return nullptr;

  // The op's types follow from its branches, so those are built in a draft.
  Value flag = b.toBoolean(condition);
  TensorBuilder::Checkpoint start(b);
  auto draft = scf::IfOp::create(b, TypeRange(), flag, /*addThenBlock=*/true,
                                 /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(b);
  auto discardDraft = [&] {
    draft.erase();
    start.restore();
  };
  SmallVector<Value> results[2];
  for (int branch : {0, 1}) {
    b.setInsertionPointToEnd(&draft->getRegion(branch).front());
    auto imported = importBranch(b, n, kBranches[branch]);
    if (!imported) {
      // Exporters write branches that are invalid for the ranks at hand.
      std::string failure = b.getFailure().str();
      discardDraft();
      return takeBranch(b, n, condition, 1 - branch, failure);
    }
    results[branch] = *imported;
  }
  if (!llvm::all_of(llvm::concat<Value>(results[0], results[1]), isTensor)) {
    discardDraft();
    return b.fail("only tensors are supported as outputs of its branches");
  }
  SmallVector<Type> types;
  for (auto [lhs, rhs] : llvm::zip(results[0], results[1]))
    types.push_back(joinTypes(getTensorType(lhs), getTensorType(rhs)));
  if (llvm::is_contained(types, Type())) {
    discardDraft();
    return takeBranchByRank(b, n, condition);
  }

  b.setInsertionPointAfter(draft);
  auto op = scf::IfOp::create(b, types, flag, /*addThenBlock=*/false,
                              /*addElseBlock=*/false);
  for (int branch : {0, 1}) {
    op->getRegion(branch).takeBody(draft->getRegion(branch));
    b.setInsertionPointToEnd(&op->getRegion(branch).front());
    for (auto [result, type] : llvm::zip(results[branch], types))
      result = createTypeCast(b, b.getLoc(), result, type);
    scf::YieldOp::create(b, results[branch]);
  }
  draft.erase();
  n.results = op.getResults();
  return n.results[0];
}

//===----------------------------------------------------------------------===//
// Loop and Scan
//===----------------------------------------------------------------------===//

/// The inputs from `first` on, of which none may be left out.
static ArrayRef<Value> getInputsFrom(TensorBuilder &b, Node &n, size_t first) {
  ArrayRef<Value> inputs = n.getInputs();
  inputs = inputs.drop_front(std::min(first, inputs.size()));
  b.require(!llvm::is_contained(inputs, Value()), "an input is missing");
  return inputs;
}

/// Splits the results of a body, of which the first `numCarried` are carried.
static Step toStep(TensorBuilder &b, ArrayRef<Value> results, size_t numCarried,
                   Index number) {
  Step step;
  if (!b.require(llvm::all_of(results, isTensor),
                 "its body gives a sequence in place of a tensor"))
    return step;
  step.carried.assign(results.take_front(numCarried));
  for (Value tensor : results.drop_front(numCarried))
    step.outputs.push_back({tensor, number});
  return step;
}

static Value setResults(Node &n, ArrayRef<Value> results) {
  for (auto [index, result] : llvm::enumerate(results))
    n.set(index, result);
  return n.results[0];
}

namespace {
/// Passes the values of a Loop through `iterate`, which knows only tensors. A
/// sequence becomes the state of a `RunWriter`, and an output for its rows.
class CarriedValues {
public:
  CarriedValues(TensorBuilder &b, ArrayRef<Value> first)
      : b(b), first(first), appended(first.size()) {}

  State start() const;

  /// The body's arguments.
  State enter(ArrayRef<Value> state) const;

  /// `results` are the body's, without its condition.
  Step leave(ArrayRef<Value> state, ArrayRef<Value> arguments,
             ArrayRef<Value> results, Index number);

  /// The node's outputs.
  State finish(ArrayRef<Value> last) const;

private:
  TensorBuilder &b;
  ArrayRef<Value> first;

  /// The type of what the body appends to each value, if it does.
  SmallVector<RankedTensorType> appended;
};
} // namespace

State CarriedValues::start() const {
  State state;
  for (Value value : first)
    state.append(isTensor(value)
                     ? State{value}
                     : RunWriter::start(b, Sequence::of(value).elementType));
  return state;
}

State CarriedValues::enter(ArrayRef<Value> state) const {
  State arguments;
  for (Value value : first) {
    arguments.push_back(
        isTensor(value)
            ? state[0]
            : Sequence{Sequence::of(value).elementType, {makeEarlierPart(b)}}
                  .pack(b));
    state = state.drop_front(isTensor(value) ? 1 : 2);
  }
  return arguments;
}

Step CarriedValues::leave(ArrayRef<Value> state, ArrayRef<Value> arguments,
                          ArrayRef<Value> results, Index number) {
  State carried, outputs;
  for (auto [before, after, type] : llvm::zip(arguments, results, appended)) {
    if (isTensor(before)) {
      carried.push_back(after);
      continue;
    }
    State parts = isTensor(after) ? State() : Sequence::of(after).parts;
    if (!b.require(!parts.empty() &&
                       parts[0] == Sequence::of(before).parts[0] &&
                       llvm::all_of(llvm::drop_begin(parts), isTensor),
                   "a loop may only append to a sequence that it carries, and "
                   "as many tensors in each iteration"))
      return {};
    RunWriter writer(b, state.slice(carried.size(), 2));
    if (parts.size() > 1)
      outputs.push_back(writer.append(ArrayRef(parts).drop_front()));
    type = writer.type;
    carried.append(writer.getState());
  }
  carried.append(outputs);
  llvm::append_range(carried, results.drop_front(first.size()));
  return b.hasFailed() ? Step() : toStep(b, carried, state.size(), number);
}

State CarriedValues::finish(ArrayRef<Value> last) const {
  ArrayRef<Value> outputs = last.drop_front(
      first.size() + llvm::count_if(first, std::not_fn(isTensor)));
  State results;
  for (auto [value, type] : llvm::zip(first, appended)) {
    Value result = last.consume_front();
    if (!isTensor(value)) {
      last.consume_front();
      Sequence sequence = Sequence::of(value);
      if (type) {
        Value table = b.flattenAt(outputs.consume_front(), 2);
        sequence.parts.push_back(
            Run{result, table, /*axis=*/0, /*isFlat=*/true, type}.pack(b));
      }
      result = sequence.pack(b);
    }
    results.push_back(result);
  }
  llvm::append_range(results, outputs);
  return results;
}

static Value convertLoop(TensorBuilder &b, Node &n) {
  const onnx::GraphProto *graph = n.graph("body");
  ArrayRef<Value> first = getInputsFrom(b, n, 2);
  if (!graph || b.hasFailed())
    return nullptr;
  if (graph->input_size() < 2 ||
      size_t(graph->output_size()) <= std::max(first.size(), n.results.size()))
    return b.fail("its body has too few inputs or outputs");
  Index limit = n[0] ? maximum(b.element(n[0]), 0) : INT64_MAX;
  if (n[1])
    limit = choose(b.element(n[1]), limit, 0);

  // Some exporters declare the number and the condition to be vectors.
  auto toArgument = [&](int input, Index value, Type type) {
    auto shape = getShape(graph->input(input).type());
    SmallVector<int64_t> ones(shape && !shape->empty(), 1);
    return b.fromElements(value, RankedTensorType::get(ones, type));
  };
  CarriedValues values(b, first);
  auto body = [&](Index number, ArrayRef<Value> state) {
    State carried = values.enter(state);
    SmallVector<Value> arguments = {toArgument(0, number, b.getI64Type()),
                                    toArgument(1, 1, b.getI1Type())};
    llvm::append_range(arguments, carried);
    auto results = n.importGraph("body", arguments);
    if (!results ||
        !b.require(getElementTypeOrSelf(results->front()).isInteger(1),
                   "the first output of its body must be a boolean"))
      return Step();
    Step step =
        values.leave(state, carried, ArrayRef(*results).drop_front(), number);
    step.continues = b.element(results->front());
    return step;
  };
  auto results = iterate(b, limit, values.start(), body);
  return results ? setResults(n, values.finish(*results)) : nullptr;
}

/// An attribute with a number for each of `count` tensors, which default to 0.
static SmallVector<int64_t> readEach(TensorBuilder &b, Node &n, StringRef name,
                                     size_t count) {
  SmallVector<int64_t> zeros(count, 0), values = n.integers(name, zeros);
  return b.require(values.size() == count,
                   name + " must hold " + Twine(count) + " numbers")
             ? values
             : zeros;
}

static SmallVector<int64_t> readDirections(TensorBuilder &b, Node &n,
                                           StringRef name, size_t count) {
  SmallVector<int64_t> values = readEach(b, n, name, count);
  for (int64_t value : values)
    b.require(value == 0 || value == 1, name + " must hold 0 or 1");
  return values;
}

/// The extent that all of `tensors` must have along `axis`.
static Index getCommonExtent(TensorBuilder &b, ArrayRef<Value> tensors,
                             int64_t axis) {
  Index extent = b.extent(tensors.front(), axis);
  for (Value tensor : tensors)
    b.require(equal(b.extent(tensor, axis), extent),
              "its inputs differ in length");
  return extent;
}

/// Scans the first `length` positions along the first axis of `sequences`. Each
/// sequence and each output has a direction, which is 1 for backward.
static std::optional<SmallVector<Value>>
buildScan(TensorBuilder &b, Node &n, Index length, ArrayRef<Value> first,
          ArrayRef<Value> sequences, ArrayRef<int64_t> inputDirections,
          ArrayRef<int64_t> outputDirections) {
  return iterate(b, length, first, [&](Index number, ArrayRef<Value> carried) {
    auto getPosition = [&](int64_t isBackward) {
      return isBackward ? length - 1 - number : number;
    };
    SmallVector<Value> arguments(carried);
    for (auto [sequence, direction] : llvm::zip(sequences, inputDirections))
      arguments.push_back(unstack(b, sequence, getPosition(direction)));
    auto results = n.importGraph("body", arguments);
    if (!results)
      return Step();
    Step step = toStep(b, *results, first.size(), number);
    for (auto [output, direction] : llvm::zip(step.outputs, outputDirections))
      output.position = getPosition(direction);
    return step;
  });
}

/// Opset 8 scans each item of a batch, for a length of its own.
static Value convertBatchedScan(TensorBuilder &b, Node &n,
                                ArrayRef<Value> inputs, size_t numStates) {
  for (auto [index, input] : llvm::enumerate(inputs))
    if (getRank(input) < (index < numStates ? 1 : 2))
      return b.fail("an input lacks the axis of the batch or of the sequence");
  if (n[0] && (getRank(n[0]) != 1 || !getElementTypeOrSelf(n[0]).isInteger(64)))
    return b.fail("sequence_lens must be a vector of i64");
  SmallVector<int64_t> directions =
      readDirections(b, n, "directions", inputs.size() - numStates);
  Index batch = getCommonExtent(b, n[0] ? n.getInputs() : inputs, 0);
  Index longest = getCommonExtent(b, inputs.drop_front(numStates), 1);

  auto results = iterate(b, batch, {}, [&](Index item, ArrayRef<Value>) {
    Index length = longest;
    if (n[0]) {
      Index given = b.element(unstack(b, n[0], item));
      b.require(minimum(atMost(0, given), atMost(given, longest)),
                "a length in sequence_lens is out of range");
      length = maximum(given, 0);
    }
    SmallVector<Value> parts = llvm::map_to_vector(
        inputs, [&](Value input) { return unstack(b, input, item); });
    auto scanned =
        buildScan(b, n, length, ArrayRef(parts).take_front(numStates),
                  ArrayRef(parts).drop_front(numStates), directions, {});
    if (!scanned)
      return Step();
    for (Value &stack : llvm::drop_begin(*scanned, numStates)) {
      Indices low(getRank(stack), 0), high = low;
      high[0] = longest - length;
      stack = b.pad(stack, low, high, b.scalarLike(stack, 0));
    }
    return toStep(b, *scanned, 0, item);
  });
  return results ? setResults(n, *results) : nullptr;
}

static Value moveAxisChecked(TensorBuilder &b, Value tensor, int64_t from,
                             int64_t to) {
  auto source = checkAxes(b, Index(from), getRank(tensor));
  auto target = checkAxes(b, Index(to), getRank(tensor));
  if (!source || !target)
    return nullptr;
  return b.moveAxis(tensor, source->front().getConstant(),
                    target->front().getConstant());
}

static Value convertScan(TensorBuilder &b, Node &n) {
  const onnx::GraphProto *graph = n.graph("body");
  ArrayRef<Value> inputs = getInputsFrom(b, n, n.opset < 9);
  size_t numSequences = n.count("num_scan_inputs");
  if (!graph || b.hasFailed())
    return nullptr;
  if (numSequences > inputs.size())
    return b.fail("num_scan_inputs is more than it has inputs");
  size_t numStates = inputs.size() - numSequences;
  if (size_t(graph->output_size()) < std::max(numStates, n.results.size()))
    return b.fail("its body has too few outputs");
  if (n.opset < 9)
    return convertBatchedScan(b, n, inputs, numStates);

  size_t numOutputs = graph->output_size() - numStates;
  SmallVector<Value> sequences;
  for (auto [input, axis] :
       llvm::zip(inputs.drop_front(numStates),
                 readEach(b, n, "scan_input_axes", numSequences)))
    if (!sequences.emplace_back(moveAxisChecked(b, input, axis, 0)))
      return nullptr;
  auto results = buildScan(
      b, n, getCommonExtent(b, sequences, 0), inputs.take_front(numStates),
      sequences, readDirections(b, n, "scan_input_directions", numSequences),
      readDirections(b, n, "scan_output_directions", numOutputs));
  if (!results)
    return nullptr;
  for (auto [stack, axis] :
       llvm::zip(llvm::drop_begin(*results, numStates),
                 readEach(b, n, "scan_output_axes", numOutputs)))
    stack = moveAxisChecked(b, stack, 0, axis);
  return setResults(n, *results);
}

ArrayRef<Converter> getControlFlowConverters() {
  static const Converter table[] = {
      {"If", "b", convertIf,
       "branches that differ in rank are [compiled "
       "apart](onnx-import.md#ranks-that-depend-on-the-input)"},
      {"Loop", "i? b? a?*", convertLoop,
       "tensors keep their rank, and [sequences](onnx-import.md#sequences) "
       "only grow"},
      {"Scan", "t?*", convertScan, "tensors keep their rank", 8},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
