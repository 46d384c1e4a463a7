//===- Window.cpp - Convolutions and pools --------------------------------===//

#include "Shared.h"

namespace mlir::qfuse::onnx_import {
namespace {

/// How a window slides along the spatial axes of a channels-first tensor.
struct Window {
  SmallVector<int64_t> extents, strides, dilations;

  /// Run-time values where they keep a dynamic extent under a stride.
  Indices low, high;

  int64_t getRank() const { return extents.size(); }
  int64_t getSpan(int64_t axis) const {
    return (extents[axis] - 1) * dilations[axis] + 1;
  }
  std::optional<SmallVector<int64_t>> getStaticPadding() const {
    return getConstants(llvm::to_vector(llvm::concat<const Index>(low, high)));
  }

  /// Pads `input` itself, which leaves the window with no padding.
  Value movePaddingTo(Emitter &b, Value input, Value fill) {
    low.insert(low.begin(), 2, 0);
    high.insert(high.begin(), 2, 0);
    Value padded = b.pad(input, low, high, fill);
    low = high = Indices(getRank(), 0);
    return padded;
  }
};

} // namespace

static bool checkList(Emitter &b, StringRef name, ArrayRef<int64_t> values,
                      size_t count, int64_t least) {
  bool fits =
      values.size() == count && llvm::all_of(values, [&](int64_t value) {
        return value >= least && value <= kMaxWindow;
      });
  return b.require(fits, "the " + name + " must be " + Twine(count) +
                             " fixed numbers from " + Twine(least) + " to " +
                             Twine(kMaxWindow));
}

static bool keepsExtents(Node &n) {
  return n.text("auto_pad", "NOTSET").starts_with("SAME_");
}

/// Divides the padding of an axis between its ends, as `auto_pad` says.
static void splitPadding(Node &n, Window &window, int64_t axis, Index total) {
  window.low[axis] = total / 2;
  window.high[axis] = total - total / 2;
  if (n.text("auto_pad", "NOTSET") != "SAME_UPPER")
    std::swap(window.low[axis], window.high[axis]);
}

static std::optional<Window> readWindow(Emitter &b, Node &n, Value input,
                                        ArrayRef<int64_t> extents) {
  int64_t rank = getRank(input) - 2;
  StringRef mode = n.text("auto_pad", "NOTSET");
  SmallVector<int64_t> ones(rank, 1), pads(2 * rank, 0);
  if (mode == "NOTSET" || mode.empty())
    pads = n.integers("pads", pads);
  else if (!llvm::is_contained({"VALID", "SAME_UPPER", "SAME_LOWER"}, mode))
    b.fail("the auto_pad '" + mode + "' is unknown");
  Window window;
  window.extents.assign(extents);
  window.strides = n.integers("strides", ones);
  window.dilations = n.integers("dilations", ones);
  if (!b.require(rank <= 3, "more than three spatial axes are not supported") ||
      !checkList(b, "window's extents", extents, rank, 1) ||
      !checkList(b, "strides", window.strides, rank, 1) ||
      !checkList(b, "dilations", window.dilations, rank, 1) ||
      !checkList(b, "pads", pads, 2 * rank, 0))
    return std::nullopt;
  window.low.assign(pads.begin(), pads.begin() + rank);
  window.high.assign(pads.begin() + rank, pads.end());

  for (int64_t axis = 0; axis < rank && keepsExtents(n); ++axis) {
    Index extent = b.extent(input, axis + 2), stride = window.strides[axis];
    Index reach =
        (divideUp(extent, stride) - 1) * stride + window.getSpan(axis);
    splitPadding(n, window, axis, maximum(reach - extent, 0));
  }
  return window;
}

static void requireFit(Emitter &b, const Window &window, Value input) {
  for (int64_t axis = 0; axis < window.getRank(); ++axis) {
    Index room =
        b.extent(input, axis + 2) + window.low[axis] + window.high[axis];
    if (room.isConstant())
      b.require(atMost(window.getSpan(axis), room),
                "the window is larger than the padded input");
  }
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

static std::optional<Window> readConvWindow(Emitter &b, Node &n, Value input,
                                            Value weights) {
  RankedTensorType type = getTensorType(weights);
  if (!b.require(type.getRank() == getRank(input) && type.hasStaticShape(),
                 "the weights must have the input's rank and static extents"))
    return std::nullopt;
  return readWindow(b, n, input, type.getShape().drop_front(2));
}

static Value convolve(Emitter &b, Window window, Value input, Value weights,
                      Value bias, int64_t groups) {
  requireFit(b, window, input);
  if (!window.getStaticPadding())
    input = window.movePaddingTo(b, input,
                                 b.scalar(getElementTypeOrSelf(input), 0));
  Value result =
      ConvOp::create(b, toChannelsLast(b, input), weights, window.strides,
                     window.dilations, *window.getStaticPadding(), groups);
  if (bias) {
    b.require(equal(b.extent(bias, 0), b.extent(weights, 0)),
              "the bias must have one element for each output channel");
    result = b.add(result, bias);
  }
  return toChannelsFirst(b, result);
}

Value buildConv(Emitter &b, Node &n, Value input, Value weights, Value bias) {
  std::optional<Window> window = readConvWindow(b, n, input, weights);
  return window
             ? convolve(b, *window, input, weights, bias, n.count("group", 1))
             : nullptr;
}

/// Puts `count - 1` zeros after each element along `axis`.
static Value spreadOut(Emitter &b, Value input, int64_t axis, int64_t count) {
  if (count == 1)
    return input;
  Indices to = b.extents(input), low(to.size() + 1, 0), high = low;
  to[axis] = to[axis] * count;
  high[axis + 1] = count - 1;
  return b.reshape(b.pad(b.insertAxis(input, axis + 1), low, high,
                         b.scalar(getElementTypeOrSelf(input), 0)),
                   to);
}

/// Reverses the window, and swaps input and output channels in each group.
static Value mirrorWeights(Emitter &b, Value weights, Index groups) {
  Indices extents = b.extents(weights);
  Index inputs = extents[0] / groups, outputs = extents[1];
  Index taps = product(ArrayRef(extents).drop_front(2));
  Value grouped = b.reshape(weights, {groups, inputs, outputs, taps});
  Value reversed =
      b.gather(grouped, b.sub(b.fromIndex(taps - 1), b.iota(taps)), 3);
  extents[0] = groups * outputs;
  extents[1] = inputs;
  return b.reshape(b.transpose(reversed, {0, 2, 1, 3}), extents);
}

/// A convolution of the input with zeros between its elements.
static Value convertConvTranspose(Emitter &b, Node &n) {
  std::optional<Window> window = readConvWindow(b, n, n[0], n[1]);
  if (!window)
    return nullptr;
  int64_t rank = window->getRank(), groups = n.count("group", 1);
  SmallVector<int64_t> extra =
      n.integers("output_padding", SmallVector<int64_t>(rank, 0));
  SmallVector<int64_t> shape = n.integers("output_shape");
  if (int64_t(shape.size()) == rank + 2)
    shape.erase(shape.begin(), shape.begin() + 2);
  if (!checkList(b, "output_padding", extra, rank, 0) ||
      (!shape.empty() && !checkList(b, "output_shape", shape, rank, 1)))
    return nullptr;

  Value input = n[0];
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t stride = window->strides[axis], span = window->getSpan(axis);
    Index extent = b.extent(n[0], axis + 2);
    Index full = (extent - 1) * stride + span + extra[axis], grown = 0;
    if (!shape.empty() || keepsExtents(n)) {
      Index target = shape.empty() ? extent * stride : shape[axis];
      splitPadding(n, *window, axis, maximum(full - target, 0));
      grown = maximum(target - full, 0);
    }
    input = spreadOut(b, input, axis + 2, stride);
    Index low = span - 1 - window->low[axis];
    Index high = span - stride + extra[axis] + grown - window->high[axis];
    Index start = maximum(0 - low, 0);
    Index count = extent * stride - start - maximum(0 - high, 0);
    if (!b.require(atMost(0, count), "the pads cut more than there is"))
      return nullptr;
    input = b.slice(input, axis + 2, start, count);
    window->low[axis] = maximum(low, 0);
    window->high[axis] = maximum(high, 0);
    window->strides[axis] = 1;
  }
  return convolve(b, *window, input, mirrorWeights(b, n[1], groups), n[2],
                  groups);
}

//===----------------------------------------------------------------------===//
// Pools
//===----------------------------------------------------------------------===//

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

ArrayRef<Converter> getWindowConverters() {
  static const Converter table[] = {
      {"AveragePool", "f3",
       [](Emitter &b, Node &n) { return buildAveragePool(b, n, n[0]); },
       "up to 3 spatial axes, which are static under auto_pad with strides"},
      {"Conv", "F3 F3 F=1?",
       [](Emitter &b, Node &n) { return buildConv(b, n, n[0], n[1], n[2]); },
       "up to 3 spatial axes; weights of static extents"},
      {"ConvTranspose", "F3 F3 F=1?", convertConvTranspose, "as Conv"},
      {"GlobalAveragePool", "f2", globalPool<ReduceKind::Mean>},
      {"GlobalLpPool", "f2", convertGlobalLpPool, "", 2},
      {"GlobalMaxPool", "f2", globalPool<ReduceKind::Max>},
      {"LpPool", "f3", convertLpPool, "up to 3 spatial axes", 2},
      {"MaxPool", "n3",
       [](Emitter &b, Node &n) { return buildPool(b, n, PoolKind::Max, n[0]); },
       "up to 3 spatial axes; no output of indices"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
