//===- Builders.cpp - Shorthands for building primitives ------------------===//

#include "qfuse/Dialect/QFuse/IR/Builders.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

Type qfuse::getSignless(Type elementType) {
  if (auto integer = dyn_cast<IntegerType>(elementType))
    return IntegerType::get(integer.getContext(), integer.getWidth());
  return elementType;
}

Value qfuse::createConstant(OpBuilder &builder, Location loc,
                            ElementsAttr value) {
  if (value.getElementType().isUnsignedInteger())
    return ConstantOp::create(builder, loc, value.getType(), value);
  return arith::ConstantOp::create(builder, loc, value);
}

Value qfuse::createScalar(OpBuilder &builder, Location loc, Type elementType,
                          double value) {
  auto type = RankedTensorType::get({}, elementType);
  return createConstant(builder, loc, makeConstant(type, ArrayRef(value)));
}

Value qfuse::createCast(OpBuilder &builder, Location loc, Value input,
                        Type elementType) {
  RankedTensorType type = getTensorType(input);
  if (type.getElementType() == elementType)
    return input;
  return CastOp::create(builder, loc, type.clone(elementType), input);
}

Value qfuse::createTypeCast(OpBuilder &builder, Location loc, Value input,
                            Type type) {
  if (input.getType() == type)
    return input;
  return tensor::CastOp::create(builder, loc, type, input);
}

Value qfuse::raiseRank(OpBuilder &builder, Location loc, Value input,
                       int64_t rank) {
  if (getRank(input) == 0 || getRank(input) >= rank)
    return input;
  SmallVector<OpFoldResult> extents(rank - getRank(input),
                                    builder.getIndexAttr(1));
  extents.append(tensor::getMixedSizes(builder, loc, input));
  return builder.createOrFold<ReshapeOp>(loc, input, extents);
}

Value qfuse::alongAxis(OpBuilder &builder, Location loc, Value vector,
                       int64_t axis, int64_t rank) {
  if (getRank(vector) == 0 || rank == 1)
    return vector;
  SmallVector<OpFoldResult> extents(rank, builder.getIndexAttr(1));
  if (rank > 0)
    extents[axis] = tensor::getMixedSize(builder, loc, vector, 0);
  return builder.createOrFold<ReshapeOp>(loc, vector, extents);
}
