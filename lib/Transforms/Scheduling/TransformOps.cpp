//===- TransformOps.cpp - qfuse's pattern sets, as ops --------------------===//

#include "Scheduling.h"

#include "Transforms/Fuse/Driver/Phases.h"
#include "mlir/Dialect/PDL/IR/PDL.h"
#include "mlir/Dialect/PDLInterp/IR/PDLInterp.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::qfuse;

#define GET_OP_CLASSES
#include "Transforms/Scheduling/TransformOps.h.inc"
#define GET_OP_CLASSES
#include "Transforms/Scheduling/TransformOps.cpp.inc"

static std::optional<Phase> findPhase(StringRef wanted) {
  for (auto [name, phase] : kPhases)
    if (name == wanted)
      return phase;
  return std::nullopt;
}

static SmallVector<std::string> getDisabled(ApplyFusionPatternsOp op) {
  if (!op.getDisable())
    return {};
  return llvm::to_vector_of<std::string>(
      op.getDisable()->getAsValueRange<StringAttr>());
}

void ApplyNormalizationPatternsOp::populatePatterns(
    RewritePatternSet &patterns) {
  populateNormalizationPatterns(patterns);
}

void ApplyDecompositionPatternsOp::populatePatterns(
    RewritePatternSet &patterns) {
  populateDecompositionPatterns(patterns);
}

void ApplyFusionPatternsOp::populatePatterns(RewritePatternSet &patterns) {
  Phase phase = *findPhase(getPhase());
  populateFusionPatterns(patterns, phase, getDisabled(*this));
  populateNormalizationsBeside(patterns, phase);
}

LogicalResult ApplyFusionPatternsOp::verify() {
  if (!findPhase(getPhase()))
    return emitOpError("names no phase; the phases are ")
           << llvm::join(llvm::make_first_range(kPhases), ", ");
  for (const std::string &name : getDisabled(*this))
    if (llvm::none_of(getFusions(), [&](const Fusion &fusion) {
          return fusion.name == name;
        }))
      return emitOpError("disables '") << name << "', which is no fusion";
  return success();
}

namespace {
struct Extension : transform::TransformDialectExtension<Extension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Extension)

  using Base::Base;

  void init() {
    declareGeneratedDialect<QFuseDialect>();
    declareGeneratedDialect<pdl::PDLDialect>();
    declareGeneratedDialect<pdl_interp::PDLInterpDialect>();
    registerTransformOps<
#define GET_OP_LIST
#include "Transforms/Scheduling/TransformOps.cpp.inc"
        >();
  }
};
} // namespace

void qfuse::registerTransformDialectExtension(DialectRegistry &registry) {
  registry.addExtensions<Extension>();
}
