//===- Blocked.h - What the fusions of blocked products share ---*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_BLOCKED_BLOCKED_H
#define QFUSE_LIB_TRANSFORMS_FUSE_BLOCKED_BLOCKED_H

#include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

namespace mlir::qfuse {

/// True if one kernel can multiply by the weights of both.
inline bool haveOneFormat(const BlockedProduct &lhs,
                          const BlockedProduct &rhs) {
  return lhs.int8 == rhs.int8 &&
         lhs.weights.front().hasFormatOf(rhs.weights.front());
}

/// Accepts if the kernels take blocks of this size.
Verdict hasKernelBlocks(const BlockedWeights &weights);

/// The first of `products`, with the weights and the biases of all.
BlockedProduct joinProducts(PatternRewriter &rewriter, Location loc,
                            ArrayRef<BlockedProduct> products);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSE_BLOCKED_BLOCKED_H
