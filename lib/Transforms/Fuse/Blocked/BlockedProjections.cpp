//===- BlockedProjections.cpp - Merging blocked products of one input -----===//
//
// The merged op lists the matrices, so no weight is copied. The pattern is in
// C++ because it matches any number of products.
//
//===----------------------------------------------------------------------===//

#include "Blocked.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

using namespace mlir;
using namespace mlir::qfuse;

/// True for a product with constant weights and at most a constant bias.
static bool isProjection(BlockedMatMulOp op) {
  return !op.getResidual() && !op.getActivation() && !op.getGated() &&
         !op->use_empty() &&
         llvm::all_of(op->getOperands().drop_front(), getConstant);
}

/// The projections that can be merged with `product`, and itself, in order.
static SmallVector<BlockedMatMulOp> getSiblings(BlockedMatMulOp product) {
  BlockedProduct parts = BlockedProduct::of(product);
  SmallVector<BlockedMatMulOp> siblings;
  for (OpOperand &use : parts.lhs.getUses())
    if (auto other = dyn_cast<BlockedMatMulOp>(use.getOwner());
        other && use.getOperandNumber() == 0 &&
        other->getBlock() == product->getBlock() && isProjection(other) &&
        haveOneFormat(parts, BlockedProduct::of(other)))
      siblings.push_back(other);
  llvm::sort(siblings, [](Operation *lhs, Operation *rhs) {
    return lhs->isBeforeInBlock(rhs);
  });
  return siblings;
}

static LogicalResult mergeSiblings(BlockedMatMulOp product,
                                   PatternRewriter &rewriter) {
  if (!isProjection(product))
    return failure();
  SmallVector<BlockedMatMulOp> siblings = getSiblings(product);
  if (siblings.size() < 2)
    return failure();

  // The merged product takes the place of the first, and needs all constants.
  Operation *first = siblings.front();
  for (Operation *sibling : siblings)
    for (Value operand : sibling->getOperands().drop_front())
      if (Operation *constant = first->getBlock()->findAncestorOpInBlock(
              *operand.getDefiningOp());
          constant && first->isBeforeInBlock(constant))
        rewriter.moveOpBefore(constant, first);
  rewriter.setInsertionPoint(first);
  Location loc = rewriter.getFusedLoc(llvm::map_to_vector(
      siblings, [](Operation *op) { return op->getLoc(); }));
  auto parts = llvm::map_to_vector<2>(siblings, BlockedProduct::of);
  Value merged = joinProducts(rewriter, loc, parts).create(rewriter, loc);

  int64_t rank = getRank(merged), start = 0;
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(rewriter, loc, product.getLhs());
  SmallVector<OpFoldResult> offsets(rank, rewriter.getIndexAttr(0));
  SmallVector<OpFoldResult> steps(rank, rewriter.getIndexAttr(1));
  SmallVector<Value> slices;
  for (auto [sibling, part] : llvm::zip(siblings, parts)) {
    offsets.back() = rewriter.getIndexAttr(start);
    sizes.back() = rewriter.getIndexAttr(part.countRows());
    start += part.countRows();
    Value slice = tensor::ExtractSliceOp::create(rewriter, sibling.getLoc(),
                                                 merged, offsets, sizes, steps);
    slices.push_back(
        createTypeCast(rewriter, sibling.getLoc(), slice, sibling.getType()));
  }
  for (auto [sibling, slice] : llvm::zip(siblings, slices))
    rewriter.replaceOp(sibling, slice);
  countApplication("merge_projections");
  return success();
}

static void populate(RewritePatternSet &patterns) {
  patterns.add(mergeSiblings);
}

namespace mlir::qfuse {
void addBlockedProjections(std::vector<Fusion> &fusions) {
  fusions.push_back({"merge_projections", Phase::Chains, populate});
}
} // namespace mlir::qfuse
