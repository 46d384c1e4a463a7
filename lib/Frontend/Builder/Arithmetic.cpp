//===- Arithmetic.cpp - Building constants and arithmetic -----------------===//

#include "TensorBuilder.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qfuse {

Value TensorBuilder::constant(ElementsAttr value) {
  return createConstant(*this, getLoc(), value);
}

Value TensorBuilder::scalar(Type elementType, double number) {
  Value result = createScalar(*this, getLoc(), elementType, number);
  hasRoundedNumber |= isHalf(elementType) && getUniformValue(result) != number;
  return result;
}

Value TensorBuilder::lowest(Type elementType) {
  return scalar(elementType, isa<FloatType>(elementType)
                                 ? -HUGE_VAL
                                 : getLowest(elementType));
}

Value TensorBuilder::iota(Index count) {
  constexpr int64_t kLongestConstant = 1 << 16;
  if (count.isConstant() && count.isNonNegative() &&
      count.getConstant() <= kLongestConstant)
    return constant(makeConstantOfNumbers(
        RankedTensorType::get(count.getConstant(), getI64Type()),
        [](int64_t index) { return index; }));
  Value init = empty(count, getI64Type());
  auto op = linalg::GenericOp::create(
      *this, init.getType(), ValueRange(), init, getDimIdentityMap(),
      utils::IteratorType::parallel,
      [](OpBuilder &builder, Location loc, ValueRange) {
        Value position = arith::IndexCastOp::create(
            builder, loc, builder.getI64Type(),
            linalg::IndexOp::create(builder, loc, 0));
        linalg::YieldOp::create(builder, loc, position);
      });
  return withExtents(op.getResult(0), count);
}

/// Exporters cast the constants that are bounds, scales and counts. Returns
/// null unless `input` is small, and the new type holds its elements exactly.
static ElementsAttr castSmallConstant(Value input, Type elementType) {
  ElementsAttr value = getConstant(input);
  if (!value || value.empty() || value.getNumElements() > kMaxFolded)
    return nullptr;
  ConstantData data(value);
  SmallVector<double> numbers;
  for (int64_t index = 0; index < data.size(); ++index) {
    numbers.push_back(data.getDouble(index));
    if (!(std::abs(numbers.back()) < 0x1p53))
      return nullptr;
  }
  ElementsAttr result =
      makeConstant(getTensorType(input).clone(elementType), numbers);
  ConstantData converted(result);
  for (auto [index, number] : llvm::enumerate(numbers))
    if (converted.getDouble(index) != number)
      return nullptr;
  return result;
}

Value TensorBuilder::cast(Value input, Type elementType) {
  Type from = getElementTypeOrSelf(input);
  if (from == elementType)
    return input;
  // A change of signedness alone can be undone.
  if (auto inner = input.getDefiningOp<CastOp>())
    if (getElementTypeOrSelf(inner.getInput()) == elementType &&
        getSignless(from) == getSignless(elementType))
      return inner.getInput();
  if (task == Task::Import)
    if (ElementsAttr folded = castSmallConstant(input, elementType))
      return constant(folded);
  return createCast(*this, getLoc(), input, elementType);
}

Value TensorBuilder::asUnsigned(Value input) {
  unsigned width = getTensorType(input).getElementTypeBitWidth();
  return width == 1 ? input : cast(input, getIntegerType(width, false));
}

Value TensorBuilder::asSignless(Value input) {
  return cast(input, getSignless(getElementTypeOrSelf(input)));
}

Value TensorBuilder::round(Value input, Type elementType) {
  // From f64 to 16 bits in one step is a library call for each element.
  if (isHalf(elementType) && getElementTypeOrSelf(input).isF64())
    input = cast(input, getF32Type());
  return cast(input, elementType);
}

SmallVector<Value> TensorBuilder::align(ArrayRef<TensorOrNumber> operands) {
  int64_t rank = 0;
  Type elementType;
  for (TensorOrNumber operand : operands)
    if (operand.tensor) {
      rank = std::max(rank, getRank(operand.tensor));
      elementType = getElementTypeOrSelf(operand.tensor);
    }
  return llvm::map_to_vector(operands, [&](TensorOrNumber operand) {
    if (!operand.tensor)
      return scalar(elementType, operand.number);
    return getRank(operand.tensor) ? raiseRank(operand.tensor, rank)
                                   : operand.tensor;
  });
}

Value TensorBuilder::compare(Predicate predicate, TensorOrNumber lhs,
                             TensorOrNumber rhs) {
  SmallVector<Value> operands = align({lhs, rhs});
  return CompareOp::create(*this, predicate, operands[0], operands[1]);
}

Value TensorBuilder::select(Value condition, TensorOrNumber onTrue,
                            TensorOrNumber onFalse) {
  SmallVector<Value> operands = align({condition, onTrue, onFalse});
  return SelectOp::create(*this, operands[0], operands[1], operands[2]);
}

Value TensorBuilder::abs(Value input) {
  Type type = getElementTypeOrSelf(input);
  if (isa<FloatType>(type))
    return map<math::AbsFOp>(input);
  return type.isUnsignedInteger() ? input : max(input, make<NegOp>(input));
}

Value TensorBuilder::clamp(Value input, double low, double high) {
  Type type = getElementTypeOrSelf(input);
  if (isa<FloatType>(type))
    return make<ClampOp>(input, low, high);
  if (low > getLowest(type))
    input = max(input, low);
  return high < getHighest(type) ? min(input, high) : input;
}

Value TensorBuilder::activation(Value input, ActivationKind kind, double alpha,
                                double beta) {
  return ActivationOp::create(
      *this, input, ActivationAttr::get(getContext(), kind, alpha, beta));
}

Value TensorBuilder::reduce(ReduceKind kind, Value input,
                            ArrayRef<int64_t> axes) {
  if (axes.empty())
    return input;
  return ReduceOp::create(*this, kind, input, axes);
}

Value TensorBuilder::findExtreme(ReduceKind kind, Value input, int64_t axis,
                                 bool takesLast) {
  Index length = extent(input, axis);
  Value isExtreme = compare(Predicate::Eq, input, reduce(kind, input, axis));
  if (isa<FloatType>(getElementTypeOrSelf(input)))
    isExtreme = apply<OrOp>(isExtreme, make<IsNaNOp>(input));
  Value positions = alongAxis(iota(length), axis, getRank(input));
  positions = select(isExtreme, positions, fromIndex(takesLast ? 0 : length));
  return reduce(takesLast ? ReduceKind::Max : ReduceKind::Min, positions, axis);
}

Value TensorBuilder::maskedSoftmax(Value scores, int64_t axis) {
  Value isMasked = compare(Predicate::Eq, scores, -HUGE_VAL);
  Value isEmpty = reduce(ReduceKind::Min, isMasked, axis);
  return select(isEmpty, 0, make<SoftmaxOp>(scores, axis));
}

Value TensorBuilder::matmul(Value lhs, Value rhs) {
  bool isRow = getRank(lhs) == 1, isColumn = getRank(rhs) == 1;
  if (isColumn)
    rhs = insertAxis(rhs, 1);
  int64_t rank = std::max(getRank(lhs), getRank(rhs));
  lhs = raiseRank(lhs, rank);
  if (getRank(rhs) > 2)
    rhs = raiseRank(rhs, rank);
  SmallVector<int64_t> added;
  if (isRow)
    added.push_back(rank - 2);
  if (isColumn)
    added.push_back(rank - 1);
  Value result = MatMulOp::create(*this, lhs, rhs);
  return added.empty() ? result : removeAxes(result, added);
}

} // namespace mlir::qfuse
