//===- Decompositions.h - Pieces that fused ops share -----------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_DECOMPOSITIONS_H
#define QFUSE_DIALECT_QFUSE_IR_DECOMPOSITIONS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

namespace mlir::qfuse {

/// Builds `activation(product + bias + residual)`. Each part may be null.
Value buildEpilogue(OpBuilder &builder, Location loc, Value product, Value bias,
                    Value residual, ActivationAttr activation);

/// Builds `exp(x - logsumexp(x))`.
Value buildSoftmaxByLogSumExp(OpBuilder &builder, Location loc, Value x,
                              int64_t axis);

/// Builds the probabilities of `qfuse.masked_softmax` from primitives.
Value buildMaskedSoftmax(OpBuilder &builder, Location loc, Value scores,
                         ValueRange stepOperands, ArrayAttr steps,
                         bool nanToZero, bool maskedToZero, bool byLogSumExp,
                         int64_t axis);

/// The same for an op that has `QFuse_StepArguments`.
template <typename Op>
Value buildMaskedSoftmax(OpBuilder &builder, Op op, Value scores,
                         int64_t axis) {
  return buildMaskedSoftmax(builder, op.getLoc(), scores, op.getStepOperands(),
                            op.getSteps(), op.getNanToZero(),
                            op.getMaskedToZero(), op.getByLogsumexp(), axis);
}

/// Gives `keyOrValue` one head for each of the query's.
Value repeatHeads(OpBuilder &builder, Location loc, Value query,
                  Value keyOrValue);

/// The permutation that swaps the last two of `rank` axes.
SmallVector<int64_t> swapLastAxes(int64_t rank);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_DECOMPOSITIONS_H
