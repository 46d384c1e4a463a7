//===- Projections.cpp - Merging float projections ------------------------===//

#include "Projections.h"

#include "Dialect/QFuse/Folding/Folding.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

using namespace mlir;
using namespace mlir::qfuse;

static Value getBias(Operation *product) {
  auto fused = dyn_cast<FusedMatMulOp>(product);
  return fused ? Value(fused.getBias()) : Value();
}

/// True for a product with constant weights and at most a constant bias, whose
/// result is only reshaped or gated.
static bool isProjection(Operation *op) {
  auto fused = dyn_cast<FusedMatMulOp>(op);
  if (fused ? fused.getResidual() || fused.getActivation() : !isa<MatMulOp>(op))
    return false;
  Value weights = op->getOperand(1);
  return getRank(weights) == 2 && getElementTypeOrSelf(weights).isFloat() &&
         hasKernel(op->getOperand(0)).isAccepted() &&
         hasKernel(weights).isAccepted() && isConstant(weights) &&
         (!getBias(op) || isConstant(getBias(op))) && !op->use_empty() &&
         llvm::all_of(op->getUsers(),
                      llvm::IsaPred<GatedOp, ReshapeOp, tensor::DimOp>);
}

/// The projections of `input` in the block of `product`, in order.
static SmallVector<Operation *> getSiblings(Operation *product, Value input) {
  SmallVector<Operation *> siblings;
  for (OpOperand &use : input.getUses())
    if (Operation *user = use.getOwner();
        use.getOperandNumber() == 0 &&
        user->getBlock() == product->getBlock() && isProjection(user) &&
        getTensorType(user->getOperand(1)).getDimSize(0) ==
            getTensorType(product->getOperand(1)).getDimSize(0))
      siblings.push_back(user);
  llvm::sort(siblings, [](Operation *lhs, Operation *rhs) {
    return lhs->isBeforeInBlock(rhs);
  });
  return siblings;
}

/// The weights side by side. Transposed weights are joined as they are stored.
static Value mergeWeights(PatternRewriter &rewriter, Location loc,
                          ArrayRef<Value> all) {
  bool transposed = llvm::all_of(all, [](Value weights) {
    return weights.getDefiningOp<TransposeOp>() != nullptr;
  });
  auto pieces = llvm::map_to_vector(all, [&](Value weights) {
    return evaluateConstant(transposed ? weights.getDefiningOp()->getOperand(0)
                                       : weights);
  });
  Value merged = createConstant(rewriter, loc,
                                concatConstants(pieces, transposed ? 0 : 1));
  return transposed ? TransposeOp::create(rewriter, loc, merged,
                                          ArrayRef<int64_t>{1, 0})
                    : merged;
}

static Value mergeBiases(PatternRewriter &rewriter, Location loc,
                         ArrayRef<Operation *> siblings) {
  if (llvm::none_of(siblings, getBias))
    return nullptr;
  auto pieces = llvm::map_to_vector(siblings, [&](Operation *op) {
    RankedTensorType weights = getTensorType(op->getOperand(1));
    return getBias(op) ? evaluateConstant(getBias(op))
                       : makeConstant(weights.clone(weights.getShape().back()),
                                      ArrayRef(0.0));
  });
  return createConstant(rewriter, loc, concatConstants(pieces, 0));
}

void qfuse::mergeProjections(PatternRewriter &rewriter,
                             ArrayRef<Operation *> siblings,
                             ArrayRef<Value> weights,
                             function_ref<Value(Location, Value)> build) {
  rewriter.setInsertionPoint(siblings.front());
  Location loc = rewriter.getFusedLoc(llvm::map_to_vector(
      siblings, [](Operation *op) { return op->getLoc(); }));
  Value input = siblings.front()->getOperand(0);
  Value merged = build(loc, mergeWeights(rewriter, loc, weights));

  int64_t rank = getRank(merged), start = 0;
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(rewriter, loc, input);
  SmallVector<OpFoldResult> offsets(rank, rewriter.getIndexAttr(0));
  SmallVector<OpFoldResult> steps(rank, rewriter.getIndexAttr(1));
  SmallVector<Value> slices;
  for (auto [sibling, matrix] : llvm::zip(siblings, weights)) {
    int64_t width = getTensorType(matrix).getDimSize(1);
    offsets.back() = rewriter.getIndexAttr(std::exchange(start, start + width));
    sizes.back() = rewriter.getIndexAttr(width);
    Value slice = tensor::ExtractSliceOp::create(rewriter, sibling->getLoc(),
                                                 merged, offsets, sizes, steps);
    slices.push_back(createTypeCast(rewriter, sibling->getLoc(), slice,
                                    sibling->getResult(0).getType()));
  }
  for (auto [sibling, slice] : llvm::zip(siblings, slices))
    rewriter.replaceOp(sibling, slice);
  countApplication("merge_projections");
}

template <typename Op>
static LogicalResult mergeSiblings(Op product, PatternRewriter &rewriter) {
  if (!isProjection(product))
    return failure();
  Value input = product.getLhs();
  SmallVector<Operation *> siblings = getSiblings(product, input);
  if (siblings.size() < 2)
    return failure();
  auto weights = llvm::map_to_vector(
      siblings, [](Operation *op) { return op->getOperand(1); });
  auto build = [&](Location loc, Value merged) -> Value {
    if (Value bias = mergeBiases(rewriter, loc, siblings))
      return FusedMatMulOp::create(rewriter, loc, input, merged, bias, Value(),
                                   ActivationAttr());
    return MatMulOp::create(rewriter, loc, input, merged);
  };
  mergeProjections(rewriter, siblings, weights, build);
  return success();
}

static void populate(RewritePatternSet &patterns) {
  patterns.add(mergeSiblings<MatMulOp>);
  patterns.add(mergeSiblings<FusedMatMulOp>);
}

namespace mlir::qfuse {
void addProjections(std::vector<Fusion> &fusions) {
  fusions.push_back(
      {"merge_projections", Phase::Chains, populate, /*isCountedByUse=*/true});
}
} // namespace mlir::qfuse
