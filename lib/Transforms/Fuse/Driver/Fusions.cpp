//===- Fusions.cpp - The list of all fusions ------------------------------===//

#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

// Each Name.cpp in a fusion's folder defines addName. The build lists them.
namespace mlir::qfuse {
#define QFUSE_FUSION_FILE(NAME) void add##NAME(std::vector<Fusion> &fusions);
#include "Transforms/Fuse/FusionFiles.inc"
#undef QFUSE_FUSION_FILE
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

ArrayRef<Fusion> qfuse::getFusions() {
  static const std::vector<Fusion> all = [] {
    std::vector<Fusion> fusions;
#define QFUSE_FUSION_FILE(NAME) add##NAME(fusions);
#include "Transforms/Fuse/FusionFiles.inc"
    // Users' patterns make this op. The entry only makes its name known.
    fusions.push_back({"custom", Phase::Chains, [](RewritePatternSet &) {}});
    return fusions;
  }();
  return all;
}
