//===- PatternSets.h - Fusions as patterns to apply or explain --*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_DRIVER_PATTERNSETS_H
#define QFUSE_LIB_TRANSFORMS_DRIVER_PATTERNSETS_H

#include "mlir/Rewrite/FrozenRewritePatternSet.h"
#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"
#include "qfuse/Dialect/QFuse/Transforms/Report.h"

namespace mlir::qfuse {

/// The patterns of some fusions, in two forms. One rewrites. The other has the
/// same structure and guards, changes nothing, and records why guards refuse.
struct PatternSets {
  explicit PatternSets(MLIRContext *context)
      : rewriting(context), explaining(context) {}

  /// Adds the patterns that `populate` makes, as those of `fusion`.
  void add(StringRef fusion, function_ref<void(RewritePatternSet &)> populate);

  RewritePatternSet rewriting, explaining;
};

/// Adds the enabled fusions of one phase.
void addPhase(PatternSets &sets, Phase phase, ArrayRef<std::string> disabled);

/// Adds the patterns of a .pdll or PDL file. Each is a fusion under its own
/// name, which goes into `names`.
LogicalResult addUserPatterns(PatternSets &sets, StringRef path,
                              ArrayRef<std::string> disabled,
                              std::vector<std::string> &names);

/// A near miss and its place in the IR.
struct LocatedMiss {
  Miss miss;
  Location location;
};

/// Tries `explaining` on each op under `root`, on which its rewriting twin has
/// reached a fixed point. Needs a FusionScope.
void findMisses(Operation *root, const FrozenRewritePatternSet &explaining,
                std::vector<LocatedMiss> &misses);

/// Draws the tensor ops under `root` for Graphviz.
void drawGraph(Operation *root, ArrayRef<LocatedMiss> misses, raw_ostream &os);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_DRIVER_PATTERNSETS_H
