//===- Epilogues.cpp - Guards and builders of float epilogues -------------===//

#include "Product.h"

#include "Dialect/QFuse/IR/Ranges.h"
#include "Transforms/Guards/Magnitudes.h"
#include "Transforms/Guards/SharedGuards.h"

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::ranges;

static bool isResidual(Value other, Value product) {
  return other != product && haveSameRank(other, product);
}

/// A residual may have given the result more channels than the weights have.
static bool isBias(Value bias, Value result) {
  Product product(result);
  if (isSplatRow(bias, result))
    return product.countChannels() == getTensorType(result).getShape().back();
  return isVectorAlong(bias, result, -1) &&
         ScopedExtents()->same(Axis{bias, getRank(bias) - 1},
                               Axis{product.weights, product.getChannelAxis()});
}

/// True if `bias` may be added before the bias or the residual that the product
/// has already. Otherwise it becomes the residual or stays apart, in its order.
static bool mayComeEarlier(Value bias, Value result) {
  Product product(result);
  Type type = getElementTypeOrSelf(result);
  if (!product.bias && !product.residual)
    return true;
  // A term below half the last digit of the largest float cannot overflow a
  // sum. Kernels add in f32, but two biases are added in their own type.
  Type sumType = product.bias ? type : Float32Type::get(type.getContext());
  double harmless = getHighest(sumType) * getRoundingError(sumType) / 2;
  return getMagnitudeBound(bias) <= harmless &&
         (!product.bias ||
          getMagnitudeBound(product.bias) <= getMostCancellation(type));
}

static Value withBias(PatternRewriter &rewriter, Value result, Value root,
                      Value bias) {
  Product product(result);
  bias = createRowVector(rewriter, bias, result);
  product.bias =
      product.bias ? AddOp::create(rewriter, root.getLoc(), product.bias, bias)
                   : bias;
  return product.build(rewriter, root);
}

static Value withResidual(PatternRewriter &rewriter, Value result, Value root,
                          Value residual) {
  Product product(result);
  product.residual = residual;
  return product.build(rewriter, root);
}

static Value withActivation(PatternRewriter &rewriter, Value result,
                            Value root) {
  Product product(result);
  product.activation = getActivation(root.getDefiningOp());
  return product.build(rewriter, root);
}

namespace {
namespace conv {
#include "Transforms/Fuse/Epilogue/ConvEpilogue.inc"
} // namespace conv
namespace matmul {
#include "Transforms/Fuse/Epilogue/MatMulEpilogue.inc"
} // namespace matmul
} // namespace

namespace mlir::qfuse {
void addEpilogues(std::vector<Fusion> &fusions) {
  fusions.push_back(
      {"conv_epilogue", Phase::Epilogues, conv::populateWithGenerated});
  fusions.push_back(
      {"matmul_epilogue", Phase::Epilogues, matmul::populateWithGenerated});
}
} // namespace mlir::qfuse
