//===- Reduction.cpp - Reductions, softmax and losses ---------------------===//

#include "Shared.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qfuse::onnx_import {

using Axes = ArrayRef<int64_t>;

/// Reduces the axes of a tensor to extent 1.
using Reducer = Value (*)(Emitter &, Value, Axes);

template <ReduceKind kind>
static Value plain(Emitter &b, Value x, Axes axes) {
  return b.reduce(kind, x, axes);
}

static Value sum(Emitter &b, Value x, Axes axes) {
  return b.reduce(ReduceKind::Sum, x, axes);
}

static Value sumOfMagnitudes(Emitter &b, Value x, Axes axes) {
  return sum(b, b.abs(x), axes);
}

static Value sumOfSquares(Emitter &b, Value x, Axes axes) {
  return sum(b, b.mul(x, x), axes);
}

/// Squares leave the range of f32 where their root does not.
static Value rootOfSquares(Emitter &b, Value x, Axes axes) {
  Value squares = sumOfSquares(b, b.cast(x, b.getF64Type()), axes);
  return b.round(b.apply<SqrtOp>(squares), getElementTypeOrSelf(x));
}

static Value logOfSum(Emitter &b, Value x, Axes axes) {
  return b.map<math::LogOp>(sum(b, x, axes));
}

static Value logOfExponentials(Emitter &b, Value x, Axes axes) {
  Value largest = b.reduce(ReduceKind::Max, x, axes);
  Value isFinite = b.compare(Predicate::Lt, b.abs(largest),
                             std::numeric_limits<double>::infinity());
  Value shift = b.select(isFinite, largest, 0);
  return b.add(logOfSum(b, b.apply<ExpOp>(b.sub(x, shift)), axes), shift);
}

/// For axes that are known only at run time: each axis is split in a part that
/// stays and a part that is reduced, one of which has extent 1.
static Value reduceAnyAxes(Emitter &b, Reducer reducer, Value x,
                           ArrayRef<Index> axes) {
  Indices split, kept;
  SmallVector<int64_t> reduced;
  for (auto [axis, extent] : llvm::enumerate(b.extents(x))) {
    Index isReduced = containsAxis(axes, axis);
    kept.push_back(choose(isReduced, 1, extent));
    split.append({kept.back(), choose(isReduced, extent, 1)});
    reduced.push_back(2 * axis + 1);
  }
  return b.reshape(reducer(b, b.reshape(x, split), reduced), kept);
}

template <Reducer reducer>
static Value reduction(Emitter &b, Node &n) {
  int64_t rank = getRank(n[0]);
  std::optional<Indices> axes = n.list("axes", 1).value_or(Indices());
  if (!n.integer("noop_with_empty_axes", 0) && axes->empty())
    axes = llvm::to_vector_of<Index>(axisRange(0, rank));
  if (!(axes = checkAxes(b, *axes, rank)))
    return nullptr;
  std::optional<SmallVector<int64_t>> constants = getConstants(*axes);
  if (constants)
    llvm::sort(*constants);
  Value result = constants ? reducer(b, n[0], *constants)
                           : reduceAnyAxes(b, reducer, n[0], *axes);
  return n.integer("keepdims", 1) ? result : squeeze(b, result, *axes);
}

/// The position of the first or last extreme element. NaN counts as extreme.
static Value findExtreme(Emitter &b, ReduceKind kind, Value x, int64_t axis,
                         bool takesLast) {
  Index extent = b.extent(x, axis);
  Value isExtreme = b.compare(Predicate::Eq, x, b.reduce(kind, x, axis));
  if (isa<FloatType>(getElementTypeOrSelf(x)))
    isExtreme = b.apply<OrOp>(isExtreme, b.apply<IsNaNOp>(x));
  Value positions =
      b.select(isExtreme, b.alongAxis(b.iota(extent), axis, getRank(x)),
               b.fromIndex(takesLast ? 0 : extent));
  return b.reduce(takesLast ? ReduceKind::Max : ReduceKind::Min, positions,
                  axis);
}

template <ReduceKind kind>
static Value argument(Emitter &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  if (!axis || !b.require(less(0, b.extent(n[0], *axis)), "the axis is empty"))
    return nullptr;
  Value result =
      findExtreme(b, kind, n[0], *axis, n.integer("select_last_index", 0));
  return n.integer("keepdims", 1) ? result : b.removeAxes(result, *axis);
}

//===----------------------------------------------------------------------===//
// Softmax
//===----------------------------------------------------------------------===//

using RowFunction = Value (*)(Emitter &, Value, int64_t);

/// Before opset 13, a row is all axes from `axis` on.
static Value applyToRows(Emitter &b, Node &n, RowFunction function, Value x,
                         int64_t opset) {
  int64_t rank = getRank(x);
  std::optional<int64_t> axis = n.axis("axis", opset < 13 ? 1 : -1, rank);
  if (!axis)
    return nullptr;
  if (opset >= 13 || *axis == rank - 1)
    return function(b, x, *axis);
  return b.reshape(function(b, flattenAt(b, x, *axis), 1), b.extents(x));
}

