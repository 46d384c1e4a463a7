//===- UserPatterns.h - Patterns that are loaded at run time ----*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_USERPATTERNS_H
#define QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_USERPATTERNS_H

#include "PatternSets.h"

#include "mlir/Dialect/PDL/IR/PDLOps.h"

namespace mlir::qfuse {

/// Adds the functions of Guards.pdll, which are all that a user's pattern may
/// call.
void addSharedNatives(Natives &natives);

/// Reads a .pdll or PDL file as PDL. Emits an error if it cannot.
OwningOpRef<ModuleOp> readUserPatterns(StringRef path, MLIRContext *context);

/// Adds the patterns of a .pdll or PDL file, in both forms. Each is a fusion
/// under its own name, which goes into `names`.
LogicalResult addUserPatterns(PatternSet &rewriting, PatternSet &explaining,
                              StringRef path, ArrayRef<std::string> disabled,
                              std::vector<std::string> &names);

/// Makes each step of the rewrite of `pattern` check what it is given.
void addRewriteChecks(pdl::PatternOp pattern, StringAttr name);

/// Makes the functions that those checks call available to `patterns`.
void bindRewriteChecks(RewritePatternSet &patterns);

/// Applies patterns that have those checks, in turns with `normalization`,
/// until nothing changes. Needs a FusionScope. A rewrite that goes wrong is an
/// error at the op that it matched.
LogicalResult applyUserPatterns(ModuleOp module,
                                const FrozenRewritePatternSet &patterns,
                                const FrozenRewritePatternSet &normalization);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_USERPATTERNS_H
