//===- MergeLoops.h - Elementwise loops with several results ----*- C++ -*-===//
//
// Upstream's fusion would compute a loop with several readers once for each of
// them, so such a loop is not given to it. Where every value has two readers,
// as in an unrolled recurrence of second order, each op would then be a loop.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_TRANSFORMS_LOOPS_MERGELOOPS_H
#define QFUSE_LIB_TRANSFORMS_LOOPS_MERGELOOPS_H

#include "mlir/IR/Block.h"

namespace mlir::qfuse {

/// Fusion copies both bodies, so without limits a long chain would take
/// quadratic time. More streams than this also defeat the prefetcher.
constexpr unsigned kMaxOperands = 12, kMaxBodyOps = 200;

/// Merges each elementwise loop of `block` that only other loops read into the
/// first of them. The merged loop also gives the results that the rest need.
void mergeSharedLoops(Block &block);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_LOOPS_MERGELOOPS_H
