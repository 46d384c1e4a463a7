//===- Builders.h - Shorthands for building primitives ----------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_BUILDERS_H
#define QFUSE_DIALECT_QFUSE_IR_BUILDERS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::qfuse {

inline RankedTensorType getTensorType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}
inline int64_t getRank(Value tensor) { return getTensorType(tensor).getRank(); }

/// The type that arith and math compute `elementType` in.
Type getSignless(Type elementType);

/// An `arith.constant`, or a `qfuse.constant` for unsigned elements.
Value createConstant(OpBuilder &builder, Location loc, ElementsAttr value);

/// A constant of rank 0.
Value createScalar(OpBuilder &builder, Location loc, Type elementType,
                   double value);

/// Converts the elements; returns `input` if it has that element type.
Value createCast(OpBuilder &builder, Location loc, Value input,
                 Type elementType);

/// Gives `input` the compatible tensor type `type`, by a cast if need be.
Value createTypeCast(OpBuilder &builder, Location loc, Value input, Type type);

/// Prepends axes of extent 1 up to `rank`, as NumPy's broadcasting does. A
/// tensor of rank 0 stays as it is, since it broadcasts with any rank.
Value raiseRank(OpBuilder &builder, Location loc, Value input, int64_t rank);

/// Lays a vector along `axis` of a tensor of `rank`. Rank 0 stays as it is.
Value alongAxis(OpBuilder &builder, Location loc, Value vector, int64_t axis,
                int64_t rank);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_BUILDERS_H
