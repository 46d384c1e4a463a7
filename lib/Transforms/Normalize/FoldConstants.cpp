//===- FoldConstants.cpp - Which ops on constants are computed ahead ------===//

#include "Normalize.h"

#include "Dialect/QFuse/Folding/Folding.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::qfuse;

/// Joining can double a constant with each op, so a few bytes of input could
/// fill the machine.
static constexpr int64_t kLargestConcat = 1 << 26;

/// A large matrix that only feeds products stays transposed: their kernels pack
/// it from the view, with no copy in between.
static LogicalResult foldTranspose(TransposeOp op, PatternRewriter &rewriter) {
  ElementsAttr input = getConstant(op.getInput());
  if (!input || (input.size() > kSmallConstant &&
                 llvm::all_of(op->getUsers(), isProduct)))
    return failure();
  return replaceWithConstant(rewriter, op,
                             transposeConstant(input, op.getPermutation()));
}

static LogicalResult foldSlice(tensor::ExtractSliceOp op,
                               PatternRewriter &rewriter) {
  ElementsAttr source = getConstant(op.getSource());
  if (!source || op->getNumOperands() != 1 ||
      !verifyInBoundsSlice(op.getSourceType().getShape(), op.getStaticOffsets(),
                           op.getStaticSizes(), op.getStaticStrides())
           .isValid)
    return failure();
  return replaceWithConstant(
      rewriter, op,
      reshapeConstant(sliceConstant(source, op.getStaticOffsets(),
                                    op.getStaticSizes(), op.getStaticStrides()),
                      op.getType().getShape()));
}

static LogicalResult foldConcat(tensor::ConcatOp op,
                                PatternRewriter &rewriter) {
  if (!llvm::all_of(op.getInputs(), isConstant))
    return failure();
  int64_t room = kLargestConcat;
  for (Value piece : op.getInputs()) {
    RankedTensorType type = getTensorType(piece);
    if (!type.hasStaticShape() || !countBytes(type) ||
        (room -= type.getNumElements()) < 0)
      return failure();
  }
  return replaceWithConstant(
      rewriter, op,
      concatConstants(llvm::map_to_vector(op.getInputs(), evaluateConstant),
                      op.getDim()));
}

void qfuse::populateFoldingPatterns(RewritePatternSet &patterns,
                                    bool includeQuantized) {
  populateElementwiseFoldingPatterns(patterns,
                                     {/*weights=*/true, includeQuantized});
  patterns.add(foldTranspose, 5);
  patterns.add(foldSlice, 50);
  patterns.add(foldConcat, 50);
}
