//===- Extents.h - Where a result's extents come from -----------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_EXTENTS_H
#define QFUSE_DIALECT_QFUSE_IR_EXTENTS_H

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

namespace mlir::qfuse {

/// One axis of a tensor.
struct Axis {
  Value tensor;
  int64_t index;

  /// The extent that the type states; it may be dynamic.
  int64_t getStaticExtent() const {
    return cast<ShapedType>(tensor.getType()).getDimSize(index);
  }
};

/// How one extent of a result follows from the operands: it is `given`, or
/// else `max((e + offset) / stride, 0)`, where `e` is the extent that `sources`
/// broadcast to. No sources broadcast to 1.
struct ExtentRule {
  SmallVector<Axis, 2> sources;
  OpFoldResult given = {};
  int64_t offset = 0;
  int64_t stride = 1;

  bool isWindowed() const { return offset != 0 || stride != 1; }

  /// The extent as far as types tell it; it may be dynamic.
  int64_t getStaticExtent() const;

  /// Builds the extent.
  OpFoldResult materialize(OpBuilder &builder, Location loc) const;
};
using ExtentRules = SmallVector<ExtentRule, 4>;

/// The rules of an elementwise op on `operands`.
ExtentRules broadcastRules(ValueRange operands);

/// Makes `rules` broadcast with `operand`, which may be null or of rank 0.
void broadcastWith(ExtentRules &rules, Value operand);

ExtentRules matmulRules(Value lhs, Value rhs);

ExtentRules convRules(Value input, Value weights, ArrayRef<int64_t> strides,
                      ArrayRef<int64_t> dilations, ArrayRef<int64_t> padding);

/// The rules of a window that slides over a channels-last input.
ExtentRules windowRules(Value input, ArrayRef<int64_t> window,
                        ArrayRef<int64_t> strides, ArrayRef<int64_t> dilations,
                        ArrayRef<int64_t> padding);

ExtentRules transposeRules(Value input, ArrayRef<int64_t> permutation);

ExtentRules attentionRules(Value query, Value key, Value value,
                           ValueRange stepOperands);

/// How many adjacent query heads share one head of `keyOrValue`; 1 where the
/// heads pair up or broadcast.
int64_t getHeadGroupSize(Value query, Value keyOrValue);

RankedTensorType inferType(const ExtentRules &rules, Type elementType);

/// True if the tensor types differ at most in which extents are static.
bool areCompatible(Type lhs, Type rhs);

/// Splits extents into a static list and the dynamic values. Values that are
/// non-negative constants count as static.
std::pair<SmallVector<int64_t>, SmallVector<Value>>
splitExtents(ArrayRef<OpFoldResult> extents);

/// Implementations for ops with the ExtentOpInterface.
LogicalResult verifyExtents(Operation *op);
LogicalResult reifyExtents(OpBuilder &builder, Operation *op,
                           ReifiedRankedShapedTypeDims &shapes);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_EXTENTS_H
