//===- Slicing.cpp - Slices, joins and pads -------------------------------===//

#include "Frontend/ONNX/Utils/Axes.h"

namespace mlir::qfuse::onnx_import {

/// Exporters write this, or anything larger, for "up to the end".
constexpr int64_t kEndless = INT32_MAX;

/// A slice's start or end as a position from `low` to `high`.
static Index clampBound(Index bound, Index extent, Index low, Index high) {
  if (bound.isConstant() && bound.getConstant() >= kEndless)
    return high;
  if (bound.isConstant() && bound.getConstant() <= -kEndless)
    return minimum(low, high);
  if (bound.isConstant() && bound.getConstant() < 0)
    return minimum(maximum(bound + extent, low), high);
  return minimum(maximum(fromEnd(bound, extent), low), high);
}

/// The indices `start`, `start + step`, ... of an axis.
static Value takeEvery(TensorBuilder &b, Value input, int64_t axis, Index start,
                       Index count, Index step) {
  Value indices =
      b.add(b.mul(b.iota(count), b.fromIndex(step)), b.fromIndex(start));
  return b.gather(input, indices, axis);
}

static Value convertSlice(TensorBuilder &b, Node &n) {
  std::optional<Indices> starts = n.list("starts", 1), ends = n.list("ends", 2);
  if (!starts || !ends)
    return b.fail("the starts or the ends are missing");
  int64_t rank = getRank(n[0]);
  std::optional<Indices> axes = getAxes(b, n, 3, rank, starts->size());
  Indices steps = n.list("steps", 4).value_or(Indices(starts->size(), 1));
  if (!axes || !b.require(llvm::all_equal({starts->size(), ends->size(),
                                           axes->size(), steps.size()}),
                          "starts, ends, axes and steps differ in length"))
    return nullptr;
  starts = spread(*starts, *axes, Indices(rank, 0));
  ends = spread(*ends, *axes, Indices(rank, kEndless));
  steps = spread(steps, *axes, Indices(rank, 1));

  Value result = n[0];
  Indices counts = b.extents(n[0]);
  for (int64_t axis = 0; axis < rank; ++axis) {
    Index &start = (*starts)[axis], &step = steps[axis], extent = counts[axis];
    if (!b.require(1 - equal(step, 0), "a step is 0"))
      return nullptr;
    step = maximum(minimum(step, kEndless), -kEndless);
    Index isBackward = less(step, 0), sign = choose(isBackward, -1, 1);
    Index last = extent - isBackward;
    start = clampBound(start, extent, 0, last);
    Index end = clampBound((*ends)[axis], extent, 0 - isBackward, last);
    counts[axis] = divideUp(maximum((end - start) * sign, 0), step * sign);
    if (isBackward.is(0) && step.isConstant())
      continue;
    result = takeEvery(b, result, axis, start, counts[axis], step);
    start = 0;
    step = 1;
  }
  return b.slice(result, *starts, counts, steps);
}

static Value convertSplit(TensorBuilder &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  if (!axis)
    return nullptr;
  Index extent = b.extent(n[0], *axis);
  int64_t count = n.results.size();
  std::optional<Indices> parts = n.list("split", 1);
  if (!parts || parts->empty()) {
    parts = Indices(count, divideUp(extent, count));
    parts->back() = extent - parts->front() * (count - 1);
  }
  if (int64_t(parts->size()) != count ||
      n.integer("num_outputs", count) != count)
    return b.fail("there must be one part for each output");

  if (auto results = b.split(n[0], *axis, *parts))
    n.results = *results;
  return n.results[0];
}

static Value convertConcat(TensorBuilder &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", std::nullopt, getRank(n[0]));
  return axis ? b.concat(n.getInputs(), *axis) : nullptr;
}

/// Pads an axis with its own elements.
static Value padWithElements(TensorBuilder &b, Value input, int64_t axis,
                             Index low, Index high, StringRef mode) {
  if (low.is(0) && high.is(0))
    return input;
  Index extent = b.extent(input, axis);
  Value at = b.sub(b.iota(extent + low + high), b.fromIndex(low));
  auto modulo = [&](Value position, Index period) {
    return b.remainder(position, b.fromIndex(maximum(period, 1)));
  };
  if (mode == "edge")
    return b.gather(input, b.min(b.max(at, 0), b.fromIndex(extent - 1)), axis);
  // A negative remainder counts from the end.
  if (mode == "wrap")
    return b.gather(input, modulo(at, extent), axis);
  Index period = 2 * extent - 2;
  Value phase = modulo(b.abs(at), period);
  return b.gather(input, b.min(phase, b.sub(b.fromIndex(period), phase)), axis);
}

/// Pads, and cuts where a pad is negative.
static Value padOrCut(TensorBuilder &b, Value input, Indices low, Indices high,
                      StringRef mode, Value fill) {
  int64_t rank = getRank(input);
  bool isConstant = mode == "constant";
  Indices starts, counts = b.extents(input);
  for (int64_t axis = 0; axis < rank; ++axis) {
    for (Index pad : {low[axis], high[axis]})
      if (pad.isConstant() || !pad.isNonNegative())
        b.require(minimum(less(-kEndless, pad), less(pad, kEndless)),
                  "a pad is too large");
    starts.push_back(maximum(0 - low[axis], 0));
    counts[axis] = counts[axis] - starts[axis] - maximum(0 - high[axis], 0);
    low[axis] = maximum(low[axis], 0);
    high[axis] = maximum(high[axis], 0);
    if (isConstant)
      counts[axis] = counts[axis] + low[axis] + high[axis];
    b.require(atMost(0, counts[axis]), "the pads cut more than there is");
  }
  if (b.hasFailed())
    return nullptr;
  // A cut at one end may reach into the constants that pad the other.
  if (isConstant)
    input = b.pad(input, low, high, fill);
  Value result = b.slice(input, starts, counts, Indices(rank, 1));
  if (isConstant)
    return result;
  for (int64_t axis = 0; axis < rank; ++axis)
    result = padWithElements(b, result, axis, low[axis], high[axis], mode);
  return result;
}

static Value convertPad(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  StringRef mode = n.text("mode", "constant");
  if (!llvm::is_contained({"constant", "reflect", "edge", "wrap"}, mode))
    return b.fail("the mode '" + mode + "' is unknown");
  std::optional<Indices> axes = getAxes(b, n, 3, rank, rank);
  if (!axes)
    return nullptr;
  std::optional<Indices> pads =
      n[1] ? b.elements(withLength(b, n[1], 2 * axes->size()))
           : n.list("pads", 1);
  if (!pads || pads->size() != 2 * axes->size())
    return b.fail("there must be two pads for each axis");
  Value fill = n[2]
                   ? b.toScalar(n[2])
                   : b.scalar(getElementTypeOrSelf(n[0]), n.number("value", 0));
  Indices none(rank, 0);
  return padOrCut(b, n[0], spread(*pads, *axes, none),
                  spread(ArrayRef(*pads).drop_front(axes->size()), *axes, none),
                  mode, fill);
}

static Value convertCenterCropPad(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  std::optional<Indices> shape = b.elements(n[1]);
  std::optional<Indices> axes = getAxes(b, n, 2, rank, rank);
  if (!shape || !axes || shape->size() != axes->size())
    return b.fail("there must be one extent for each axis");
  Indices from = b.extents(n[0]), low, high;
  for (auto [extent, target] : llvm::zip(from, spread(*shape, *axes, from))) {
    low.push_back((target - extent) / 2);
    high.push_back(target - extent - low.back());
  }
  return padOrCut(b, n[0], low, high, "constant",
                  b.scalar(getElementTypeOrSelf(n[0]), 0));
}

static Value convertTrilu(TensorBuilder &b, Node &n) {
  Indices extents = b.extents(n[0]);
  std::fill(extents.begin(), extents.end() - 2, 1);
  bool isUpper = n.integer("upper", 1);
  Index diagonal = n[1] ? b.element(n[1]) : 0;
  if (diagonal.isConstant() || !diagonal.isNonNegative())
    diagonal = maximum(minimum(diagonal, kEndless), -kEndless);
  Value isBelow = CausalMaskOp::create(b, b.fromIndex(diagonal - isUpper),
                                       b.sizes(extents));
  return isUpper ? b.select(isBelow, 0, n[0]) : b.select(isBelow, n[0], 0);
}

ArrayRef<Converter> getSlicingConverters() {
  static const Converter table[] = {
      {"CenterCropPad", "t i=1", convertCenterCropPad},
      {"Concat", "T*", convertConcat, "", 4},
      {"Pad", "T i? T? i?", convertPad, "", 2},
      {"Slice", "t i? i? i? i?", convertSlice},
      {"Split", "t i?", convertSplit, "", 2},
      {"Trilu", "t2 i?", convertTrilu},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
