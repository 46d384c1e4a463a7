//===- Whole.cpp - The fused ops that only frontends bring ----------------===//
//
// These have no patterns. Their names let a user require them, or turn them
// off.
//
//===----------------------------------------------------------------------===//

#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

namespace mlir::qfuse {
void addWhole(std::vector<Fusion> &fusions) {
  for (StringRef name : {"log_softmax", "recurrent"})
    fusions.push_back({name, Phase::Chains, [](RewritePatternSet &) {}});
}
} // namespace mlir::qfuse