static Value softmax(Emitter &b, Value x, int64_t axis) {
  return SoftmaxOp::create(b, x, axis);
}

static Value logSoftmax(Emitter &b, Value x, int64_t axis) {
  Value shifted = b.sub(x, b.reduce(ReduceKind::Max, x, axis));
  // The maximum's own term is 1, beside which the others could vanish.
  Value isLargest = b.compare(Predicate::Eq, shifted, 0);
  Value ties = sum(b, b.cast(isLargest, getElementTypeOrSelf(x)), axis);
  Value rest = sum(b, b.select(isLargest, 0, b.apply<ExpOp>(shifted)), axis);
  return b.sub(shifted, b.map<math::Log1pOp>(b.add(b.sub(ties, 1), rest)));
}

static Value hardmax(Emitter &b, Value x, int64_t axis) {
  Value positions = b.alongAxis(b.iota(b.extent(x, axis)), axis, getRank(x));
  Value first = findExtreme(b, ReduceKind::Max, x, axis, /*takesLast=*/false);
  return b.cast(b.compare(Predicate::Eq, positions, first),
                getElementTypeOrSelf(x));
}

template <RowFunction function>
static Value rowwise(Emitter &b, Node &n) {
  return applyToRows(b, n, function, n[0], n.opset);
}

Value buildSoftmax(Emitter &b, Node &n, Value input, int64_t opset) {
  return applyToRows(b, n, softmax, input, opset);
}

//===----------------------------------------------------------------------===//
// Losses
//===----------------------------------------------------------------------===//

static Value buildLoss(Emitter &b, Node &n, Value logProbabilities) {
  Type type = getElementTypeOrSelf(logProbabilities);
  Value labels = b.cast(n[1], b.getI64Type()), isIgnored;
  if (n.has("ignore_index")) {
    isIgnored = b.compare(Predicate::Eq, labels,
                          b.fromIndex(n.integer("ignore_index")));
    labels = b.select(isIgnored, 0, labels);
  }
  Value offsets =
      getElementOffsets(b, logProbabilities, b.insertAxis(labels, 1), 1);
  if (!offsets)
    return nullptr;
  Value picked =
      b.gather(b.flatten(logProbabilities), b.removeAxes(offsets, 1), 0);
  Value weights = n[2] ? b.gather(n[2], labels, 0)
                       : b.broadcast(b.scalar(type, 1), b.extents(labels));
  Value losses = b.mul(b.apply<NegOp>(picked), weights);
  if (isIgnored) {
    losses = b.select(isIgnored, 0, losses);
    weights = b.select(isIgnored, 0, weights);
  }

  StringRef mode = n.text("reduction", "mean");
  if (mode == "none")
    return losses;
  if (mode != "sum" && mode != "mean")
    return b.fail("the reduction '" + mode + "' is unknown");
  auto total = [&](Value x) { return b.toScalar(sum(b, b.flatten(x), 0)); };
  return mode == "sum" ? total(losses) : b.div(total(losses), total(weights));
}

static Value convertCrossEntropy(Emitter &b, Node &n) {
  Value logProbabilities = logSoftmax(b, n[0], 1);
  n.set(1, logProbabilities);
  return buildLoss(b, n, logProbabilities);
}

ArrayRef<Converter> getReductionConverters() {
  static const Converter table[] = {
      {"ArgMax", "n1", argument<ReduceKind::Max>},
      {"ArgMin", "n1", argument<ReduceKind::Min>},
      {"Hardmax", "f1", rowwise<hardmax>},
      {"LogSoftmax", "f1", rowwise<logSoftmax>},
      {"NegativeLogLikelihoodLoss", "F2 i1 F=1?",
       [](Emitter &b, Node &n) { return buildLoss(b, n, n[0]); }},
      {"ReduceL1", "n i?", reduction<sumOfMagnitudes>},
      {"ReduceL2", "f i?", reduction<rootOfSquares>, "floats only"},
      {"ReduceLogSum", "f i?", reduction<logOfSum>, "floats only"},
      {"ReduceLogSumExp", "f i?", reduction<logOfExponentials>, "floats only"},
      {"ReduceMax", "t i?", reduction<plain<ReduceKind::Max>>},
      {"ReduceMean", "n i?", reduction<plain<ReduceKind::Mean>>},
      {"ReduceMin", "t i?", reduction<plain<ReduceKind::Min>>},
      {"ReduceProd", "n i?", reduction<plain<ReduceKind::Product>>},
      {"ReduceSum", "n i?", reduction<sum>},
      {"ReduceSumSquare", "n i?", reduction<sumOfSquares>},
      {"Softmax", "f1", rowwise<softmax>},
      {"SoftmaxCrossEntropyLoss", "F2 i1 F=1?", convertCrossEntropy},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
