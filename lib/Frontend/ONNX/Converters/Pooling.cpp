//===- Pooling.cpp - Pools ------------------------------------------------===//

#include "Window.h"

namespace mlir::qfuse::onnx_import {

/// Pads the high ends so that windows that start within the input or its low
/// padding count. Returns the result's spatial extents.
static Indices roundUp(Emitter &b, Window &window, Value input,
                       ArrayRef<int64_t> bounds) {
  Indices counts;
  for (int64_t axis = 0; axis < window.getRank(); ++axis) {
    Index stride = window.strides[axis], span = window.getSpan(axis);
    Index front = b.extent(input, axis + 2) + window.low[axis];
    Index slack = front + window.high[axis] - span;
    Index count = divideUp(slack, stride) + 1;
    if (!atMost(stride + window.high[axis] + bounds[axis], span).is(1))
      count = minimum(count, divideUp(front - bounds[axis], stride));
    counts.push_back(maximum(count, 0));
    Index needed = maximum((count - 1) * stride - slack, 0);
    window.high[axis] =
        window.high[axis] + (needed.isConstant() ? needed : stride - 1);
  }
  return counts;
}

/// `kind` is what the node asks for. With `isSum`, the padding that `ceil_mode`
/// adds counts as zeros too.
static Value buildPool(Emitter &b, Node &n, PoolKind kind, Value input,
                       bool isSum = false) {
  std::optional<Window> window =
      readWindow(b, n, input, n.integers("kernel_shape"));
  if (!window)
    return nullptr;
  Type type = getElementTypeOrSelf(input);
  StringRef mode = n.text("auto_pad", "NOTSET");
  bool roundsUp =
      n.integer("ceil_mode", 0) && (mode == "NOTSET" || mode.empty());

  // The high padding that the input holds itself.
  SmallVector<int64_t> held(window->getRank(), 0);
  if (!window->getStaticPadding()) {
    if (kind == PoolKind::Average)
      return b.fail("auto_pad with strides needs static spatial extents");
    input = window->movePaddingTo(b, input,
                                  kind == PoolKind::Max ? lowestValue(b, type)
                                                        : b.scalar(type, 0));
  } else if (roundsUp && kind == PoolKind::AverageWithPadding && !isSum) {
    held = *getConstants(window->high);
    input = window->movePaddingTo(b, input, b.scalar(type, 0));
    kind = PoolKind::Average;
  }
  Indices counts;
  if (roundsUp)
    counts = roundUp(b, *window, input, held);
  requireFit(b, *window, input);

  Value result = PoolOp::create(b, kind, toChannelsLast(b, input),
                                window->extents, window->strides,
                                window->dilations, *window->getStaticPadding());
  for (auto [axis, count] : llvm::enumerate(counts))
    if (!b.hasFailed())
      result = b.slice(result, axis + 1, 0,
                       minimum(count, b.extent(result, axis + 1)));
  return toChannelsFirst(b, result);
}

Value buildAveragePool(Emitter &b, Node &n, Value input) {
  return buildPool(b, n,
                   n.integer("count_include_pad", 0)
                       ? PoolKind::AverageWithPadding
                       : PoolKind::Average,
                   input);
}

Value buildGlobalPool(Emitter &b, ReduceKind kind, Value input) {
  return b.reduce(kind, input, axisRange(2, getRank(input)));
}

static Value convertLpPool(Emitter &b, Node &n) {
  double order = n.count("p", 2), taps = 1;
  Value means = buildPool(b, n, PoolKind::AverageWithPadding,
                          b.apply<PowOp>(b.abs(n[0]), order), /*isSum=*/true);
  for (int64_t extent : n.integers("kernel_shape"))
    taps *= extent;
  return means ? b.apply<PowOp>(b.mul(means, taps), 1 / order) : nullptr;
}

static Value convertGlobalLpPool(Emitter &b, Node &n) {
  double order = n.count("p", 2);
  Value powers = b.apply<PowOp>(b.abs(n[0]), order);
  return b.apply<PowOp>(buildGlobalPool(b, ReduceKind::Sum, powers), 1 / order);
}

template <ReduceKind kind>
static Value globalPool(Emitter &b, Node &n) {
  return buildGlobalPool(b, kind, n[0]);
}

/// The offset in `input` of the first element in each window that is its
/// maximum.
static Value findMaxima(Emitter &b, const Window &window, Value input,
                        Value maxima, bool isColumnMajor) {
  // Each spatial axis becomes two: the window, and the tap within it.
  Indices extents = b.extents(input);
  int64_t rank = 2 + 2 * window.getRank();
  Value planes =
      b.reshape(b.iota(extents[0] * extents[1]), {extents[0], extents[1]});
  Index planeSize = product(ArrayRef(extents).drop_front(2));
  Value offsets = b.mul(planes, b.fromIndex(planeSize));
  Value isMaximum = b.scalar(b.getI1Type(), 1);
  SmallVector<int64_t> taps;
  for (int64_t axis = 0; axis < window.getRank(); ++axis) {
    int64_t place = 2 + 2 * axis;
    Value starts = b.mul(b.iota(b.extent(maxima, place)), window.strides[axis]);
    Value positions =
        b.add(b.insertAxis(b.sub(starts, b.fromIndex(window.low[axis])), 1),
              b.mul(b.iota(window.extents[axis]), window.dilations[axis]));
    Value inside =
        b.min(b.max(positions, 0), b.fromIndex(extents[axis + 2] - 1));
    input = b.gather(input, inside, place);
    maxima = b.insertAxis(maxima, place + 1);
    taps.push_back(place + 1);

    ArrayRef<Index> spatial = ArrayRef(extents).drop_front(2);
    Index stride = product(isColumnMajor ? spatial.take_front(axis)
                                         : spatial.drop_front(axis + 1));
    offsets = b.add(b.insertAxis(b.insertAxis(offsets, place), place),
                    b.mul(inside, b.fromIndex(stride)));
    Indices layout(rank, 1);
    llvm::copy(b.extents(inside), layout.begin() + place);
    isMaximum = b.apply<AndOp>(
        isMaximum,
        b.reshape(b.compare(Predicate::Eq, positions, inside), layout));
  }
  isMaximum = b.apply<AndOp>(
      isMaximum, b.apply<NotOp>(b.compare(Predicate::Lt, input, maxima)));
  Value candidates =
      b.select(isMaximum, offsets, b.fromIndex(product(extents)));
  return b.removeAxes(b.reduce(ReduceKind::Min, candidates, taps), taps);
}

static Value convertMaxPool(Emitter &b, Node &n) {
  Value maxima = buildPool(b, n, PoolKind::Max, n[0]);
  if (maxima && n.wants(1) && !b.hasFailed())
    n.set(1, findMaxima(b, *readWindow(b, n, n[0], n.integers("kernel_shape")),
                        n[0], maxima, n.integer("storage_order", 0)));
  return maxima;
}

static Value convertMaxUnpool(Emitter &b, Node &n) {
  std::optional<Window> window =
      readWindow(b, n, n[0], n.integers("kernel_shape"));
  if (!window)
    return nullptr;
  Indices extents = b.extents(n[0]);
  for (auto [axis, extent] :
       llvm::enumerate(MutableArrayRef(extents).drop_front(2)))
    extent = (extent - 1) * window->strides[axis] + window->getSpan(axis) -
             window->low[axis] - window->high[axis];
  // Runtimes disagree on what the indices mean under another shape.
  if (std::optional<Indices> shape = n.list("output_shape", 2)) {
    b.require(shape->size() == extents.size(), "output_shape has another rank");
    for (auto [given, extent] : llvm::zip(*shape, extents))
      b.require(
          equal(given, extent),
          "an output_shape that the window does not imply is not supported");
  }
  Value zeros = b.broadcast(b.scalar(getElementTypeOrSelf(n[0]), 0), extents);
  Value offsets = checkIndices(b, n[1], product(extents));
  return buildScatter(b, zeros, {b.flatten(zeros), offsets}, n[0], "none");
}

ArrayRef<Converter> getPoolingConverters() {
  static const Converter table[] = {
      {"AveragePool", "f3",
       [](Emitter &b, Node &n) { return buildAveragePool(b, n, n[0]); },
       "up to 3 spatial axes, which are static under auto_pad with strides"},
      {"GlobalAveragePool", "f2", globalPool<ReduceKind::Mean>},
      {"GlobalLpPool", "f2", convertGlobalLpPool, "", 2},
      {"GlobalMaxPool", "f2", globalPool<ReduceKind::Max>},
      {"LpPool", "f3", convertLpPool, "up to 3 spatial axes", 2},
      {"MaxPool", "n3", convertMaxPool, "up to 3 spatial axes"},
      {"MaxUnpool", "f3 i i=1?", convertMaxUnpool,
       "output_shape must be the one that the window implies"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
