//===- Detours.h - Undoes what frontends do for want of an op ---*- C++ -*-===//
//
// Upstream's dialects have no padded convolution, no mean and no quantize, so
// frontends spell them at length. These patterns work on the raised primitives,
// beside the simplification patterns, and so serve linalg and TOSA alike.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_TRANSFORMS_NORMALIZE_DETOURS_H
#define QFUSE_LIB_TRANSFORMS_NORMALIZE_DETOURS_H

#include "Frontend/Builder/Raiser.h"
#include "qfuse/Dialect/QFuse/Analysis/Extents.h"

namespace mlir::qfuse::raising {

/// `analysis` must listen to the rewriter that applies the patterns.
void populateViewDetours(RewritePatternSet &patterns, ExtentAnalysis &analysis);
void populateArithmeticDetours(RewritePatternSet &patterns,
                               ExtentAnalysis &analysis);
void populateLayerDetours(RewritePatternSet &patterns,
                          ExtentAnalysis &analysis);
void populateQuantizationDetours(RewritePatternSet &patterns,
                                 ExtentAnalysis &analysis);

/// Adds a pattern that rebuilds an op. It may ask the analysis about the IR,
/// but not about what it builds.
template <typename OpType>
void addDetour(RewritePatternSet &patterns, ExtentAnalysis &analysis,
               Value (*build)(Raiser &, OpType, ExtentAnalysis &)) {
  auto bound = [=, &analysis](Raiser &b, OpType op) {
    return build(b, op, analysis);
  };
  if constexpr (std::is_same_v<OpType, Operation *>)
    addPattern(patterns, "", bound);
  else
    addPattern<OpType>(patterns, bound);
}

/// The operands of the op that defines `value`, if it is an `OpType`, in both
/// orders.
template <typename OpType>
SmallVector<std::pair<Value, Value>, 2> eitherOrder(Value value) {
  auto op = value.getDefiningOp<OpType>();
  if (!op)
    return {};
  return {{op.getLhs(), op.getRhs()}, {op.getRhs(), op.getLhs()}};
}

/// A copy of an op with one result on other operands, with its extents
/// inferred anew.
Value rebuild(Raiser &b, Operation *op, ValueRange operands);

} // namespace mlir::qfuse::raising

#endif // QFUSE_LIB_TRANSFORMS_NORMALIZE_DETOURS_H
