//===- Iteration.cpp - Loops over whole tensors ---------------------------===//
//
// Drafts of the body show which extents stay the same. If all do, and the loop
// runs to its limit, it is one `scf.for` that fills stacks of their final size.
//
// Any other loop is an `scf.while` over rounds, each an `scf.for` that is twice
// as long as the one before, and whose iterations do nothing once the loop has
// ended. The stacks grow once in a round. Neither op would do alone: upstream
// bufferizes an `scf.while` by copying a growing tensor in every iteration, and
// gives the tensors of an `scf.for` the static extents that they start with.
//
//===----------------------------------------------------------------------===//

#include "Iteration.h"
#include "Draft.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::qfuse::onnx_import {
namespace {

using Values = SmallVector<Value>;

/// What is known about a tensor before the loop, and holds in all iterations.
struct Invariant {
  Type elementType;

  /// Null for an extent that is known only within the loop.
  SmallVector<OpFoldResult> extents;

  bool isComplete() const {
    return !llvm::is_contained(extents, OpFoldResult());
  }
  RankedTensorType getType() const {
    auto toStatic = [](OpFoldResult extent) {
      return extent ? getConstantIntValue(extent).value_or(ShapedType::kDynamic)
                    : ShapedType::kDynamic;
    };
    return RankedTensorType::get(llvm::map_to_vector(extents, toStatic),
                                 elementType);
  }
};

class LoopBuilder {
public:
  LoopBuilder(TensorBuilder &b, Index limit, LoopBody body)
      : b(b), limit(limit), body(body) {}

  std::optional<Values> build(ArrayRef<Value> first);

private:
  bool tryInvariants();
  Value stateExtents(Value tensor, const Invariant &invariant);
  Step buildBody(Index number, ValueRange state);
  Value grow(Value stack, Value element, Index number, Index capacity);
  Values advance(const Step &step, ValueRange state, Index number,
                 std::optional<Index> capacity);
  Values buildFor(Index begin, Index end, ValueRange first,
                  function_ref<Values(Index, ValueRange)> next);
  Values buildRound(ValueRange first);
  Values buildRounds(Values first);

  TensorBuilder &b;
  Index limit;
  LoopBody body;

  /// The loop's state is the carried tensors, followed by the stacks.
  SmallVector<Invariant> carried, stacks;
  bool runsToLimit = true;
};

} // namespace

/// Later passes do not trace extents through a loop, so a reshape tells them.
Value LoopBuilder::stateExtents(Value tensor, const Invariant &invariant) {
  if (tensor.getType() == invariant.getType() &&
      llvm::none_of(invariant.extents, [](OpFoldResult extent) {
        return isa_and_present<Value>(extent);
      }))
    return tensor;
  Indices extents;
  for (auto [axis, extent] : llvm::enumerate(invariant.extents))
    extents.push_back(extent ? b.adopt(extent, /*isNonNegative=*/true)
                             : b.extent(tensor, axis));
  return ReshapeOp::create(b, tensor, b.sizes(extents));
}

Step LoopBuilder::buildBody(Index number, ValueRange state) {
  Values tensors;
  for (auto [tensor, invariant] : llvm::zip(state, carried))
    tensors.push_back(stateExtents(tensor, invariant));
  Step step = body(number, tensors);
  for (auto [index, tensor] : llvm::enumerate(step.carried))
    b.require(getRank(tensor) == getRank(tensors[index]) &&
                  getElementTypeOrSelf(tensor) == carried[index].elementType,
              "carried value " + Twine(index) + " changes its rank or type");
  return step;
}

