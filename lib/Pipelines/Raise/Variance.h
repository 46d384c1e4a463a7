//===- Variance.h - torch-mlir's variance in f64 ----------------*- C++ -*-===//

#ifndef QFUSE_LIB_PIPELINES_RAISE_VARIANCE_H
#define QFUSE_LIB_PIPELINES_RAISE_VARIANCE_H

#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

namespace mlir::qfuse {

/// If `cast` ends the variance of a norm that torch-mlir has widened to f64,
/// takes that variance in f32, as PyTorch itself does. The norm can then fuse.
/// A model that widens for reasons of its own must not be given to this.
void narrowVariance(RewriterBase &rewriter, CastOp cast);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_PIPELINES_RAISE_VARIANCE_H
