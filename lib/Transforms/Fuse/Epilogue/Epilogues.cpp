//===- Epilogues.cpp - Guards and builders of epilogues and folded norms --===//

#include "Dialect/QFuse/Folding/Folding.h"
#include "Transforms/Guards/SharedGuards.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

namespace {

/// A convolution or a matmul, bare or fused, taken apart.
struct Product {
  explicit Product(Value result) : op(result.getDefiningOp()) {
    weights = op->getOperand(1);
    TypeSwitch<Operation *>(op).Case<FusedConvOp, FusedMatMulOp>(
        [&](auto fused) {
          bias = fused.getBias();
          residual = fused.getResidual();
          activation = fused.getActivationAttr();
        });
  }

  bool isConv() const { return isa<ConvOp, FusedConvOp>(op); }

  /// Builds the fused op that replaces `root`.
  Value build(PatternRewriter &rewriter, Value root) const {
    Location loc = rewriter.getFusedLoc({op->getLoc(), root.getLoc()});
    Value input = op->getOperand(0);
    return TypeSwitch<Operation *, Value>(op)
        .Case<ConvOp, FusedConvOp>([&](auto conv) {
          return FusedConvOp::create(rewriter, loc, root.getType(), input,
                                     weights, bias, residual, activation,
                                     conv.getStrides(), conv.getDilations(),
                                     conv.getPadding(), conv.getGroups());
        })
        .Default([&](Operation *) {
          return FusedMatMulOp::create(rewriter, loc, root.getType(), input,
                                       weights, bias, residual, activation);
        });
  }

  Operation *op;
  Value weights, bias, residual;
  ActivationAttr activation;
};

/// x · factor + shift, for each channel.
struct Affine {
  std::vector<double> factors, shifts;
};

} // namespace

static bool isResidual(Value other, Value product) {
  return other != product && haveSameRank(other, product);
}

static bool isPerChannel(Value operand, Value product) {
  return getRank(operand) == 0 || isVectorAlong(operand, product, -1);
}

static Verdict isOverChannels(BatchNormOp norm) {
  int64_t channels = getRank(norm) - 1;
  if (norm.getAxis() == channels)
    return Verdict::accept();
  return Verdict::refuse(
      "the norm is over axis {0}, the product's channels are "
      "axis {1}",
      norm.getAxis(), channels);
}

static Verdict hasConstantWeights(Value result) {
  Product product(result);
  if (isConstant(product.weights) &&
      (!product.bias || isConstant(product.bias)))
    return Verdict::accept();
  return Verdict::refuse("the weights or the bias of {0} are not constants",
                         describe(product.op));
}

/// What the op of `root` does to the `count` channels of its first operand.
static std::optional<Affine> getAffine(Value root, int64_t count) {
  Operation *op = root.getDefiningOp();
  SmallVector<ConstantData> constants;
  for (Value operand : op->getOperands().drop_front()) {
    ElementsAttr value = evaluateConstant(operand);
    if (!value || (value.size() != 1 && value.size() != count))
      return std::nullopt;
    constants.emplace_back(value);
  }
  Affine affine;
  for (int64_t channel = 0; channel < count; ++channel) {
    auto at = [&](int index) {
      return constants[index].getDouble(constants[index].size() == 1 ? 0
                                                                     : channel);
    };
    double factor = isa<SubOp>(op) ? 1 : isa<DivOp>(op) ? 1 / at(0) : at(0);
    double shift = isa<SubOp>(op) ? -at(0) : 0;
    if (auto norm = dyn_cast<BatchNormOp>(op)) {
      factor /= std::sqrt(at(3) + norm.getEpsilon());
      shift = at(1) - at(2) * factor;
    }
    affine.factors.push_back(factor);
    affine.shifts.push_back(shift);
  }
  return affine;
}

/// The axis of the weights that the output channels lie along.
static int64_t getChannelAxis(const Product &product) {
  return product.isConv() ? 0 : getRank(product.weights) - 1;
}

static int64_t countChannels(const Product &product) {
  return getTensorType(product.weights).getDimSize(getChannelAxis(product));
}

/// A residual may have made the result wider than the weights are.
static bool isBias(Value bias, Value result) {
  Product product(result);
  return isVectorAlong(bias, result, -1) &&
         ScopedExtents()->same(Axis{bias, getRank(bias) - 1},
                               Axis{product.weights, getChannelAxis(product)});
}

/// An infinite factor would make NaN of weights that are 0, and a huge one
/// would overflow them.
static Verdict isFiniteAffine(Value root, Value result) {
  std::optional<Affine> affine =
      getAffine(root, countChannels(Product(result)));
  if (!affine)
    return Verdict::refuse("the parameters of {0} are not constants",
                           describe(root.getDefiningOp()));
  double largest = getElementTypeOrSelf(root).isF16() ? 0x1p8 : 0x1p64;
  for (auto [channel, factor, shift] :
       llvm::enumerate(affine->factors, affine->shifts))
    if (!(std::abs(factor) <= largest) || !std::isfinite(shift))
      return Verdict::refuse("channel {0} is scaled by {1:e} and shifted by "
                             "{2:e}, which the weights cannot hold",
                             channel, factor, shift);
  return Verdict::accept();
}

static Value foldAffine(PatternRewriter &rewriter, Value result, Value root) {
  Product product(result);
  int64_t count = countChannels(product);
  Affine affine = *getAffine(root, count);
  Location loc = result.getLoc();
  if (llvm::count(affine.factors, 1.0) != count)
    product.weights =
        createConstant(rewriter, loc,
                       scaleConstant(evaluateConstant(product.weights),
                                     getChannelAxis(product), affine.factors));
  if (product.bias) {
    ConstantData bias(evaluateConstant(product.bias));
    for (int64_t channel = 0; channel < count; ++channel)
      affine.shifts[channel] +=
          bias.getDouble(channel) * affine.factors[channel];
  }
  auto type = RankedTensorType::get(count, getElementTypeOrSelf(result));
  product.bias =
      createConstant(rewriter, loc, makeConstant(type, affine.shifts));
  countApplication("fold_norm");
  return product.build(rewriter, root);
}

static Value withBias(PatternRewriter &rewriter, Value result, Value root,
                      Value bias) {
  Product product(result);
  bias = createVector(rewriter, bias);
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
namespace fold_norm {
#include "Transforms/Fuse/Epilogue/FoldNorm.inc"
} // namespace fold_norm
} // namespace

namespace mlir::qfuse {
void addEpilogues(std::vector<Fusion> &fusions) {
  fusions.push_back(
      {"conv_epilogue", Phase::Epilogues, conv::populateWithGenerated});
  fusions.push_back(
      {"matmul_epilogue", Phase::Epilogues, matmul::populateWithGenerated});
  fusions.push_back({"fold_norm", Phase::Epilogues,
                     fold_norm::populateWithGenerated,
                     /*isCountedByUse=*/true});
}
} // namespace mlir::qfuse
