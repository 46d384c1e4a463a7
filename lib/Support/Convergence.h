//===- Convergence.h - Rewrite drivers that do not settle -------*- C++ -*-===//
//
// IR on which patterns have not settled is still right, so a user's compile
// goes on. It is a fault of the patterns all the same, and the tests ask for an
// error by setting QFUSE_REQUIRE_CONVERGENCE.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_SUPPORT_CONVERGENCE_H
#define QFUSE_LIB_SUPPORT_CONVERGENCE_H

#include "mlir/IR/Operation.h"

#include <cstdlib>

namespace mlir::qfuse {

inline bool isConvergenceRequired() {
  static const bool required = std::getenv("QFUSE_REQUIRE_CONVERGENCE");
  return required;
}

/// A number of rewrites under `root` that only a cycle of patterns reaches.
/// Without a bound, a greedy driver would follow one forever.
inline int64_t getMostRewrites(Operation *root) {
  constexpr int64_t kMostPerOp = 256;
  int64_t size = 0;
  root->walk([&](Operation *) { ++size; });
  return size * kMostPerOp;
}

/// Takes what a driver returned, and fails with an error at `root` if it did
/// not converge and had to.
inline LogicalResult checkConvergence(LogicalResult converged, Operation *root,
                                      StringRef driver) {
  if (succeeded(converged) || !isConvergenceRequired())
    return success();
  return emitError(root->getLoc()) << driver << " does not converge";
}

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_CONVERGENCE_H
