//===- SharedGuards.h - What the fusions' files share -----------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_GUARDS_SHAREDGUARDS_H
#define QFUSE_LIB_TRANSFORMS_GUARDS_SHAREDGUARDS_H

#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

namespace mlir::qfuse {

/// Adds the functions of Guards.pdll.
void addSharedNatives(Natives &natives);

/// Accepts if a product's kernel can repeat it as `residual` needs: along its
/// batch axes, but not over an image.
Verdict keepsWindows(Value residual, Value product);

/// Replaces products of one input with constant `weights` by slices of the one
/// that `build` makes from those weights side by side.
void mergeProjections(PatternRewriter &rewriter, ArrayRef<Operation *> siblings,
                      ArrayRef<Value> weights,
                      function_ref<Value(Location, Value)> build);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_GUARDS_SHAREDGUARDS_H
