//===- Fusions.h - The entry points of each fusion's file -------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSIONS_FUSIONS_H
#define QFUSE_LIB_TRANSFORMS_FUSIONS_FUSIONS_H

#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

namespace mlir::qfuse {

class Natives;

void addActivationFusions(std::vector<Fusion> &fusions);
void addAttentionFusions(std::vector<Fusion> &fusions);
void addEpilogueFusions(std::vector<Fusion> &fusions);
void addNormFusions(std::vector<Fusion> &fusions);
void addProjectionFusions(std::vector<Fusion> &fusions);
void addQuantizedFusions(std::vector<Fusion> &fusions);
void addTransposeFusions(std::vector<Fusion> &fusions);

void addSharedNatives(Natives &natives);
void addAttentionNatives(Natives &natives);
void addProjectionNatives(Natives &natives);
void addQuantizedNatives(Natives &natives);

/// Replaces products of one input with constant `weights` by slices of the one
/// that `build` makes from those weights side by side.
void mergeProjections(PatternRewriter &rewriter, ArrayRef<Operation *> siblings,
                      ArrayRef<Value> weights,
                      function_ref<Value(Location, Value)> build);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSIONS_FUSIONS_H
