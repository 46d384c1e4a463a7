//===- DecoderLayers.cpp - Guards and builders of gates and residual norms ===//

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

using namespace mlir;
using namespace mlir::qfuse;

//===----------------------------------------------------------------------===//
// Gates
//===----------------------------------------------------------------------===//

static bool onlyActivates(Value product) {
  auto fused = product.getDefiningOp<FusedMatMulOp>();
  return fused.getActivation() && !fused.getResidual();
}

static bool isLinear(Value product) {
  auto fused = product.getDefiningOp<FusedMatMulOp>();
  return !fused || (!fused.getActivation() && !fused.getResidual());
}

static Verdict haveSameShape(Value gate, Value up) {
  if (ScopedExtents()->sameShape(gate, up))
    return Verdict::accept();
  return Verdict::refuse("the gate is a {0} and what it gates a {1}, which are "
                         "not known to have one shape",
                         gate.getType(), up.getType());
}

static Verdict haveConstantWeights(Value gate, Value up) {
  for (Operation *product : {gate.getDefiningOp(), up.getDefiningOp()})
    if (Value weights = product->getOperand(1);
        !isConstant(weights) || getRank(weights) != 2)
      return Verdict::refuse("the weights of {0} are not one constant matrix",
                             describe(product));
  return Verdict::accept();
}

static Value createGated(PatternRewriter &rewriter, Value root, Value gate,
                         Value up, ActivationAttr activation) {
  return typedLike(
      GatedOp::create(rewriter, root.getLoc(), gate, up, activation), root);
}

static Value gateProducts(PatternRewriter &rewriter, Value root, Value gate,
                          Value up) {
  auto fused = gate.getDefiningOp<FusedMatMulOp>();
  Location loc = fused.getLoc();
  if (fused.getBias())
    gate = FusedMatMulOp::create(rewriter, loc, fused.getLhs(), fused.getRhs(),
                                 fused.getBias(), Value(), ActivationAttr());
  else
    gate = MatMulOp::create(rewriter, loc, fused.getLhs(), fused.getRhs());
  return createGated(rewriter, root, gate, up, fused.getActivationAttr());
}

//===----------------------------------------------------------------------===//
// Residual norms
//===----------------------------------------------------------------------===//

static bool isPlainRms(Value result) {
  auto norm = result.getDefiningOp<LayerNormOp>();
  return norm.getRms() && !norm.getBias();
}

static bool isResidualAdd(Value sum) {
  auto add = sum.getDefiningOp<AddOp>();
  return ScopedExtents()->sameShape(add.getLhs(), add.getRhs());
}

/// The fused op stands where the sum did, for the sum's other users.
static Verdict isReadyAtSum(Value result, Value sum) {
  Value scale = result.getDefiningOp<LayerNormOp>().getScale();
  if (result.getParentBlock() != sum.getParentBlock())
    return Verdict::refuse("the sum is computed outside the norm's block");
  if (scale && !DominanceInfo().properlyDominates(scale, sum.getDefiningOp()))
    return Verdict::refuse("the norm's scale is computed after the sum");
  return Verdict::accept();
}

/// Also replaces the sum.
static Value createResidualNorm(PatternRewriter &rewriter, Value result,
                                Value sum) {
  auto norm = result.getDefiningOp<LayerNormOp>();
  auto add = sum.getDefiningOp<AddOp>();
  Location loc = rewriter.getFusedLoc({norm.getLoc(), add.getLoc()});
  rewriter.setInsertionPoint(add);
  Value both = ResidualNormOp::create(rewriter, loc, add.getLhs(), add.getRhs(),
                                      norm.getScale(), norm.getEpsilonAttr());
  SmallVector<OpFoldResult> shape =
      tensor::getMixedSizes(rewriter, loc, add.getLhs());
  auto pick = [&](int64_t index, Value replaced) {
    OpFoldResult one = rewriter.getIndexAttr(1);
    SmallVector<OpFoldResult> sizes = {one}, steps(shape.size() + 1, one);
    SmallVector<OpFoldResult> offsets(steps.size(), rewriter.getIndexAttr(0));
    sizes.append(shape);
    offsets[0] = rewriter.getIndexAttr(index);
    Value slice = tensor::ExtractSliceOp::create(rewriter, loc, both, offsets,
                                                 sizes, steps);
    return createTypeCast(rewriter, loc,
                          ReshapeOp::create(rewriter, loc, slice, shape),
                          replaced.getType());
  };
  rewriter.replaceAllUsesWith(sum, pick(0, sum));
  return pick(1, result);
}

namespace {
namespace gated {
#include "Transforms/Fuse/Decoder/Gated.inc"
} // namespace gated
namespace residual {
#include "Transforms/Fuse/Decoder/ResidualNorm.inc"
} // namespace residual
} // namespace

namespace mlir::qfuse {
void addDecoderLayers(std::vector<Fusion> &fusions) {
  fusions.push_back(
      {"gated_feed_forward", Phase::Chains, gated::populateWithGenerated});
  fusions.push_back(
      {"residual_norm", Phase::Chains, residual::populateWithGenerated});
  // This entry only makes the name known: frontends make the op.
  fusions.push_back({"append", Phase::Chains, [](RewritePatternSet &) {}});
}
} // namespace mlir::qfuse
