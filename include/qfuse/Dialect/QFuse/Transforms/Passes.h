//===- Passes.h - Normalization and fusion ----------------------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_TRANSFORMS_PASSES_H
#define QFUSE_DIALECT_QFUSE_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir {
class RewritePatternSet;
} // namespace mlir

namespace mlir::qfuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "qfuse/Dialect/QFuse/Transforms/Passes.h.inc"

/// Adds the patterns that bring primitives to their normal form.
void populateNormalizationPatterns(RewritePatternSet &patterns);

/// Adds those of them that simplify arithmetic, broadcasts and views where they
/// stand.
void populateSimplificationPatterns(RewritePatternSet &patterns);

/// Adds the pattern that decomposes fused ops: those that `filter` accepts, or
/// all if there is none.
void populateDecompositionPatterns(
    RewritePatternSet &patterns,
    std::function<bool(Operation *)> filter = nullptr);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_TRANSFORMS_PASSES_H