/// Drafts the body, and gives up the extents that it may change. Returns true
/// if there were none, or on failure.
bool LoopBuilder::tryInvariants() {
  std::optional<Draft> draft(std::in_place, b);
  Block *block = b.getBlock();
  Index number = b.adopt(block->addArgument(b.getIndexType(), b.getLoc()),
                         /*isNonNegative=*/true);
  for (const Invariant &invariant : carried)
    block->addArgument(invariant.getType(), b.getLoc());
  Step step = buildBody(number, block->getArguments().drop_front());
  if (b.hasFailed()) {
    // The message names its own subject.
    std::string failure = b.getFailure().str();
    draft.reset();
    llvm::SaveAndRestore subject(b.subject, std::string());
    b.fail(failure);
    return true;
  }

  bool holds = true;
  for (auto [tensor, invariant] : llvm::zip(step.carried, carried))
    for (auto [after, before] : llvm::zip(b.extents(tensor), invariant.extents))
      if (before && b.adopt(before).getExtent() != after.getExtent()) {
        before = nullptr;
        holds = false;
      }
  runsToLimit = step.continues.is(1);
  stacks.clear();
  for (const Step::Output &output : step.outputs) {
    stacks.push_back({getElementTypeOrSelf(output.tensor), {OpFoldResult()}});
    for (Index extent : b.extents(output.tensor))
      stacks.back().extents.push_back(
          draft->holds(extent) ? OpFoldResult() : b.toMixed(extent).front());
  }
  return holds;
}

Value insertAlong(TensorBuilder &b, Value part, Value whole, int64_t axis,
                  Index start) {
  if (getTensorType(part).hasStaticShape() &&
      !getTensorType(part).getNumElements())
    return whole;
  Indices starts(getRank(part), 0), steps(getRank(part), 1);
  starts[axis] = start;
  return tensor::InsertSliceOp::create(b, part, whole, b.toMixed(starts),
                                       b.toMixed(b.extents(part)),
                                       b.toMixed(steps));
}

