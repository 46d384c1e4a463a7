//===- EmitterTensors.cpp - Building ops on tensors -----------------------===//

#include "Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

namespace mlir::qfuse::onnx_import {

static bool areSame(ArrayRef<Index> lhs, ArrayRef<Index> rhs) {
  return std::equal(lhs.begin(), lhs.end(), rhs.begin(), rhs.end(),
                    [](Index a, Index b) { return a.isSame(b); });
}

static RankedTensorType typeOf(ArrayRef<OpFoldResult> sizes, Value like) {
  return getTensorType(like).clone(decomposeMixedValues(sizes).first);
}

static SmallVector<OpFoldResult> toMixed(Builder &builder,
                                         ArrayRef<Index> indices) {
  return llvm::map_to_vector(indices, [&](Index index) -> OpFoldResult {
    if (index.isConstant())
      return builder.getIndexAttr(index.getConstant());
    return index.getValue();
  });
}

/// Records the extents of an op of upstream's.
static Value withExtents(Emitter &b, Value tensor, ArrayRef<Index> extents) {
  for (auto [axis, extent] : llvm::enumerate(extents))
    b.setExtent(tensor, axis, extent);
  return tensor;
}

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

Value Emitter::constant(ElementsAttr value) {
  return createConstant(*this, getLoc(), value);
}

Value Emitter::scalar(Type elementType, double number) {
  Value result = createScalar(*this, getLoc(), elementType, number);
  hasRoundedNumber |= isHalf(elementType) && getUniformValue(result) != number;
  return result;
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

Value Emitter::cast(Value input, Type elementType) {
  if (getElementTypeOrSelf(input) == elementType)
    return input;
  if (ElementsAttr folded = castSmallConstant(input, elementType))
    return constant(folded);
  return CastOp::create(*this, getTensorType(input).clone(elementType), input);
}

Value Emitter::round(Value input, Type elementType) {
  // From f64 to 16 bits in one step is a library call for each element.
  if (isHalf(elementType) && getElementTypeOrSelf(input).isF64())
    input = cast(input, getF32Type());
  return cast(input, elementType);
}

SmallVector<Value> Emitter::align(ArrayRef<Operand> operands) {
  int64_t rank = 0;
  Type elementType;
  for (Operand operand : operands)
    if (operand.tensor) {
      rank = std::max(rank, getRank(operand.tensor));
      elementType = getElementTypeOrSelf(operand.tensor);
    }
  return llvm::map_to_vector(operands, [&](Operand operand) {
    if (!operand.tensor)
      return scalar(elementType, operand.number);
    return getRank(operand.tensor) ? raiseRank(operand.tensor, rank)
                                   : operand.tensor;
  });
}

Value Emitter::compare(Predicate predicate, Operand lhs, Operand rhs) {
  SmallVector<Value> operands = align({lhs, rhs});
  return CompareOp::create(*this, predicate, operands[0], operands[1]);
}

Value Emitter::select(Value condition, Operand onTrue, Operand onFalse) {
  SmallVector<Value> operands = align({condition, onTrue, onFalse});
  return SelectOp::create(*this, operands[0], operands[1], operands[2]);
}

Value Emitter::abs(Value input) {
  Type type = getElementTypeOrSelf(input);
  if (isa<FloatType>(type))
    return map<math::AbsFOp>(input);
  return type.isUnsignedInteger() ? input : max(input, apply<NegOp>(input));
}

Value Emitter::activation(Value input, ActivationKind kind, double alpha,
                          double beta) {
  return ActivationOp::create(
      *this, input, ActivationAttr::get(getContext(), kind, alpha, beta));
}

//===----------------------------------------------------------------------===//
// Moving data
//===----------------------------------------------------------------------===//

Value Emitter::reshape(Value input, ArrayRef<Index> to) {
  bool gainsStatic =
      llvm::count_if(to, std::mem_fn(&Index::isConstant)) !=
      getRank(input) - int64_t(getTensorType(input).getNumDynamicDims());
  if (!gainsStatic && areSame(extents(input), to))
    return input;
  return ReshapeOp::create(*this, input, sizes(to));
}

Value Emitter::flatten(Value input) {
  return reshape(input, product(extents(input)));
}

Value Emitter::raiseRank(Value input, int64_t rank) {
  if (getRank(input) >= rank)
    return input;
  Indices to(rank - getRank(input), 1);
  to.append(extents(input));
  return reshape(input, to);
}

Value Emitter::alongAxis(Value vector, int64_t axis, int64_t rank) {
  if (!getRank(vector))
    return vector;
  Indices to(rank, 1);
  to[axis] = product(extents(vector));
  return reshape(vector, to);
}

Value Emitter::insertAxis(Value input, int64_t axis) {
  Indices to = extents(input);
  to.insert(to.begin() + axis, 1);
  return reshape(input, to);
}

Value Emitter::removeAxes(Value input, ArrayRef<int64_t> axes) {
  Indices to;
  for (int64_t axis = 0; axis < getRank(input); ++axis)
    if (!llvm::is_contained(axes, axis))
      to.push_back(extent(input, axis));
  return reshape(input, to);
}

Value Emitter::broadcast(Value input, ArrayRef<Index> to) {
  if (getRank(input))
    input = raiseRank(input, to.size());
  if (areSame(extents(input), to))
    return input;
  return BroadcastOp::create(*this, input, sizes(to));
}

Value Emitter::transpose(Value input, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return input;
  return TransposeOp::create(*this, input, permutation);
}

Value Emitter::moveAxis(Value input, int64_t from, int64_t to) {
  return transpose(input, computePermutationVector(getRank(input), from, to));
}

Value Emitter::empty(ArrayRef<Index> to, Type elementType) {
  return withExtents(
      *this, tensor::EmptyOp::create(*this, sizes(to), elementType), to);
}

Value Emitter::slice(Value input, ArrayRef<Index> starts,
                     ArrayRef<Index> counts, ArrayRef<Index> steps) {
  // Within its bounds, a slice of all extents is the whole.
  if (areSame(extents(input), counts))
    return input;
  // Upstream takes any offset into an empty axis to be out of bounds.
  if (llvm::is_contained(getTensorType(input).getShape(), 0) ||
      llvm::any_of(counts, [](Index count) { return count.is(0); }))
    return broadcast(scalar(getElementTypeOrSelf(input), 0), counts);
  SmallVector<OpFoldResult> mixed = sizes(counts);
  Value result = tensor::ExtractSliceOp::create(*this, typeOf(mixed, input),
                                                input, toMixed(*this, starts),
                                                mixed, toMixed(*this, steps));
  return withExtents(*this, result, counts);
}

Value Emitter::slice(Value input, int64_t axis, Index start, Index count,
                     Index step) {
  Indices starts(getRank(input), 0), counts = extents(input);
  Indices steps(getRank(input), 1);
  starts[axis] = start;
  counts[axis] = count;
  steps[axis] = step;
  return slice(input, starts, counts, steps);
}

Value Emitter::concat(ArrayRef<Value> inputs, int64_t axis) {
  Indices to = extents(inputs[0]);
  to[axis] = 0;
  SmallVector<Value> parts;
  for (Value input : inputs) {
    if (getRank(input) != getRank(inputs[0])) {
      fail("the tensors to join differ in rank");
      return inputs[0];
    }
    for (auto [index, extent] : llvm::enumerate(extents(input))) {
      if (int64_t(index) == axis) {
        to[axis] = to[axis] + extent;
        continue;
      }
      require(equal(to[index], extent),
              "the tensors to join differ along axis " + Twine(index));
      if (extent.isConstant())
        to[index] = extent;
    }
    if (!extent(input, axis).is(0))
      parts.push_back(input);
  }
  if (parts.size() < 2)
    return parts.empty() ? inputs[0] : parts[0];
  Type type = typeOf(sizes(to), inputs[0]);
  return withExtents(*this, tensor::ConcatOp::create(*this, type, axis, parts),
                     to);
}

Value Emitter::pad(Value input, ArrayRef<Index> low, ArrayRef<Index> high,
                   Value fill) {
  Indices to = extents(input);
  for (auto [axis, extent] : llvm::enumerate(to))
    extent = extent + low[axis] + high[axis];
  if (areSame(extents(input), to))
    return input;
  sizes(to);
  if (hasFailed())
    return input;
  Value element = createOrFold<tensor::ExtractOp>(fill, ValueRange());
  Value result =
      tensor::PadOp::create(*this, /*resultType=*/Type(), input,
                            toMixed(*this, low), toMixed(*this, high), element);
  return withExtents(*this, result, to);
}

Value Emitter::gather(Value input, Value indices, int64_t axis) {
  return GatherOp::create(*this, input, indices, axis);
}

Value Emitter::iota(Index count) {
  if (count.isConstant() && count.isNonNegative() &&
      count.getConstant() <= 4096) {
    auto type = RankedTensorType::get(count.getConstant(), getI64Type());
    return constant(DenseElementsAttr::get(
        type, ArrayRef<int64_t>(axisRange(0, count.getConstant()))));
  }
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
  return withExtents(*this, op.getResult(0), count);
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

Value Emitter::reduce(ReduceKind kind, Value input, ArrayRef<int64_t> axes) {
  if (axes.empty())
    return input;
  return ReduceOp::create(*this, kind, input, axes);
}

Value Emitter::matmul(Value lhs, Value rhs) {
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

} // namespace mlir::qfuse::onnx_import
