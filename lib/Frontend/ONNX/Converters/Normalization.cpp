//===- Normalization.cpp - Batch, layer and other norms -------------------===//

#include "Frontend/ONNX/Converters/Layers.h"
#include "Frontend/ONNX/Rounding.h"
#include "Frontend/ONNX/Utils/Axes.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"

namespace mlir::qfuse::onnx_import {

namespace {
struct Moments {
  Value mean, centered, variance;
};
} // namespace

static Moments getMoments(TensorBuilder &b, Value x, ArrayRef<int64_t> axes) {
  Value mean = b.reduce(ReduceKind::Mean, x, axes), centered = b.sub(x, mean);
  return {mean, centered,
          b.reduce(ReduceKind::Mean, b.mul(centered, centered), axes)};
}

/// Normalizes the last axis. `scale` and `bias` may be null.
static Value normalizeRows(TensorBuilder &b, Node &n, Value x,
                           Value scale = nullptr, Value bias = nullptr,
                           bool isRms = false) {
  return LayerNormOp::create(b, x, scale, bias, n.number("epsilon", 1e-5),
                             isRms);
}

/// Normalizes in the element type of `x`, which has an axis of channels.
static Value buildBatchNorm(TensorBuilder &b, Node &n, Value x) {
  auto read = [&](size_t input) {
    return b.cast(b.flatten(n[input]), getElementTypeOrSelf(x));
  };
  Value mean = read(3), variance = read(4), scale = read(1), bias = read(2);
  double epsilon = n.number("epsilon", 1e-5);
  double momentum = n.number("momentum", 0.9);
  if (!n.integer("training_mode", 0))
    return BatchNormOp::create(b, x, scale, bias, mean, variance, 1, epsilon);

  // Training mode is spelled out, so that no fusion takes it for inference.
  int64_t rank = getRank(x);
  SmallVector<int64_t> axes = axisRange(0, rank);
  axes.erase(axes.begin() + 1);
  Moments batch = getMoments(b, x, axes);
  auto update = [&](size_t output, Value running, Value current) {
    Value next = b.add(b.mul(running, momentum),
                       b.mul(b.flatten(current), 1 - momentum));
    n.set(output, b.round(next, getElementTypeOrSelf(n[output + 2])));
  };
  update(1, mean, batch.mean);
  update(2, variance, batch.variance);
  Value y =
      b.div(batch.centered, b.make<SqrtOp>(b.add(batch.variance, epsilon)));
  return b.add(b.mul(y, b.alongAxis(scale, 1, rank)),
               b.alongAxis(bias, 1, rank));
}

static Value convertBatchNorm(TensorBuilder &b, Node &n) {
  // Without `spatial`, each position may have parameters of its own.
  bool isSpatial = n.integer("spatial", 1);
  for (Value parameter : n.getInputs().drop_front())
    if (getRank(parameter) != 1 &&
        (isSpatial || getRank(parameter) != getRank(n[0]) - 1))
      return b.fail("the scale, bias, mean and variance must have rank 1");
  Value x =
      getRank(n[0]) == 1 || getRank(n[1]) > 1 ? b.flattenAt(n[0], 1) : n[0];
  for (Value parameter : n.getInputs())
    x = b.widen(x, getElementTypeOrSelf(parameter));
  return b.round(b.reshape(buildBatchNorm(b, n, x), b.extents(n[0])),
                 getElementTypeOrSelf(n[0]));
}

template <bool isRms>
static Value convertLayerNorm(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  std::optional<int64_t> axis = n.axis("axis", -1, rank);
  if (!axis)
    return nullptr;
  Value x = widenToStash(b, n, n[0]);
  if (!isRms && (n.wants(1) || n.wants(2))) {
    Moments moments = getMoments(b, b.widen(x), axisRange(*axis, rank));
    Value deviation =
        b.make<SqrtOp>(b.add(moments.variance, n.number("epsilon", 1e-5)));
    Type stashed = n.elementType("stash_type", b.getF32Type());
    if (!stashed)
      return nullptr;
    n.set(1, b.cast(moments.mean, stashed));
    n.set(2, b.cast(b.div(1, deviation), stashed));
  }

  Indices extents = b.extents(n[0]);
  Type type = getElementTypeOrSelf(n[1]);
  auto isRow = [&](Value parameter) {
    return !parameter || (getRank(parameter) == 1 &&
                          b.extent(parameter, 0).isSame(extents.back()));
  };
  if (*axis == rank - 1 && isRow(n[1]) && isRow(n[2]) &&
      type == getElementTypeOrSelf(x))
    return normalizeRows(b, n, x, n[1], n[2], isRms);

  Value rows = *axis == rank - 1 ? x : b.flattenAt(x, *axis);
  Value y = normalizeRows(b, n, rows, nullptr, nullptr, isRms);
  y = b.mul(b.round(b.reshape(y, extents), type), n[1]);
  return n[2] ? b.add(y, n[2]) : y;
}

/// ONNX Runtime's RMS norm, which it keeps in the default domain.
static Value convertSimplifiedLayerNorm(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  std::optional<int64_t> axis = n.axis("axis", -1, rank);
  Type stashed = n.elementType("stash_type", b.getF32Type());
  if (axis && stashed && n.wants(1)) {
    Value x = b.widen(widenToStash(b, n, n[0]));
    Value mean =
        b.reduce(ReduceKind::Mean, b.mul(x, x), axisRange(*axis, rank));
    Value root = b.make<SqrtOp>(b.add(mean, n.number("epsilon", 1e-5)));
    n.set(1, b.cast(b.div(1, root), stashed));
  }
  return convertLayerNorm<true>(b, n);
}

Value normalizeGroups(TensorBuilder &b, Node &n, Value x, int64_t axis,
                      int64_t groups, Value scale, Value bias) {
  Index channels = b.extent(x, axis);
  if (groups && !b.require(equal(channels / groups * groups, channels),
                           "the channels are no multiple of the groups"))
    return nullptr;
  auto asRow = [&](Value vector) {
    return b.insertAxis(b.cast(vector, getElementTypeOrSelf(x)), 0);
  };
  Value scales = asRow(scale), biases = asRow(bias);
  return b.round(GroupNormOp::create(b, x, scales, biases, ActivationAttr(),
                                     axis, groups, n.number("epsilon", 1e-5)),
                 getElementTypeOrSelf(scale));
}

static Value convertInstanceNorm(TensorBuilder &b, Node &n) {
  return normalizeGroups(b, n, n[0], /*axis=*/1, /*groups=*/0, n[1], n[2]);
}

static Value convertGroupNorm(TensorBuilder &b, Node &n) {
  // Before opset 21 there is one scale and bias for each group.
  auto perChannel = [&](Value vector) {
    return b.repeatEach(vector, 0, b.extent(n[0], 1) / b.extent(vector, 0));
  };
  return normalizeGroups(b, n, widenToStash(b, n, n[0]), /*axis=*/1,
                         n.count("num_groups"), perChannel(n[1]),
                         perChannel(n[2]));
}

static Value convertMeanVarianceNorm(TensorBuilder &b, Node &n) {
  bool isOld = n.opset < 9;
  SmallVector<int64_t> given = n.integers("axes", {0, 2, 3});
  if (isOld && n.integer("across_channels", 0))
    given.clear();
  std::optional<Indices> axes =
      checkAxes(b, llvm::to_vector_of<Index>(given), getRank(n[0]));
  if (!axes)
    return nullptr;
  SmallVector<int64_t> sorted = *getConstants(*axes);
  llvm::sort(sorted);
  if (sorted.empty())
    sorted = axisRange(0, getRank(n[0]));
  Moments moments = getMoments(b, n[0], sorted);
  if (isOld && !n.integer("normalize_variance", 1))
    return moments.centered;
  return b.div(moments.centered, b.add(b.make<SqrtOp>(moments.variance),
                                       n.number("epsilon", 1e-9)));
}

static Value convertLpNorm(TensorBuilder &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", -1, getRank(n[0]));
  int64_t order = n.integer("p", 2);
  if (!axis || !b.require(order == 1 || order == 2, "p must be 1 or 2"))
    return nullptr;
  // The norm may leave the input's range, which the quotients never do.
  Value x = b.cast(n[0], b.getF64Type());
  Value norm =
      b.reduce(ReduceKind::Sum, order == 1 ? b.abs(x) : b.mul(x, x), *axis);
  if (order == 2)
    norm = b.make<SqrtOp>(norm);
  return b.round(b.div(x, b.select(b.compare(Predicate::Eq, norm, 0), 1, norm)),
                 getElementTypeOrSelf(n[0]));
}

static Value convertLRN(TensorBuilder &b, Node &n) {
  int64_t size = n.count("size");
  Indices extents = b.extents(n[0]);
  // The window slides over the channels, and the positions take their place.
  Value squares =
      b.reshape(b.mul(n[0], n[0]), {extents[0], extents[1],
                                    product(ArrayRef(extents).drop_front(2))});
  int64_t window[] = {size}, one[] = {1}, pads[] = {(size - 1) / 2, size / 2};
  Value means = PoolOp::create(b, PoolKind::AverageWithPadding, squares, window,
                               one, one, pads);
  Value base = b.add(b.mul(b.reshape(means, extents), n.number("alpha", 1e-4)),
                     n.number("bias", 1));
  return b.div(n[0], b.apply<PowOp>(base, n.number("beta", 0.75)));
}

ArrayRef<Converter> getNormalizationConverters() {
  static const Converter table[] = {
      {"BatchNormalization", "f1 f1 f1 f1 f1", convertBatchNorm,
       "training outputs from opset 14", 7},
      {"GroupNormalization", "F2 F=1 F=1", convertGroupNorm},
      {"InstanceNormalization", "F2 F=1 F=1", convertInstanceNorm},
      {"LayerNormalization", "F1 F F?", convertLayerNorm<false>},
      {"LpNormalization", "f1", convertLpNorm},
      {"LRN", "f2", convertLRN},
      {"MeanVarianceNormalization", "f", convertMeanVarianceNorm},
      {"RMSNormalization", "f1 f", convertLayerNorm<true>},
      {"SimplifiedLayerNormalization", "f1 f", convertSimplifiedLayerNorm},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
