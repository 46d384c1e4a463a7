//===- FoldNorm.cpp - Guards and builders of fold_norm --------------------===//

#include "Product.h"

#include "Dialect/QFuse/Folding/Folding.h"
#include "Dialect/QFuse/IR/Ranges.h"
#include "Transforms/Guards/Magnitudes.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::ranges;

namespace {
/// What a norm, or a piece of one, does to one channel:
/// (x - mean) · factor + shift.
struct Affine {
  double mean = 0, factor = 1, shift = 0;
  /// The deviation of the result, which only a whole norm states.
  std::optional<double> deviation;
};
} // namespace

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
static std::optional<std::vector<Affine>> getAffine(Value root, int64_t count) {
  Operation *op = root.getDefiningOp();
  SmallVector<ConstantData> constants;
  for (Value operand : op->getOperands().drop_front()) {
    ElementsAttr value = evaluateConstant(operand);
    if (!value || (value.size() != 1 && value.size() != count))
      return std::nullopt;
    constants.emplace_back(value);
  }
  std::vector<Affine> channels(count);
  for (int64_t channel = 0; channel < count; ++channel) {
    auto at = [&](int index) {
      return constants[index].getDouble(constants[index].size() == 1 ? 0
                                                                     : channel);
    };
    Affine &affine = channels[channel];
    if (auto norm = dyn_cast<BatchNormOp>(op))
      affine = {at(2), at(0) / std::sqrt(at(3) + norm.getEpsilon()), at(1),
                std::abs(at(0))};
    else if (isa<SubOp>(op))
      affine.mean = at(0);
    else
      affine.factor = isa<DivOp>(op) ? 1 / at(0) : at(0);
  }
  return channels;
}

/// True if `root` is followed by another piece of a norm. A lone product with
/// a constant may as well be the negative half of a PRelu.
static bool continuesAsNorm(Value root) {
  return llvm::any_of(root.getUsers(), [&](Operation *user) {
    return isa<AddOp, MulOp, DivOp>(user) && isConstant(user->getOperand(1)) &&
           isVectorAlong(user->getOperand(1), root, -1);
  });
}

/// The product's bias for each channel.
static std::vector<double> getBiases(const Product &product) {
  std::vector<double> biases(product.countChannels());
  if (product.bias) {
    ConstantData data(evaluateConstant(product.bias));
    for (auto [channel, bias] : llvm::enumerate(biases))
      bias = data.getDouble(channel);
  }
  return biases;
}

/// The constant behind the weights, and its axis of channels.
static std::pair<ElementsAttr, int64_t> getWeights(const Product &product) {
  Value weights = product.weights;
  int64_t axis = product.getChannelAxis();
  if (auto transpose = weights.getDefiningOp<TransposeOp>()) {
    weights = transpose.getInput();
    axis = transpose.getPermutation()[axis];
  }
  return {getConstant(weights), axis};
}

/// The magnitude of each channel's largest weight.
static std::vector<double> getLargestWeights(const Product &product) {
  return std::apply(getLargestAlong, getWeights(product));
}

/// That of its smallest one but 0, or infinity.
static std::vector<double> getSmallestWeights(const Product &product) {
  auto [value, axis] = getWeights(product);
  ConstantData data(value);
  ArrayRef<int64_t> shape = data.getType().getShape();
  int64_t inner = llvm::product_of(shape.drop_front(axis + 1));
  std::vector<double> smallest(shape[axis], HUGE_VAL);
  for (int64_t index : llvm::seq(data.size()))
    if (double size = std::abs(data.getDouble(index)); size != 0) {
      double &least = smallest[index / inner % shape[axis]];
      least = std::min(least, size);
    }
  return smallest;
}

static Verdict hasConstantParameters(Value root, Value result) {
  if (getAffine(root, Product(result).countChannels()))
    return Verdict::accept();
  return Verdict::refuse("the parameters of {0} are not constants",
                         describe(root.getDefiningOp()));
}

