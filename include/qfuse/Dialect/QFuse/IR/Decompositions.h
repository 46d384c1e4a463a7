//===- Decompositions.h - Pieces that fused ops share -----------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_DECOMPOSITIONS_H
#define QFUSE_DIALECT_QFUSE_IR_DECOMPOSITIONS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

namespace mlir::qfuse {

/// Builds `activation(product + bias + residual)`. Each part may be null.
Value buildEpilogue(OpBuilder &builder, Location loc, Value product, Value bias,
                    Value residual, ActivationAttr activation);

/// Builds the probabilities of `qfuse.masked_softmax` from primitives.
Value buildMaskedSoftmax(OpBuilder &builder, Location loc, Value scores,
                         ValueRange stepOperands, ArrayAttr steps,
                         bool nanToZero, bool maskedToZero, int64_t axis);

/// Gives `keyOrValue` one head for each of the query's.
Value repeatHeads(OpBuilder &builder, Location loc, Value query,
                  Value keyOrValue);

/// The permutation that swaps the last two of `rank` axes.
SmallVector<int64_t> swapLastAxes(int64_t rank);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_DECOMPOSITIONS_H
