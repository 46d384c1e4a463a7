//===- LayerDecompositions.cpp - What the fused layers mean ---------------===//

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

using Sizes = SmallVector<OpFoldResult>;

/// 16-bit floats are computed in f32 and rounded once, as the kernels do.
static Value widen(ImplicitLocOpBuilder &b, Value x) {
  return getElementTypeOrSelf(x).isF64()
             ? x
             : createCast(b, b.getLoc(), x, b.getF32Type());
}

static Value getValue(ImplicitLocOpBuilder &b, OpFoldResult index) {
  return getValueOrCreateConstantIndexOp(b, b.getLoc(), index);
}

Value GroupNormOp::decompose(OpBuilder &builder) {
  ImplicitLocOpBuilder b(getLoc(), builder);
  int64_t axis = getAxis();
  Value x = widen(b, getInput());
  Sizes sizes = tensor::getMixedSizes(b, getLoc(), x);
  if (getGroups()) {
    Sizes split = sizes;
    split.insert(split.begin() + axis, b.getIndexAttr(getGroups()));
    Value channels = getValue(b, sizes[axis]);
    split[axis + 1] =
        b.createOrFold<arith::DivUIOp>(channels, getValue(b, split[axis]));
    x = ReshapeOp::create(b, x, split);
  }
  SmallVector<int64_t> axes =
      llvm::to_vector(llvm::seq<int64_t>(1, getRank(x)));
  llvm::erase(axes, axis);
  x = SubOp::create(b, x, ReduceOp::create(b, ReduceKind::Mean, x, axes));
  Value variance =
      ReduceOp::create(b, ReduceKind::Mean, MulOp::create(b, x, x), axes);
  Value epsilon =
      createScalar(b, getLoc(), getElementTypeOrSelf(x), getEpsilon());
  x = DivOp::create(b, x,
                    SqrtOp::create(b, AddOp::create(b, variance, epsilon)));
  if (getGroups())
    x = ReshapeOp::create(b, x, sizes);

  auto spread = [&](Value parameter) -> Value {
    Sizes own = tensor::getMixedSizes(b, getLoc(), parameter);
    Sizes placed(sizes.size(), b.getIndexAttr(1));
    placed[0] = own[0];
    placed[axis] = own[1];
    return ReshapeOp::create(b, widen(b, parameter), placed);
  };
  if (getScale())
    x = MulOp::create(b, x, spread(getScale()));
  if (getBias())
    x = AddOp::create(b, x, spread(getBias()));
  if (getActivationAttr())
    x = ActivationOp::create(b, x, getActivationAttr());
  return createCast(b, getLoc(), x, getElementTypeOrSelf(getInput()));
}

Value LogSoftmaxOp::decompose(OpBuilder &builder) {
  ImplicitLocOpBuilder b(getLoc(), builder);
  Value x = widen(b, getInput());
  Type type = getElementTypeOrSelf(x);
  auto reduce = [&](ReduceKind kind, Value terms) -> Value {
    return ReduceOp::create(b, kind, terms, ArrayRef<int64_t>{getAxis()});
  };
  Value zero = createScalar(b, getLoc(), type, 0);
  Value one = createScalar(b, getLoc(), type, 1);
  Value shifted = SubOp::create(b, x, reduce(ReduceKind::Max, x));
  // The maximum's own term is 1, beside which the others could vanish.
  Value isLargest = CompareOp::create(b, Predicate::Eq, shifted, zero);
  Value ties =
      reduce(ReduceKind::Sum, createCast(b, getLoc(), isLargest, type));
  Value rest =
      reduce(ReduceKind::Sum,
             SelectOp::create(b, isLargest, zero, ExpOp::create(b, shifted)));
  rest = AddOp::create(b, SubOp::create(b, ties, one), rest);
  Value log = MapOp::create(
      b, rest, type,
      [](OpBuilder &inner, Location loc, ValueRange sum) -> Value {
        return math::Log1pOp::create(inner, loc, sum[0]);
      });
  return createCast(b, getLoc(), SubOp::create(b, shifted, log),
                    getElementTypeOrSelf(getInput()));
}

