//===- Pooling.cpp - Pools ------------------------------------------------===//

#include "Frontend/ONNX/Converters/Layers.h"
#include "Frontend/ONNX/Utils/Offsets.h"
#include "Frontend/ONNX/Utils/ScalarLoops.h"
#include "Frontend/ONNX/Utils/Window.h"

namespace mlir::qfuse::onnx_import {

/// Pads the high ends so that windows that start within the input or its low
/// padding count. Returns the result's spatial extents.
static Indices roundUp(TensorBuilder &b, Window &window, Value input,
                       ArrayRef<int64_t> bounds) {
  Indices counts;
  for (int64_t axis = 0; axis < window.getRank(); ++axis) {
    Index stride = window.strides[axis],
          dilated = window.getDilatedExtent(axis);
    Index front = b.extent(input, axis + 2) + window.low[axis];
    Index slack = front + window.high[axis] - dilated;
    Index count = divideUp(slack, stride) + 1;
    if (!atMost(stride + window.high[axis] + bounds[axis], dilated).is(1))
      count = minimum(count, divideUp(front - bounds[axis], stride));
    counts.push_back(maximum(count, 0));
    Index needed = maximum((count - 1) * stride - slack, 0);
    window.high[axis] =
        window.high[axis] + (needed.isConstant() ? needed : stride - 1);
  }
  return counts;
}

/// `kind` is what the node asks for. With `countsOverhang`, the padding that
/// `ceil_mode` adds counts as zeros too.
static Value buildPool(TensorBuilder &b, Node &n, PoolKind kind, Value input,
                       bool countsOverhang = false) {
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
    if (kind == PoolKind::Average) {
      // A pool of ones gives the share of each window that is no padding.
      Indices plane = b.extents(input);
      plane[0] = plane[1] = 1;
      Value shares = buildPool(b, n, PoolKind::AverageWithPadding,
                               b.broadcast(b.scalar(type, 1), plane));
      return b.div(buildPool(b, n, PoolKind::AverageWithPadding, input),
                   shares);
    }
    input = window->movePaddingTo(
        b, input, kind == PoolKind::Max ? b.lowest(type) : b.scalar(type, 0));
  } else if (roundsUp && kind == PoolKind::AverageWithPadding &&
             !countsOverhang) {
    held = *getConstants(window->high);
    input = window->movePaddingTo(b, input, b.scalar(type, 0));
    kind = PoolKind::Average;
  }
  Indices counts;
  if (roundsUp)
    counts = roundUp(b, *window, input, held);
  requireFit(b, *window, input);

  Value result = PoolOp::create(b, kind, b.toChannelsLast(input),
                                window->extents, window->strides,
                                window->dilations, *window->getStaticPadding());
  for (auto [axis, count] : llvm::enumerate(counts))
    if (!b.hasFailed())
      result = b.slice(result, axis + 1, 0,
                       minimum(count, b.extent(result, axis + 1)));
  return b.toChannelsFirst(result);
}

Value buildAveragePool(TensorBuilder &b, Node &n, Value input) {
  if (!n.integer("count_include_pad", 0))
    return buildPool(b, n, PoolKind::Average, input);
  // The specification does not say whether the part of a last window that
  // `ceil_mode` lets overhang is padding. PyTorch, whose windows are never
  // dilated, does not count it, and the models that it exports rely on that.
  // ONNX's reference counts it, and is the only source for dilated windows.
  bool isDilated = llvm::any_of(n.integers("dilations"),
                                [](int64_t step) { return step > 1; });
  return buildPool(b, n, PoolKind::AverageWithPadding, input,
                   /*countsOverhang=*/isDilated);
}

Value buildGlobalPool(TensorBuilder &b, ReduceKind kind, Value input) {
  return b.reduce(kind, input, axisRange(2, getRank(input)));
}

/// Powers soon leave the range of f32 where their root does not.
static Value widePowers(TensorBuilder &b, Value input, double order) {
  return b.apply<PowOp>(b.abs(b.cast(input, b.getF64Type())), order);
}

static Value convertLpPool(TensorBuilder &b, Node &n) {
  double order = n.count("p", 2), taps = 1;
  Value means = buildPool(b, n, PoolKind::AverageWithPadding,
                          widePowers(b, n[0], order), /*countsOverhang=*/true);
  if (!means)
    return nullptr;
  for (int64_t extent : n.integers("kernel_shape"))
    taps *= extent;
  return b.round(b.apply<PowOp>(b.mul(means, taps), 1 / order),
                 getElementTypeOrSelf(n[0]));
}

static Value convertGlobalLpPool(TensorBuilder &b, Node &n) {
  double order = n.count("p", 2);
  Value sums = buildGlobalPool(b, ReduceKind::Sum, widePowers(b, n[0], order));
  return b.round(b.apply<PowOp>(sums, 1 / order), getElementTypeOrSelf(n[0]));
}

