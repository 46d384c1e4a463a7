//===- QFuseToLinalg.h - From qfuse to upstream dialects --------*- C++ -*-===//

#ifndef QFUSE_CONVERSION_QFUSETOLINALG_H
#define QFUSE_CONVERSION_QFUSETOLINALG_H

#include "mlir/IR/Operation.h"

namespace mlir::qfuse {

/// Does what `--qfuse-to-linalg` does to the ops under `root`. The arith, cf,
/// linalg, math and tensor dialects must be loaded.
LogicalResult lowerToLinalg(Operation *root);

} // namespace mlir::qfuse

#endif // QFUSE_CONVERSION_QFUSETOLINALG_H