namespace {

/// Writes a recurrence as one loop for each direction.
class RecurrenceBuilder {
public:
  RecurrenceBuilder(OpBuilder &builder, RecurrentOp op);
  Value build();

private:
  OpFoldResult number(int64_t value) { return b.getIndexAttr(value); }

  /// A reshape checks the count of elements, so slices of it stay inside.
  Value shaped(Value operand, const Sizes &sizes) {
    return operand ? ReshapeOp::create(b, widen(b, operand), sizes) : Value();
  }

  /// The matrix along the last two axes, at `position` on the others.
  Value matrixAt(Value tensor, Sizes position);
  Value write(Value matrix, Value result, OpFoldResult row, int64_t way);
  SmallVector<Value> step(int64_t way, Value time, ValueRange states);
  Value runDirection(int64_t way, Value result);

  ImplicitLocOpBuilder b;
  RecurrentOp op;
  OpFoldResult steps, batch, units;
  Value input, weights, bias, zero;
  SmallVector<Value> firstStates;
};

} // namespace

RecurrenceBuilder::RecurrenceBuilder(OpBuilder &builder, RecurrentOp op)
    : b(op.getLoc(), builder), op(op) {
  steps = tensor::getMixedSize(b, b.getLoc(), op.getInput(), 0);
  batch = tensor::getMixedSize(b, b.getLoc(), op.getInput(), 1);
  units = tensor::getMixedSize(b, b.getLoc(), op.getWeights(), 2);
  OpFoldResult ways = number(op.countDirections());
  OpFoldResult gates = number(op.countGates());
  input = TransposeOp::create(
      b, shaped(op.getInput(), {steps, batch, ways, gates, units}),
      ArrayRef<int64_t>{0, 2, 3, 1, 4});
  weights = TransposeOp::create(
      b, shaped(op.getWeights(), {ways, gates, units, units}),
      ArrayRef<int64_t>{0, 1, 3, 2});
  bias = shaped(op.getBias(), {ways, number(1), units});
  zero = createScalar(b, b.getLoc(), getElementTypeOrSelf(input), 0);
  firstStates = {op.getHidden()};
  if (op.getCell() == CellKind::Lstm)
    firstStates.push_back(op.getMemory());
  Sizes sizes = {ways, batch, units};
  for (Value &state : firstStates)
    state = state ? shaped(state, sizes) : BroadcastOp::create(b, zero, sizes);
}

Value RecurrenceBuilder::matrixAt(Value tensor, Sizes position) {
  Sizes sizes = tensor::getMixedSizes(b, b.getLoc(), tensor);
  std::fill_n(sizes.begin(), position.size(), number(1));
  position.resize(sizes.size(), number(0));
  Value slice = tensor::ExtractSliceOp::create(b, tensor, position, sizes,
                                               Sizes(sizes.size(), number(1)));
  return ReshapeOp::create(b, slice, ArrayRef(sizes).take_back(2));
}

Value RecurrenceBuilder::write(Value matrix, Value result, OpFoldResult row,
                               int64_t way) {
  Value slice =
      ReshapeOp::create(b, matrix, Sizes{number(1), batch, number(1), units});
  return tensor::InsertSliceOp::create(
      b, slice, result, Sizes{row, number(0), number(way), number(0)},
      tensor::getMixedSizes(b, b.getLoc(), slice), Sizes(4, number(1)));
}

