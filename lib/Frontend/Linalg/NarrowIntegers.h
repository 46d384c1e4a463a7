//===- NarrowIntegers.h - Constants of fewer than eight bits ----*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_LINALG_NARROWINTEGERS_H
#define QFUSE_LIB_FRONTEND_LINALG_NARROWINTEGERS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qfuse::raising {

/// Primitives have no `i4`. This makes an `i8` of each such constant that a
/// generic reads only to extend it; MLIR gives its elements a byte each anyway.
/// Returns whether there was one.
bool widenNarrowConstants(PatternRewriter &rewriter, linalg::LinalgOp op);

} // namespace mlir::qfuse::raising

#endif // QFUSE_LIB_FRONTEND_LINALG_NARROWINTEGERS_H
