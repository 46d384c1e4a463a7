//===- LowerVectors.h - A model's own vector ops ----------------*- C++ -*-===//

#ifndef QFUSE_LIB_CONVERSION_TOLLVM_LOWERVECTORS_H
#define QFUSE_LIB_CONVERSION_TOLLVM_LOWERVECTORS_H

#include "mlir/Pass/Pass.h"

namespace mlir::qfuse {

/// Rewrites vector ops on buffers into those that convert to LLVM one by one.
/// Upstream's `--convert-vector-to-llvm` does not offer this half alone.
std::unique_ptr<Pass> createLowerVectorsPass();

} // namespace mlir::qfuse

#endif // QFUSE_LIB_CONVERSION_TOLLVM_LOWERVECTORS_H