SmallVector<Value> RecurrenceBuilder::step(int64_t way, Value time,
                                           ValueRange states) {
  auto add = [&](Value x, Value y) -> Value { return AddOp::create(b, x, y); };
  auto mul = [&](Value x, Value y) -> Value { return MulOp::create(b, x, y); };
  auto apply = [&](size_t function, Value x) -> Value {
    return ActivationOp::create(
        b, x, cast<ActivationAttr>(op.getFunctions()[function]));
  };
  auto product = [&](Value left, int64_t gate) -> Value {
    return MatMulOp::create(b, left,
                            matrixAt(weights, {number(way), number(gate)}));
  };
  auto finish = [&](size_t function, int64_t gate, Value sum) {
    return apply(function,
                 add(sum, matrixAt(input, {time, number(way), number(gate)})));
  };
  Value h = states[0];
  auto gate = [&](int64_t index) {
    return finish(0, index, product(h, index));
  };
  Value first = gate(0);
  if (op.getCell() == CellKind::Rnn)
    return {first};
  Value second = gate(1);
  if (op.getCell() == CellKind::Lstm) {
    Value kept = mul(gate(2), states[1]);
    Value memory = add(kept, mul(first, finish(1, 3, product(h, 3))));
    return {mul(second, apply(2, memory)), memory};
  }
  bool resetsAfter = op.getCell() == CellKind::GruResetAfter;
  Value sum = product(resetsAfter ? h : mul(second, h), 2);
  if (bias)
    sum = add(sum, matrixAt(bias, {number(way)}));
  Value candidate = finish(1, 2, resetsAfter ? mul(second, sum) : sum);
  Value one = createScalar(b, b.getLoc(), getElementTypeOrSelf(h), 1);
  Value fresh = mul(SubOp::create(b, one, first), candidate);
  return {add(fresh, mul(first, h))};
}

Value RecurrenceBuilder::runDirection(int64_t way, Value result) {
  SmallVector<Value> carried;
  for (Value state : firstStates)
    carried.push_back(matrixAt(state, {number(way)}));
  carried.push_back(result);
  Value begin = getValue(b, number(0)), one = getValue(b, number(1));
  Value end = getValue(b, steps);
  auto loop = scf::ForOp::create(b, begin, end, one, carried);

  b.setInsertionPointToStart(loop.getBody());
  Value time = loop.getInductionVar();
  if (way || op.getOrder() == TimeOrder::Reverse)
    time = arith::SubIOp::create(b, arith::SubIOp::create(b, end, one), time);
  ValueRange states = ValueRange(loop.getRegionIterArgs()).drop_back();
  SmallVector<Value> next = step(way, time, states);
  Value output = next[0];
  if (op.getLengths()) {
    Value now = tensor::FromElementsOp::create(
        b, RankedTensorType::get({}, b.getI64Type()),
        ValueRange(arith::IndexCastOp::create(b, b.getI64Type(), time)));
    Value isWithin = CompareOp::create(
        b, Predicate::Lt, now,
        ReshapeOp::create(b, op.getLengths(), Sizes{batch, number(1)}));
    output = SelectOp::create(b, isWithin, output, zero);
    for (auto [fresh, state] : llvm::zip(next, states))
      fresh = SelectOp::create(b, isWithin, fresh, state);
  }
  for (auto [fresh, state] : llvm::zip(next, states))
    fresh = createTypeCast(b, b.getLoc(), fresh, state.getType());
  next.push_back(write(output, loop.getRegionIterArgs().back(), time, way));
  scf::YieldOp::create(b, next);

  b.setInsertionPointAfter(loop);
  result = loop.getResults().back();
  for (auto [index, last] : llvm::enumerate(loop.getResults().drop_back())) {
    Value row = b.createOrFold<arith::AddIOp>(end, getValue(b, number(index)));
    result = write(last, result, row, way);
  }
  return result;
}

Value RecurrenceBuilder::build() {
  Sizes sizes;
  for (const ExtentRule &rule : op.getExtentRules())
    sizes.push_back(rule.materialize(b, b.getLoc()));
  Value result = tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(input));
  for (int64_t way : llvm::seq(op.countDirections()))
    result = runDirection(way, result);
  return createCast(b, b.getLoc(), result, getElementTypeOrSelf(op.getInput()));
}

Value RecurrentOp::decompose(OpBuilder &builder) {
  return RecurrenceBuilder(builder, *this).build();
}