/// Makes room for `element`. The first one gives the stack its extents.
Value LoopBuilder::grow(Value stack, Value element, Index number,
                        Index capacity) {
  Indices held = b.extents(stack), extents = b.extents(element);
  for (auto [before, now] : llvm::zip(llvm::drop_begin(held), extents))
    b.require(maximum(equal(number, 0), equal(before, now)),
              "the shape of a scan output changes between iterations");
  auto ifFull = scf::IfOp::create(b, TypeRange(stack.getType()),
                                  b.toBoolean(equal(number, held[0])),
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(ifFull.thenBlock());
  extents.insert(extents.begin(), number);
  Value old = b.reshape(stack, extents);
  extents[0] = capacity;
  Value larger =
      insertAlong(b, old, b.empty(extents, getElementTypeOrSelf(old)), 0, 0);
  scf::YieldOp::create(b,
                       createTypeCast(b, b.getLoc(), larger, stack.getType()));
  b.setInsertionPointToEnd(ifFull.elseBlock());
  scf::YieldOp::create(b, stack);
  return ifFull.getResult(0);
}

/// The state after `step`. With a `capacity`, full stacks grow to that.
Values LoopBuilder::advance(const Step &step, ValueRange state, Index number,
                            std::optional<Index> capacity) {
  if (b.hasFailed())
    return state;
  Values next;
  for (auto [tensor, before] : llvm::zip(step.carried, state))
    next.push_back(createTypeCast(b, b.getLoc(), tensor, before.getType()));
  for (auto [output, before] :
       llvm::zip(step.outputs, state.drop_front(carried.size()))) {
    Value stack =
        capacity ? grow(before, output.tensor, number, *capacity) : before;
    next.push_back(insertAlong(b, b.insertAxis(output.tensor, 0), stack, 0,
                               output.position));
  }
  return next;
}

Values LoopBuilder::buildFor(Index begin, Index end, ValueRange first,
                             function_ref<Values(Index, ValueRange)> next) {
  Values bounds = b.materialize({begin, end, 1});
  auto loop =
      scf::ForOp::create(b, bounds[0], bounds[1], bounds[2], first,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(loop.getBody());
  Index number = b.adopt(loop.getInductionVar(), /*isNonNegative=*/true);
  scf::YieldOp::create(b, next(number, loop.getRegionIterArgs()));
  return loop.getResults();
}

/// Here the state begins with the count of iterations so far, and with whether
/// the loop goes on.
Values LoopBuilder::buildRound(ValueRange first) {
  constexpr int64_t kFirstRound = 16;
  Index begin = b.adopt(first[0], /*isNonNegative=*/true);
  Index end = runsToLimit ? limit : minimum(limit, 2 * begin + kFirstRound);
  return buildFor(begin, end, first, [&](Index number, ValueRange state) {
    auto ifRunning =
        scf::IfOp::create(b, TypeRange(state), state[1], /*addThenBlock=*/true,
                          /*addElseBlock=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(ifRunning.thenBlock());
    Step step = buildBody(number, state.drop_front(2));
    Values next = {b.materialize(number + 1), b.toBoolean(step.continues)};
    next.append(advance(step, state.drop_front(2), number, end));
    scf::YieldOp::create(b, next);
    b.setInsertionPointToEnd(ifRunning.elseBlock());
    scf::YieldOp::create(b, state);
    return Values(ifRunning.getResults());
  });
}

/// Returns the last state, with each stack cut to the count of iterations.
Values LoopBuilder::buildRounds(Values first) {
  first.insert(first.begin(), {b.materialize(0), b.toBoolean(1)});
  auto loop = scf::WhileOp::create(b, TypeRange(ValueRange(first)), first,
                                   nullptr, nullptr);
  b.setInsertionPointToEnd(loop.getBeforeBody());
  ValueRange state = loop.getBeforeArguments();
  Value isBelow = b.toBoolean(less(b.adopt(state[0]), limit));
  scf::ConditionOp::create(b, b.make<arith::AndIOp>(isBelow, state[1]), state);
  b.setInsertionPointToEnd(loop.getAfterBody());
  scf::YieldOp::create(b, buildRound(loop.getAfterArguments()));
  b.setInsertionPointAfter(loop);

  Values last = loop.getResults().drop_front(2);
  if (!runsToLimit)
    for (Value &stack : MutableArrayRef(last).take_back(stacks.size()))
      stack = b.slice(stack, 0, 0,
                      b.adopt(loop.getResult(0), /*isNonNegative=*/true));
  return last;
}

std::optional<Values> LoopBuilder::build(ArrayRef<Value> first) {
  for (Value tensor : first)
    carried.push_back(
        {getElementTypeOrSelf(tensor), b.toMixed(b.extents(tensor))});
  while (!b.hasFailed() && !tryInvariants())
    continue;
  if (b.hasFailed())
    return std::nullopt;
  bool isRegular = runsToLimit &&
                   llvm::all_of(carried, std::mem_fn(&Invariant::isComplete)) &&
                   llvm::all_of(stacks, [](const Invariant &stack) {
                     return llvm::count(stack.extents, OpFoldResult()) == 1;
                   });

  Values state;
  for (auto [tensor, invariant] : llvm::zip(first, carried))
    state.push_back(createTypeCast(b, b.getLoc(), tensor, invariant.getType()));
  for (Invariant &stack : stacks) {
    if (isRegular)
      stack.extents[0] = b.toMixed(limit).front();
    Indices extents;
    for (OpFoldResult extent : stack.extents)
      extents.push_back(extent ? b.adopt(extent, /*isNonNegative=*/true) : 0);
    Value blank = b.empty(extents, stack.elementType);
    if (b.hasFailed())
      return std::nullopt;
    state.push_back(createTypeCast(b, b.getLoc(), blank, stack.getType()));
    if (runsToLimit)
      stack.extents[0] = b.toMixed(limit).front();
  }

  auto next = [&](Index number, ValueRange before) {
    return advance(buildBody(number, before), before, number, std::nullopt);
  };
  state = isRegular ? buildFor(0, limit, state, next) : buildRounds(state);
  for (auto [tensor, invariant] :
       llvm::zip(state, llvm::concat<Invariant>(carried, stacks)))
    tensor = stateExtents(tensor, invariant);
  return b.hasFailed() ? std::nullopt : std::optional(state);
}

std::optional<SmallVector<Value>>
iterate(TensorBuilder &b, Index limit, ArrayRef<Value> first, LoopBody body) {
  return LoopBuilder(b, limit, body).build(first);
}

} // namespace mlir::qfuse::onnx_import
