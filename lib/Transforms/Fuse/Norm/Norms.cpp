//===- Norms.cpp - Guards and builders of bn_relu and layer_norm ----------===//

#include "Dialect/QFuse/IR/Ranges.h"
#include "Transforms/Guards/SharedGuards.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Moments/MomentOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::ranges;

/// True if `vector` lies along one axis of `tensor`, whose extent is static.
static bool isChannelVector(Value vector, Value tensor) {
  std::optional<int64_t> axis = getVectorAxis(vector);
  return axis && getTensorType(vector).hasStaticShape() &&
         isVectorAlong(vector, tensor, *axis);
}

/// TOSA's frontends write ReLU as a clamp from 0 to the largest float.
static Verdict isPlainRelu(ClampOp clamp) {
  if (clamp.getLow() == 0 &&
      clamp.getHigh() >= getHighest(getElementTypeOrSelf(clamp)))
    return Verdict::accept();
  return Verdict::refuse("the norm is clamped to [{0}, {1}], and a ReLU clamps "
                         "to [0, inf]",
                         clamp.getLow(), clamp.getHigh());
}

/// Normalization has made a clamp of every select that is a ReLU.
static Verdict keepsNaN(Value select) {
  return Verdict::refuse("{0} turns NaN into 0, and a ReLU keeps it; use Relu, "
                         "or select 0 where x < 0",
                         describe(select.getDefiningOp()));
}

/// The reduction that a few elementwise ops and reshapes make `value` of.
static ReduceOp findReduction(Value value, int depth) {
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0 || !(op->hasTrait<Pointwise>() || isa<ReshapeOp>(op)))
    return dyn_cast_or_null<ReduceOp>(op);
  for (Value operand : op->getOperands())
    if (ReduceOp found = findReduction(operand, depth - 1))
      return found;
  return nullptr;
}

/// `norm` is a batch norm, or the last of its pieces.
static Verdict usesGivenStatistics(Value norm) {
  constexpr int kMostPieces = 4, kDeepestStatistic = 6;
  Operation *piece = norm.getDefiningOp();
  for (int i = 0; i < kMostPieces; ++i) {
    for (Value parameter : piece->getOperands().drop_front())
      if (ReduceOp reduce = findReduction(parameter, kDeepestStatistic))
        return Verdict::refuse(
            "the norm's statistics come from {0}, as in training; export the "
            "model in inference mode to fuse",
            describe(reduce));
    if (isa<BatchNormOp>(piece))
      break;
    piece = piece->getOperand(0).getDefiningOp();
    if (!isa_and_nonnull<AddOp, SubOp, MulOp, DivOp>(piece) ||
        (getRank(piece->getOperand(1)) > 0 &&
         !getVectorAxis(piece->getOperand(1))))
      break;
  }
  return Verdict::accept();
}

/// True for a square root and for its reciprocal.
static bool isDeviation(Value vector) {
  while (auto reshape = vector.getDefiningOp<ReshapeOp>())
    vector = reshape.getInput();
  if (auto inverse = vector.getDefiningOp<DivOp>())
    return isNumber(inverse.getLhs(), 1) && isDeviation(inverse.getRhs());
  if (auto power = vector.getDefiningOp<PowOp>())
    return isNumber(power.getRhs(), 0.5) || isNumber(power.getRhs(), -0.5);
  return vector.getDefiningOp<SqrtOp>() != nullptr;
}

