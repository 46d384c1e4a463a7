//===- SharedGuards.h - Guards of several built-in fusions ------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_GUARDS_SHAREDGUARDS_H
#define QFUSE_LIB_TRANSFORMS_GUARDS_SHAREDGUARDS_H

#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

namespace mlir::qfuse {

/// Accepts if a product's kernel can repeat it as `residual` needs: along its
/// batch axes, but not over an image.
Verdict keepsWindows(Value residual, Value product);

/// True if `operand` is a float constant of rank 0, which is what normalization
/// makes of a vector of equal elements, and the one reader of `tensor` could
/// take it as a vector along the last axis.
bool isSplatRow(Value operand, Value tensor);

/// A row vector, or such a splat, as a vector.
Value createRowVector(PatternRewriter &rewriter, Value operand, Value tensor);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_GUARDS_SHAREDGUARDS_H
