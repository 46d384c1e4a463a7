//===- GroupNorm.cpp - Matchers and builders of group_norm ----------------===//

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {

/// The parts of a group norm. `input` is null for a layer norm that is none.
struct Norm {
  explicit Norm(Value result) {
    if (auto rows = result.getDefiningOp<LayerNormOp>()) {
      epsilon = rows.getEpsilon();
      if (getRank(result) == 3 && !rows.getRms() && rows->getNumOperands() == 1)
        input = rows.getInput();
      return;
    }
    auto op = result.getDefiningOp<GroupNormOp>();
    input = op.getInput();
    // Exporters give an instance norm ones and zeros if it has no parameters.
    if (op.getScale() && !isNumber(op.getScale(), 1))
      scale = op.getScale();
    if (op.getBias() && !isNumber(op.getBias(), 0))
      bias = op.getBias();
    activation = op.getActivationAttr();
    axis = op.getAxis();
    groups = op.getGroups();
    epsilon = op.getEpsilon();
  }

  bool isBare() const { return input && !scale && !bias && !activation; }

  /// Builds the op that replaces `norm` and its reader `root`.
  Value create(PatternRewriter &rewriter, Value norm, Value root) const {
    return GroupNormOp::create(
        rewriter, rewriter.getFusedLoc({norm.getLoc(), root.getLoc()}),
        root.getType(), input, scale, bias, activation, axis, groups, epsilon);
  }

  Value input, scale, bias;
  ActivationAttr activation;
  int64_t axis = 1, groups = 0;
  double epsilon;
};

} // namespace

/// The one axis after the first that `reduce` leaves.
static int64_t getKeptAxis(ReduceOp reduce) {
  int64_t axis = 1;
  while (llvm::is_contained(reduce.getAxes(), axis))
    ++axis;
  return axis;
}

/// Means over the last axis alone are left to `layer_norm`.
static bool areInstanceMeans(Value first, Value second) {
  auto mean = first.getDefiningOp<ReduceOp>();
  auto variance = second.getDefiningOp<ReduceOp>();
  ArrayRef<int64_t> axes = mean.getAxes();
  int64_t rank = getRank(first);
  return mean.getKind() == ReduceKind::Mean &&
         variance.getKind() == ReduceKind::Mean && axes == variance.getAxes() &&
         rank > 2 && int64_t(axes.size()) == rank - 2 && axes.front() != 0 &&
         !axes.equals(rank - 1);
}

static bool isPerChannel(Value parameter, Value norm) {
  if (!haveSameRank(parameter, norm))
    return false;
  int64_t channels = Norm(norm).axis;
  ArrayRef<int64_t> shape = getTensorType(parameter).getShape();
  return llvm::all_of(llvm::seq<int64_t>(1, shape.size()), [&](int64_t axis) {
    return (shape[axis] != 1) == (axis == channels);
  });
}

/// The axis of `whole` that was split to give the instance norm `norm` its
/// channels, if `whole` has the shape from before that split.
static std::optional<int64_t> findChannelAxis(Value whole, Value norm) {
  Norm parts(norm);
  auto split = parts.input.getDefiningOp<ReshapeOp>();
  int64_t groups = getTensorType(norm).getDimSize(parts.axis);
  ScopedExtents extents;
  if (parts.groups || groups <= 0 || !split || getRank(whole) < 2 ||
      !extents->sameShape(split.getInput(), whole) ||
      !extents->same(Axis{whole, 0}, Axis{norm, 0}))
    return std::nullopt;
  Extent wanted = 1, before = 1;
  for (int64_t axis = 1; axis < parts.axis; ++axis)
    wanted = wanted * extents->get(Axis{norm, axis});
  for (int64_t axis = 1; axis < getRank(whole); ++axis) {
    Extent extent = extents->get(Axis{whole, axis});
    std::optional<int64_t> channels = extent.getConstant();
    if (before == wanted && channels && *channels % groups == 0)
      return axis;
    before = before * extent;
  }
  return std::nullopt;
}

static Value createInstanceNorm(PatternRewriter &rewriter, Location loc,
                                Value root, Value mean, Value epsilon) {
  auto reduce = mean.getDefiningOp<ReduceOp>();
  return GroupNormOp::create(rewriter, loc, root.getType(), reduce.getInput(),
                             Value(), Value(), ActivationAttr(),
                             getKeptAxis(reduce), /*groups=*/0,
                             *getUniformValue(epsilon));
}

static Value regroup(PatternRewriter &rewriter, Value norm, Value root) {
  Norm parts(norm);
  parts.groups = getTensorType(norm).getDimSize(parts.axis);
  parts.axis = *findChannelAxis(root, norm);
  parts.input = parts.input.getDefiningOp<ReshapeOp>().getInput();
  return parts.create(rewriter, norm, root);
}

static Value withParameter(PatternRewriter &rewriter, Value norm, Value root,
                           Value parameter, Value Norm::*part) {
  Norm parts(norm);
  Location loc = parameter.getLoc();
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(rewriter, loc, parameter);
  parts.*part = rewriter.createOrFold<ReshapeOp>(
      loc, parameter, ArrayRef<OpFoldResult>{sizes[0], sizes[parts.axis]});
  return parts.create(rewriter, norm, root);
}

static Value withActivation(PatternRewriter &rewriter, Value norm, Value root) {
  Norm parts(norm);
  parts.activation = getActivation(root.getDefiningOp());
  return parts.create(rewriter, norm, root);
}

namespace {
#include "Transforms/Fuse/Norm/GroupNorm.inc"
} // namespace

namespace mlir::qfuse {
void addGroupNorm(std::vector<Fusion> &fusions) {
  fusions.push_back({"group_norm", Phase::Pieces, populateWithGenerated});
}
} // namespace mlir::qfuse
