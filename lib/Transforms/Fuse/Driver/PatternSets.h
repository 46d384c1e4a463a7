//===- PatternSets.h - Fusions as patterns to apply or explain --*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_PATTERNSETS_H
#define QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_PATTERNSETS_H

#include "Report.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"
#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

namespace mlir::qfuse {

/// A fusion's patterns come in two forms. One rewrites. The other has the same
/// structure and guards, changes nothing, and records why guards refuse.
enum class Form { Rewriting, Explaining };

/// Patterns of one form.
struct PatternSet {
  PatternSet(MLIRContext *context, Form form) : form(form), patterns(context) {}

  /// Adds the patterns of `made`, as those of `fusion`.
  void add(StringRef fusion, RewritePatternSet made);

  /// Adds the enabled fusions of one phase.
  void addPhase(Phase phase, ArrayRef<std::string> disabled);

  Form form;
  RewritePatternSet patterns;
  /// The ops that the `Miss` patterns start from. Those explain without any
  /// guard of the rewriting form having refused.
  DenseSet<OperationName> missRoots;
};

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

#endif // QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_PATTERNSETS_H
