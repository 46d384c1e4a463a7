//===- QuantizedOps.h - Fused ops on 8-bit integers -------------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_QUANTIZED_QUANTIZEDOPS_H
#define QFUSE_DIALECT_QFUSE_IR_QUANTIZED_QUANTIZEDOPS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

namespace mlir::qfuse {

/// The longest sum of 8-bit products that cannot overflow an `i32`.
constexpr int64_t kLongestExactDepth = 33025;

/// The operands of a quantized matmul or convolution. Absent ones are null.
struct ProductParts {
  Value lhs, lhsZeroPoint, rhs, rhsZeroPoint;
  Value lhsScale = {}, rhsScale = {}, bias = {};
  Value residual = {}, residualScale = {}, residualZeroPoint = {};
  Value resultScale = {}, resultZeroPoint = {};
  ActivationAttr activation = {};

  /// Reads an op or its adaptor.
  template <typename Op>
  static ProductParts of(Op op) {
    return {op.getLhs(),           op.getLhsZeroPoint(),
            op.getRhs(),           op.getRhsZeroPoint(),
            op.getLhsScale(),      op.getRhsScale(),
            op.getBias(),          op.getResidual(),
            op.getResidualScale(), op.getResidualZeroPoint(),
            op.getResultScale(),   op.getResultZeroPoint(),
            op.getActivationAttr()};
  }

  /// Builds a product; `rest` are the attributes that follow the activation.
  template <typename Op, typename... Rest>
  Op create(OpBuilder &builder, Location loc, Rest... rest) const {
    return Op::create(builder, loc, lhs, lhsZeroPoint, rhs, rhsZeroPoint,
                      lhsScale, rhsScale, bias, residual, residualScale,
                      residualZeroPoint, resultScale, resultZeroPoint,
                      activation, rest...);
  }

  Type getResultElement() const;
  bool hasFloatBias() const {
    return bias && getElementTypeOrSelf(bias).isF32();
  }
};

} // namespace mlir::qfuse

#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedInterfaces.h.inc"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.h.inc"

#endif // QFUSE_DIALECT_QFUSE_IR_QUANTIZED_QUANTIZEDOPS_H
