//===- Projections.h - One product for Q, K and V ---------------*- C++ -*-===//
//
// Products of one input with constant weights, each then split into heads,
// become one product and slices of it. The patterns are in C++ because they
// match any number of products, which neither DRR nor PDLL can state.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_PROJECTIONS_PROJECTIONS_H
#define QFUSE_LIB_TRANSFORMS_FUSE_PROJECTIONS_PROJECTIONS_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::qfuse {

/// Replaces products of one input with constant `weights` by slices of the one
/// that `build` makes from those weights side by side.
void mergeProjections(PatternRewriter &rewriter, ArrayRef<Operation *> siblings,
                      ArrayRef<Value> weights,
                      function_ref<Value(Location, Value)> build);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSE_PROJECTIONS_PROJECTIONS_H