/// Accepts if the folded weights and bias neither overflow nor underflow.
static Verdict staysInRange(Value root, Value result) {
  Product product(result);
  Type type = getElementTypeOrSelf(root);
  std::vector<Affine> channels = *getAffine(root, product.countChannels());
  std::vector<double> weights = getLargestWeights(product), sizes;
  for (auto [channel, affine, weight, bias] :
       llvm::enumerate(channels, weights, getBiases(product))) {
    double shift = (bias - affine.mean) * affine.factor + affine.shift;
    weight *= std::abs(affine.factor);
    // A weight that grows must leave its terms as much room as it takes.
    double most = std::abs(affine.factor) > 1
                      ? std::min(getHighest(type), 0x1p64)
                      : getHighest(type);
    if (!(weight <= most && std::abs(shift) <= getHighest(type)))
      return Verdict::refuse("channel {0} is scaled by {1:e} and shifted by "
                             "{2:e}, which the weights cannot hold",
                             channel, affine.factor, shift);
    // Ordinary inputs span the range of f16, so there its weights do not tell
    // how large a channel is.
    sizes.push_back(affine.deviation.value_or(type.isF16() ? 1 : weight));
  }

  // An input in f16 can be large enough to make any one weight count.
  if (type.isF16())
    for (auto [weight, affine, smallest] :
         llvm::zip(weights, channels, getSmallestWeights(product)))
      weight = std::min(weight, smallest * std::abs(affine.factor));

  // Trained networks have dead channels, whose weights may well underflow: such
  // a channel is so small beside the others that its error does not show.
  double error = getRoundingError(type), largest = 0;
  for (double size : sizes)
    largest = std::max(largest, size);
  for (auto [channel, affine, weight, size] :
       llvm::enumerate(channels, weights, sizes)) {
    if (weight == 0 || affine.factor == 1)
      continue;
    double lost = std::min(1.0, error * getLeastNormal(type) / weight);
    if (lost * size > 2 * error * largest)
      return Verdict::refuse("channel {0} is scaled by {1:e}, which makes its "
                             "weights underflow {2}",
                             channel, affine.factor, type);
  }
  return Verdict::accept();
}

/// A norm subtracts the mean and then scales. Once folded, both terms are
/// scaled and rounded first, and the errors stay when the terms cancel.
static Verdict keepsDigits(Value root, Value result) {
  Product product(result);
  std::vector<Affine> channels = *getAffine(root, product.countChannels());
  double size = 0;
  if (root.getDefiningOp<BatchNormOp>()) {
    for (const Affine &affine : channels)
      size = std::max(size, *affine.deviation);
  } else {
    // Without a bias nothing is reordered, and a power of two rounds nothing.
    if (!product.bias || llvm::all_of(channels, [](const Affine &affine) {
          return affine.mean == 0 &&
                 APFloat(affine.factor).getExactInverse(nullptr);
        }))
      return Verdict::accept();
    // A piece states no deviation. Either its input or its result is taken to
    // have a deviation of 1, whichever makes the result smaller.
    double depth =
        static_cast<double>(getTensorType(product.weights).getNumElements()) /
        static_cast<double>(channels.size());
    for (auto [affine, weight] :
         llvm::zip(channels, getLargestWeights(product)))
      size = std::max(size, weight * std::abs(affine.factor));
    size = std::min(1.0, size * std::sqrt(depth));
  }

  double limit = size * getMostCancellation(getElementTypeOrSelf(root));
  for (auto [channel, affine, bias] :
       llvm::enumerate(channels, getBiases(product))) {
    double offset = (bias - affine.mean) * affine.factor;
    if (std::abs(offset) > limit)
      return Verdict::refuse(
          "channel {0} has an offset of {1:e} beside a deviation of {2:e}, so "
          "folding would cancel its digits",
          channel, offset, size);
  }
  return Verdict::accept();
}

static Value foldAffine(PatternRewriter &rewriter, Value result, Value root) {
  Product product(result);
  int64_t count = product.countChannels();
  std::vector<Affine> channels = *getAffine(root, count);
  std::vector<double> factors, biases = getBiases(product);
  for (auto [affine, bias] : llvm::zip(channels, biases)) {
    factors.push_back(affine.factor);
    bias = (bias - affine.mean) * affine.factor + affine.shift;
  }
  Location loc = result.getLoc();
  if (llvm::count(factors, 1.0) != count)
    product.weights =
        createConstant(rewriter, loc,
                       scaleConstant(evaluateConstant(product.weights),
                                     product.getChannelAxis(), factors));
  auto type = RankedTensorType::get(count, getElementTypeOrSelf(result));
  product.bias = createConstant(rewriter, loc, makeConstant(type, biases));
  countApplication("fold_norm");
  return product.build(rewriter, root);
}

namespace {
#include "Transforms/Fuse/Epilogue/FoldNorm.inc"
} // namespace

namespace mlir::qfuse {
void addFoldNorm(std::vector<Fusion> &fusions) {
  fusions.push_back({"fold_norm", Phase::Epilogues, populateWithGenerated,
                     /*isCountedByUse=*/true});
}
} // namespace mlir::qfuse
