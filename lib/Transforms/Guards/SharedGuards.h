//===- SharedGuards.h - Guards of several built-in fusions ------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_GUARDS_SHAREDGUARDS_H
#define QFUSE_LIB_TRANSFORMS_GUARDS_SHAREDGUARDS_H

#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

namespace mlir::qfuse {

/// Accepts if a product's kernel can repeat it as `residual` needs: along its
/// batch axes, but not over an image.
Verdict keepsWindows(Value residual, Value product);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_GUARDS_SHAREDGUARDS_H
