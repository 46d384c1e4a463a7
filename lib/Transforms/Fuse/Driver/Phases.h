//===- Phases.h - The order in which fusions apply --------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_PHASES_H
#define QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_PHASES_H

#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

namespace mlir::qfuse {

/// Each phase, with the name that the transform dialect knows it by.
constexpr std::pair<StringLiteral, Phase> kPhases[] = {
    {"quantized_products", Phase::QuantizedProducts},
    {"pieces", Phase::Pieces},
    {"scores", Phase::Scores},
    {"attention", Phase::Attention},
    {"epilogues", Phase::Epilogues},
    {"quantized_epilogues", Phase::QuantizedEpilogues},
    {"chains", Phase::Chains}};

/// Adds the normalizations that run together with the fusions of `phase`.
void populateNormalizationsBeside(RewritePatternSet &patterns, Phase phase);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_PHASES_H
