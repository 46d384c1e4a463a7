//===- ScalarLoops.cpp - Loops over single elements -----------------------===//

#include "ScalarLoops.h"

#include "Dialect/QFuse/IR/Independent.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::qfuse::onnx_import {

State repeat(TensorBuilder &b, Index count, ValueRange first,
             function_ref<State(Index, ValueRange)> body) {
  State bounds = b.materialize({0, count, 1});
  auto loop = scf::ForOp::create(b, bounds[0], bounds[1], bounds[2], first);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(loop.getBody());
  State next = body(b.adopt(loop.getInductionVar(), /*isNonNegative=*/true),
                    loop.getRegionIterArgs());
  scf::YieldOp::create(b, next);
  return loop.getResults();
}

State repeatIndependently(TensorBuilder &b, Index count, ValueRange first,
                          function_ref<State(Index, ValueRange)> body) {
  State last = repeat(b, count, first, body);
  last.front().getDefiningOp()->setAttr(kIndependentAttr, b.getUnitAttr());
  for (auto [result, initial] : llvm::zip(last, first))
    b.withExtents(result, b.extents(initial));
  return last;
}

State repeatWhile(TensorBuilder &b, ValueRange first,
                  function_ref<Index(State &)> test,
                  function_ref<State(ValueRange)> step) {
  auto enter = [&](Region &region, TypeRange types) {
    SmallVector<Location> locations(types.size(), b.getLoc());
    return State(b.createBlock(&region, {}, types, locations)->getArguments());
  };
  OpBuilder::InsertionGuard guard(b);
  // The op's types follow from the test, so that is built in a draft.
  auto draft = scf::WhileOp::create(b, TypeRange(), first);
  State state = enter(draft.getBefore(), first.getTypes());
  Value goesOn = b.toBoolean(test(state));
  scf::ConditionOp::create(b, goesOn, state);

  b.setInsertionPointAfter(draft);
  auto loop = scf::WhileOp::create(b, ValueRange(state).getTypes(), first);
  loop.getBefore().takeBody(draft.getBefore());
  draft.erase();
  State next = step(enter(loop.getAfter(), loop.getResultTypes()));
  scf::YieldOp::create(b, next);
  return loop.getResults();
}