template <ReduceKind kind>
static Value globalPool(TensorBuilder &b, Node &n) {
  return buildGlobalPool(b, kind, n[0]);
}

/// The row-major offset in `input` of the first element in each window that is
/// its maximum, or NaN.
static Value findMaxima(TensorBuilder &b, const Window &window, Value input,
                        Value maxima) {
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

    Index stride = product(ArrayRef(extents).drop_front(axis + 3));
    offsets = b.add(b.insertAxis(b.insertAxis(offsets, place), place),
                    b.mul(inside, b.fromIndex(stride)));
    Indices layout(rank, 1);
    llvm::copy(b.extents(inside), layout.begin() + place);
    isMaximum = b.apply<AndOp>(
        isMaximum,
        b.reshape(b.compare(Predicate::Eq, positions, inside), layout));
  }
  Value isTaken = b.compare(Predicate::Eq, input, maxima);
  if (isa<FloatType>(getElementTypeOrSelf(input)))
    isTaken = b.apply<OrOp>(isTaken, b.make<IsNaNOp>(input));
  isMaximum = b.apply<AndOp>(isMaximum, isTaken);
  Value candidates =
      b.select(isMaximum, offsets, b.fromIndex(product(extents)));
  return b.removeAxes(b.reduce(ReduceKind::Min, candidates, taps), taps);
}

/// Renumbers row-major offsets so that the first spatial axis runs fastest.
static Value toColumnMajor(TensorBuilder &b, Value offsets,
                           ArrayRef<Index> spatial) {
  Value within = b.fromIndex(0);
  for (Index extent : llvm::reverse(spatial)) {
    Value size = b.fromIndex(extent);
    within = b.add(b.mul(within, size), b.remainder(offsets, size));
    offsets = b.div(offsets, size);
  }
  return b.add(b.mul(offsets, b.fromIndex(product(spatial))), within);
}

static Value convertMaxPool(TensorBuilder &b, Node &n) {
  bool isColumnMajor = n.integer("storage_order", 0);
  Value maxima = buildPool(b, n, PoolKind::Max, n[0]);
  if (!maxima || !n.wants(1) || b.hasFailed())
    return maxima;
  Value offsets = findMaxima(
      b, *readWindow(b, n, n[0], n.integers("kernel_shape")), n[0], maxima);
  if (isColumnMajor)
    offsets = toColumnMajor(b, offsets,
                            ArrayRef<Index>(b.extents(n[0])).drop_front(2));
  n.set(1, offsets);
  return maxima;
}

static Value convertNhwcMaxPool(TensorBuilder &b, Node &n) {
  Value maxima = buildPool(b, n, PoolKind::Max, b.toChannelsFirst(n[0]));
  return maxima ? b.toChannelsLast(maxima) : nullptr;
}

static Value convertMaxUnpool(TensorBuilder &b, Node &n) {
  std::optional<Window> window =
      readWindow(b, n, n[0], n.integers("kernel_shape"));
  if (!window)
    return nullptr;
  Indices extents = b.extents(n[0]);
  for (auto [axis, extent] :
       llvm::enumerate(MutableArrayRef(extents).drop_front(2)))
    extent = (extent - 1) * window->strides[axis] +
             window->getDilatedExtent(axis) - window->low[axis] -
             window->high[axis];
  if (std::optional<Indices> shape = n.list("output_shape", 2)) {
    b.require(shape->size() == extents.size(), "output_shape has another rank");
    extents = *shape;
  }
  Value values = b.flatten(n[0]);
  Value offsets = b.flatten(b.cast(n[1], b.getI64Type()));
  Index count = b.extent(values, 0), size = product(extents);
  if (!b.require(equal(b.extent(offsets, 0), count),
                 "the values do not fit the indices"))
    return nullptr;
  auto place = [&](Value image, ArrayRef<Index> at) {
    Index offset = checkIndex(b, load(b, offsets, at), size);
    return store(b, load(b, values, at), image, offset);
  };
  Value zeros = b.broadcast(b.scalarLike(values, 0), extents);
  return b.reshape(updateEach(b, b.flatten(zeros), count, place), extents);
}

ArrayRef<Converter> getPoolingConverters() {
  static const Converter table[] = {
      {"AveragePool", "f3",
       [](TensorBuilder &b, Node &n) { return buildAveragePool(b, n, n[0]); },
       "up to 3 spatial axes"},
      {"GlobalAveragePool", "f2", globalPool<ReduceKind::Mean>},
      {"GlobalLpPool", "f2", convertGlobalLpPool, "", 2},
      {"GlobalMaxPool", "f2", globalPool<ReduceKind::Max>},
      {"LpPool", "f3", convertLpPool, "up to 3 spatial axes", 2},
      {"MaxPool", "n3", convertMaxPool, "up to 3 spatial axes"},
      {"MaxUnpool", "f3 i i=1?", convertMaxUnpool, "up to 3 spatial axes"},
      {"com.microsoft.NhwcMaxPool", "n3", convertNhwcMaxPool, "as MaxPool"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
