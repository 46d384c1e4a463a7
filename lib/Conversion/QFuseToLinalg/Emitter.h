//===- Emitter.h - Builds the linalg form of one op -------------*- C++ -*-===//

#ifndef QFUSE_LIB_CONVERSION_QFUSETOLINALG_EMITTER_H
#define QFUSE_LIB_CONVERSION_QFUSETOLINALG_EMITTER_H

#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

namespace mlir::qfuse {
class DFTOp;
class ExtentAnalysis;
} // namespace mlir::qfuse

namespace mlir::qfuse::to_linalg {

/// A tensor, and its subscripts in terms of the loops.
struct Access {
  Value tensor;
  SmallVector<AffineExpr> subscripts;
};

/// Builds, in front of a primitive, the upstream ops that replace it. Extents
/// are attributes exactly where a type states them.
class Emitter : public ImplicitLocOpBuilder {
public:
  /// Builds the extents of the result of `op`, and checks them against its
  /// type.
  Emitter(Operation *op, ExtentAnalysis &analysis);

  ArrayRef<OpFoldResult> getResultExtents() const { return resultExtents; }
  Type getResultElementType() const {
    return getElementTypeOrSelf(op->getResult(0));
  }
  OpFoldResult getExtent(Value tensor, int64_t axis);
  Value asValue(OpFoldResult extent);
  Value asValue(int64_t extent) { return asValue(getIndexAttr(extent)); }

  bool areProvenEqual(Axis lhs, Axis rhs);
  bool haveProvenEqualSizes(Value lhs, Value rhs);

  /// Makes the program fail, naming the op, unless `condition` holds.
  void require(Value condition, const Twine &failure);
  void requireEqual(OpFoldResult lhs, OpFoldResult rhs, const Twine &failure);

  /// Reads `tensor` so that its first `count` axes broadcast along the result's
  /// axes from `first` on. The loops are numbered as the result's axes are.
  Access broadcast(Value tensor, int64_t first, int64_t count);
  Access broadcast(Value tensor) {
    return broadcast(tensor, 0, getRank(tensor));
  }

  /// The loops from `first` on.
  SmallVector<AffineExpr> getLoops(int64_t count, int64_t first = 0);
  Access whole(Value tensor) { return {tensor, getLoops(getRank(tensor))}; }

  Value empty(ArrayRef<OpFoldResult> extents, Type elementType);
  Value fill(ArrayRef<OpFoldResult> extents, Type elementType, Value scalar);

  /// Maps signless elements of the inputs, then the output's, to the output's.
  using Body = function_ref<Value(ValueRange)>;

  /// A `linalg.generic` that reduces over the loops that `output` leaves out.
  Value generic(ArrayRef<Access> inputs, const Access &output, Body body);

  /// A `linalg.generic` that computes each element of the result.
  Value pointwise(ArrayRef<Access> inputs, Body body);

  /// Rounds an accumulator of the result's shape to the result's element type.
  Value narrow(Value accumulator);

  /// Reads a scalar as an integer of another signedness, if `type` is one.
  Value withSignedness(Value scalar, Type type);

private:
  OpFoldResult buildResultExtent(ExtentRule rule, int64_t axis);

  Operation *op;
  ExtentAnalysis &analysis;
  SmallVector<OpFoldResult> resultExtents;
};

/// Each returns the op's value, under a type that may be more or less static.
Value lowerPointwise(Emitter &b, Operation *op);
Value lower(Emitter &b, QuantizeOp op);
Value lower(Emitter &b, DequantizeOp op);
Value lower(Emitter &b, ConstantOp op);
Value lower(Emitter &b, ReshapeOp op);
Value lower(Emitter &b, BroadcastOp op);
Value lower(Emitter &b, CausalMaskOp op);
Value lower(Emitter &b, TransposeOp op);
Value lower(Emitter &b, GatherOp op);
Value lower(Emitter &b, ReduceOp op);
Value lower(Emitter &b, MatMulOp op);
Value lower(Emitter &b, ConvOp op);
Value lower(Emitter &b, PoolOp op);
Value lower(Emitter &b, DFTOp op);

} // namespace mlir::qfuse::to_linalg

#endif // QFUSE_LIB_CONVERSION_QFUSETOLINALG_EMITTER_H