State when(TensorBuilder &b, Index condition, ValueRange otherwise,
           function_ref<State()> body) {
  auto op = scf::IfOp::create(b, otherwise.getTypes(), b.toBoolean(condition),
                              /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(op.elseBlock());
  scf::YieldOp::create(b, otherwise);
  b.setInsertionPointToEnd(op.thenBlock());
  State results = body();
  scf::YieldOp::create(b, results);
  return op.getResults();
}

Value findTrue(TensorBuilder &b, Value flags) {
  Value ones = b.cast(flags, b.getI64Type());
  Index length = b.extent(ones, 0);
  Value none = b.empty(length, b.getI64Type());
  State last =
      repeat(b, length, {none, b.materialize(0)}, [&](Index at, ValueRange s) {
        // Each position is written, and kept only if the count moves on.
        Index count = b.adopt(s[1]);
        Value found = store(b, toI64(b, at), s[0], count);
        return State{found,
                     b.materialize(count + toIndex(b, load(b, ones, at)))};
      });
  return b.slice(last[0], 0, 0, b.adopt(last[1], /*isNonNegative=*/true));
}

Index fromBoolean(TensorBuilder &b, Value boolean) {
  return b.adopt(b.make<arith::IndexCastUIOp>(b.getIndexType(), boolean),
                 /*isNonNegative=*/true);
}

void requireAll(TensorBuilder &b, Value flags, const Twine &message) {
  Value all = b.reduce(ReduceKind::Min, flags, axisRange(0, getRank(flags)));
  b.require(b.element(all), message);
}

/// `outer` is the position along the axes that enclosing loops run over.
static Value nestLoops(TensorBuilder &b, Value tensor, ArrayRef<Index> counts,
                       function_ref<Value(Value, ArrayRef<Index>)> body,
                       const Indices &outer) {
  if (counts.empty())
    return body(tensor, outer);
  auto step = [&](Index index, ValueRange state) {
    Indices position = outer;
    position.push_back(index);
    return State{nestLoops(b, state[0], counts.drop_front(), body, position)};
  };
  return repeat(b, counts.front(), tensor, step).front();
}

Value updateEach(TensorBuilder &b, Value tensor, ArrayRef<Index> counts,
                 function_ref<Value(Value, ArrayRef<Index>)> body) {
  Value result = nestLoops(b, tensor, counts, body, {});
  return b.withExtents(result, b.extents(tensor));
}

State buildGeneric(TensorBuilder &b, Value input, ValueRange outputs,
                   ArrayRef<AffineMap> maps,
                   function_ref<State(ValueRange)> body) {
  SmallVector<utils::IteratorType> loops;
  for (unsigned loop : llvm::seq(maps[1].getNumDims()))
    loops.push_back(maps[1].getResultPosition(b.getAffineDimExpr(loop))
                        ? utils::IteratorType::parallel
                        : utils::IteratorType::reduction);
  auto op = linalg::GenericOp::create(b, outputs.getTypes(), input, outputs,
                                      maps, loops);
  OpBuilder::InsertionGuard guard(b);
  Block *block = b.createBlock(&op.getRegion());
  for (Value operand : op->getOperands())
    block->addArgument(getElementTypeOrSelf(operand), b.getLoc());
  State yielded = body(block->getArguments());
  linalg::YieldOp::create(b, yielded);
  for (auto [result, output] : llvm::zip(op.getResults(), outputs)) {
    b.setInsertionPoint(op);
    b.withExtents(result, b.extents(output));
  }
  return op.getResults();
}

Value fill(TensorBuilder &b, ArrayRef<Index> extents, Type type,
           double number) {
  Value element = load(b, b.scalar(type, number), {});
  Value blank = b.empty(extents, type);
  return linalg::FillOp::create(b, element, blank).getResult(0);
}

Value load(TensorBuilder &b, Value tensor, ArrayRef<Index> position) {
  return tensor::ExtractOp::create(b, tensor, b.materialize(position));
}

Value store(TensorBuilder &b, Value element, Value tensor,
            ArrayRef<Index> position) {
  return tensor::InsertOp::create(b, element, tensor, b.materialize(position));
}

Index toIndex(TensorBuilder &b, Value integer) {
  return b.adopt(b.make<arith::IndexCastOp>(b.getIndexType(), integer));
}

Value toI64(TensorBuilder &b, Index index) {
  return arith::IndexCastOp::create(b, b.getI64Type(), b.materialize(index));
}

Value toArith(TensorBuilder &b, Value tensor, std::optional<ReduceKind> kind) {
  Type type = getElementTypeOrSelf(tensor);
  if (!isa<FloatType>(type))
    return b.asSignless(tensor);
  return b.widen(tensor, kind == ReduceKind::Sum ? Type(b.getF64Type())
                                                 : Type(b.getF32Type()));
}

template <typename OnFloats, typename OnSigned, typename OnUnsigned = OnSigned>
static Value combineWith(TensorBuilder &b, Type type, Value lhs, Value rhs) {
  if (isa<FloatType>(type))
    return OnFloats::create(b, lhs, rhs);
  if (type.isUnsignedInteger() || type.isInteger(1))
    return OnUnsigned::create(b, lhs, rhs);
  return OnSigned::create(b, lhs, rhs);
}

Value combine(TensorBuilder &b, ReduceKind kind, Type type, Value lhs,
              Value rhs) {
  using namespace arith;
  if (kind == ReduceKind::Product)
    return combineWith<MulFOp, MulIOp>(b, type, lhs, rhs);
  if (kind == ReduceKind::Min)
    return combineWith<MinimumFOp, MinSIOp, MinUIOp>(b, type, lhs, rhs);
  if (kind == ReduceKind::Max || type.isInteger(1))
    return combineWith<MaximumFOp, MaxSIOp, MaxUIOp>(b, type, lhs, rhs);
  return combineWith<AddFOp, AddIOp>(b, type, lhs, rhs);
}

} // namespace mlir::qfuse::onnx_import
