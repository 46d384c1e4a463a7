//===- Normalize.h - The parts of normalization -----------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_NORMALIZE_NORMALIZE_H
#define QFUSE_LIB_TRANSFORMS_NORMALIZE_NORMALIZE_H

#include "Dialect/QFuse/IR/Canonicalize.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

namespace mlir::qfuse {

/// A bound that no settling set of patterns reaches.
constexpr int kMostRounds = 32;

/// All normalization patterns but those of the layout.
void populateLocalPatterns(RewritePatternSet &patterns);

void populateArithmeticPatterns(RewritePatternSet &patterns);
void populateBroadcastPatterns(RewritePatternSet &patterns);
void populateHoistingPatterns(RewritePatternSet &patterns);
void populateLayoutPatterns(RewritePatternSet &patterns);
void populateLogicPatterns(RewritePatternSet &patterns);
void populateProductPatterns(RewritePatternSet &patterns);
void populateDequantizePatterns(RewritePatternSet &patterns);
void populateReductionPatterns(RewritePatternSet &patterns);
void populateSoftmaxPatterns(RewritePatternSet &patterns);
void populateStatisticPatterns(RewritePatternSet &patterns);
void populateTypePatterns(RewritePatternSet &patterns);
void populateViewPatterns(RewritePatternSet &patterns);
void populateWindowPatterns(RewritePatternSet &patterns);

/// Finds `qfuse.quantize` in its pieces. A cast turns NaN into 0, and a
/// quantize into the lowest integer, so the normal form keeps that 0 at some
/// cost.
void populateExactQuantizePatterns(RewritePatternSet &patterns);

/// The same, for casts from dialects that leave NaN undefined.
void populateQuantizePatterns(RewritePatternSet &patterns);

/// Ops on 8-bit constants are what the quantized fusions match, so they fold
/// only with `includeQuantized`.
void populateFoldingPatterns(RewritePatternSet &patterns,
                             bool includeQuantized);

/// Replaces each index value by the earliest one that is provably equal, so
/// that no `tensor.dim` keeps an op alive. Needs a FusionScope.
void resolveExtents(Operation *root);

/// Applies `patterns`, which include the normalization patterns, and CSE until
/// nothing changes. Needs a FusionScope. Fails if the patterns never settle.
LogicalResult rewriteToFixedPoint(Operation *root,
                                  const FrozenRewritePatternSet &patterns,
                                  int rounds = kMostRounds);

/// Inlines the private functions of a module that hold primitives.
void inlinePrivateFunctions(Operation *root);

/// Builds each attention block that has views inside it again without them, and
/// says whether there was one. Needs a FusionScope, and normalized IR.
bool layOutAttention(Operation *root);

/// Brings `root` to the normal form: `rewriteToFixedPoint`, and the two steps
/// above, which are no local patterns.
LogicalResult normalize(Operation *root,
                        const FrozenRewritePatternSet &patterns,
                        int rounds = kMostRounds);

/// The FaultHandler of normalization. If `op` always runs, the current scope
/// keeps the fault as a contradiction.
void noteContradiction(Operation *op, StringRef fault);

inline LogicalResult refine(PatternRewriter &rewriter, Operation *op,
                            function_ref<void(Operation *)> change) {
  return refine(rewriter, op, change, noteContradiction);
}

/// Emits the contradiction of the current scope, if it has one.
LogicalResult reportContradiction();

/// A copy of `op`, which has the ExtentOpInterface, on other operands, with the
/// result type that they imply. `adjust` may first change its attributes.
Value rebuild(PatternRewriter &rewriter, Operation *op, ValueRange operands,
              function_ref<void(Operation *)> adjust = nullptr);

/// For each axis of `coarse`, the run of axes of `fine` whose product it
/// provably is. Nothing if the shapes are not related so.
std::optional<SmallVector<SmallVector<int64_t>>> getAxisGroups(Value coarse,
                                                               Value fine);

/// How many elements each result of `reduce` is made of, if that is static.
std::optional<double> countTerms(ReduceOp reduce);

/// True for a transpose from a convolution's layout to channels-first. Such a
/// one sinks, so no other pattern may raise it.
bool isLayoutChange(TransposeOp transpose);

/// True for an elementwise op, counting quantization with one scale.
bool isElementwise(Operation *op);

/// The softmax whose result reaches `value` through a few elementwise ops and
/// views, or null.
Operation *findSoftmaxAbove(Value value);

/// True if a matrix product reaches `value`, or `value` reaches one, through a
/// few elementwise ops and views.
bool followsProduct(Value value);
bool precedesProduct(Value value);

/// True if `value` reaches a softmax in the same way.
bool precedesSoftmax(Value value);

/// True for a float or quantized matrix product.
bool isProduct(Operation *op);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_NORMALIZE_NORMALIZE_H
