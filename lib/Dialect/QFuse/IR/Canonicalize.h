//===- Canonicalize.h - Rewrites that are always exact ----------*- C++ -*-===//
//
// `--canonicalize` runs all of these. Normalization runs them too, beside its
// own patterns, which know more about extents.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_DIALECT_QFUSE_IR_CANONICALIZE_H
#define QFUSE_LIB_DIALECT_QFUSE_IR_CANONICALIZE_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::qfuse {

/// A folded constant may have this many elements even if its operands are
/// smaller.
constexpr int64_t kSmallConstant = 1 << 14;

/// Replaces the one result of `op` by `value`, whose type is compatible.
LogicalResult replaceWith(PatternRewriter &rewriter, Operation *op,
                          Value value);

/// The same with a constant. Fails if `value` is null.
LogicalResult replaceWithConstant(PatternRewriter &rewriter, Operation *op,
                                  ElementsAttr value);

/// Hears of an op that stays as it is because it would be invalid if it knew
/// more about its extents. Such an op fails when it runs. It may be null.
using FaultHandler = void (*)(Operation *op, StringRef fault);

/// Makes `change`, which tells `op` more about extents, unless `op` is then
/// invalid.
LogicalResult refine(PatternRewriter &rewriter, Operation *op,
                     function_ref<void(Operation *)> change,
                     FaultHandler onFault);

/// Gives the result of `op` the shape `shape`. Its users get a cast to the type
/// that it had.
LogicalResult refineResultShape(PatternRewriter &rewriter, Operation *op,
                                ArrayRef<int64_t> shape, FaultHandler onFault);

/// Makes one op of two transposes, two reshapes or two broadcasts.
void populateViewCompositionPatterns(RewritePatternSet &patterns,
                                     FaultHandler onFault);

/// Lets ops see the static extents that casts and constant operands hide.
void populateStaticExtentPatterns(RewritePatternSet &patterns,
                                  FaultHandler onFault);

/// Removes factors of 1, double logical negations and lossless round trips.
void populateElementwiseIdentityPatterns(RewritePatternSet &patterns,
                                         PatternBenefit benefit);

/// What folds beside small constants.
struct FoldingScope {
  /// Results of any size, if an operand is as large.
  bool weights = false;
  /// Ops on 8-bit constants, which the quantized fusions would match.
  bool quantized = false;
};

/// Evaluates elementwise, quantize and dequantize ops on constants.
void populateElementwiseFoldingPatterns(RewritePatternSet &patterns,
                                        FoldingScope scope);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_DIALECT_QFUSE_IR_CANONICALIZE_H
