//===- Raising.h - From upstream dialects to qfuse --------------*- C++ -*-===//
//
// The patterns build ops of the qfuse, arith, cf, math, scf and tensor
// dialects, which must be loaded.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_CONVERSION_RAISING_H
#define QFUSE_CONVERSION_RAISING_H

#include "mlir/IR/PatternMatch.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace mlir::qfuse {

/// Raises linalg ops, arith and math ops on tensors, the tensor dialect's
/// reshapes, and torch-mlir's `tm_tensor.attention` and `tm_tensor.scan`.
void populateLinalgToQFusePatterns(RewritePatternSet &patterns);

void populateTosaToQFusePatterns(RewritePatternSet &patterns);

/// Raises `quant.qcast` and `quant.dcast`.
void populateQuantToQFusePatterns(RewritePatternSet &patterns);

/// Does what `--qfuse-raise` does. Offers each op under `root` to `patterns`
/// once, then simplifies the primitives that they built. Unlike the greedy
/// driver, it folds, moves and erases nothing else.
LogicalResult raise(Operation *root, const FrozenRewritePatternSet &patterns);

/// Registers the dialects that can be raised. `tm_tensor`, which is
/// torch-mlir's, gets a stand-in that parses those two ops. A host that has
/// the real one registers it first.
void registerFrontendDialects(DialectRegistry &registry);

} // namespace mlir::qfuse

#endif // QFUSE_CONVERSION_RAISING_H