/// Accepts if the factor or divisor of `piece` can be merged into `scale`. Two
/// factors may overflow or underflow together, where one after the other would
/// not.
static Verdict mergesFactors(Value piece, Value scale) {
  Operation *op = piece.getDefiningOp();
  Value vector = op->getOperand(1);
  Type type = getElementTypeOrSelf(piece);
  if (isa<MulOp>(op) && isNumber(scale, 1))
    return Verdict::accept();
  if (!getConstant(vector) || !getConstant(scale)) {
    // A batch norm is defined with its scale over its deviation, in f32.
    if (isDeviation(vector) && !type.isF16())
      return Verdict::accept();
    return Verdict::refuse("{0} stays apart: its factors are not constants, so "
                           "their product with the scale may leave {1}",
                           describe(op), type);
  }

  ConstantData factors(getConstant(vector)), scales(getConstant(scale));
  std::vector<double> products;
  double largest = 0;
  for (int64_t channel : llvm::seq(std::min(factors.size(), scales.size()))) {
    double factor = factors.getDouble(channel), own = scales.getDouble(channel);
    products.push_back(isa<MulOp>(op) ? own * factor : own / factor);
    largest = std::max(largest, std::abs(products.back()));
  }
  // Beside channels of ordinary size, one that underflows f32 is a dead one.
  bool mayUnderflow = !type.isF16() && largest >= 0x1p-32;
  for (auto [channel, product] : llvm::enumerate(products))
    if (product != 0 && !isNormal(product, type) &&
        !(mayUnderflow && std::abs(product) < 1))
      return Verdict::refuse("{0} stays apart: channel {1} would be scaled by "
                             "{2:e}, which {3} cannot hold",
                             describe(op), channel, product, type);
  return Verdict::accept();
}

static Verdict isOverLastAxis(ReduceOp reduce) {
  int64_t last = getRank(reduce) - 1;
  if (reduce.getAxes().equals(last))
    return Verdict::accept();
  return Verdict::refuse(
      "the mean is over axes [{0}], and a layer norm's over axis {1} alone",
      llvm::make_range(reduce.getAxes().begin(), reduce.getAxes().end()), last);
}

/// A vector of `number`s, as long as `like` has elements.
static Value createFilled(PatternRewriter &rewriter, Value like,
                          double number) {
  RankedTensorType type = getTensorType(like);
  return createConstant(
      rewriter, like.getLoc(),
      makeConstant(type.clone(ArrayRef(type.getNumElements())),
                   ArrayRef(number)));
}

/// `rectified` under the upper bound of `clamp`, which turns infinity into the
/// largest float.
static Value capLike(PatternRewriter &rewriter, Value rectified, Value clamp) {
  auto op = clamp.getDefiningOp<ClampOp>();
  if (op.isRelu())
    return rectified;
  return typedLike(ClampOp::create(rewriter, op.getLoc(), rectified, -HUGE_VAL,
                                   op.getHigh()),
                   clamp);
}

static Value createRmsNorm(PatternRewriter &rewriter, Location loc, Value root,
                           Value input, Value epsilon) {
  return LayerNormOp::create(rewriter, loc, root.getType(), input, Value(),
                             Value(), *getUniformValue(epsilon), /*rms=*/true);
}

static Value createCentered(PatternRewriter &rewriter, Location loc, Value norm,
                            Value input) {
  LayerNormOp copy = norm.getDefiningOp<LayerNormOp>().clone();
  copy.getInputMutable().set(input);
  copy.setRms(false);
  copy->setLoc(loc);
  rewriter.insert(copy);
  return copy;
}

/// `sum` is the variance plus `epsilon`.
static Value createMomentNorm(PatternRewriter &rewriter, Location loc,
                              Value root, Value input, Value epsilon,
                              Value sum) {
  bool clamped = sum.getDefiningOp<AddOp>().getLhs().getDefiningOp<ClampOp>();
  return MomentNormOp::create(rewriter, loc, root.getType(), input, Value(),
                              Value(), *getUniformValue(epsilon), clamped);
}

template <typename Norm>
static Value extendNorm(PatternRewriter &rewriter, Value norm, Value root,
                        Value vector, MutableOperandRange (Norm::*getPart)()) {
  Norm copy = norm.getDefiningOp<Norm>().clone();
  (copy.*getPart)().assign(createRowVector(rewriter, vector, norm));
  copy->setLoc(rewriter.getFusedLoc({norm.getLoc(), root.getLoc()}));
  rewriter.insert(copy);
  return typedLike(copy, root);
}

namespace {
namespace bn_relu {
#include "Transforms/Fuse/Norm/BNRelu.inc"
} // namespace bn_relu
namespace layer_norm {
#include "Transforms/Fuse/Norm/LayerNorm.inc"
} // namespace layer_norm
} // namespace

namespace mlir::qfuse {
void addNorms(std::vector<Fusion> &fusions) {
  fusions.push_back({"bn_relu", Phase::Chains, bn_relu::populateWithGenerated});
  fusions.push_back(
      {"layer_norm", Phase::Pieces, layer_norm::populateWithGenerated});
}
} // namespace mlir::qfuse
