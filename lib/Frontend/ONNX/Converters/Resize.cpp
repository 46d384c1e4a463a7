//===- Resize.cpp - Resampling along each axis in turn --------------------===//

#include "Shared.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

namespace mlir::qfuse::onnx_import {
namespace {

/// How one axis is resampled. The values are f32 of rank 0.
struct Resampling {
  int64_t axis;
  Index from, to;
  Value scale;

  /// The scale, where the import knows it.
  std::optional<float> knownScale;

  /// The region of interest, for tf_crop_and_resize.
  Value start, end;
};

} // namespace

static Value toFloat(Emitter &b, Index index) {
  return b.fromIndex(index, b.getF32Type());
}

static Index truncate(Emitter &b, Value number) {
  return b.element(b.cast(number, b.getI64Type()));
}

static Value elementOf(Emitter &b, Value vector, int64_t index) {
  return b.toScalar(b.slice(b.cast(vector, b.getF32Type()), 0, index, 1));
}

static bool isGiven(Emitter &b, Value vector) {
  return vector && !b.extent(vector, 0).is(0);
}

static void setScale(Emitter &b, Resampling &r, Value scales, int64_t index) {
  if (ElementsAttr known = getConstant(scales))
    r.knownScale = ConstantData(known).getDouble(index);
  r.scale = elementOf(b, scales, index);
  float scale = r.knownScale.value_or(1);
  if (!b.require(scale > 0 && scale <= kMaxWindow, "a scale is out of range"))
    return;
  if (r.knownScale && scale == std::floor(scale))
    r.to = r.from * int64_t(scale);
  else if (r.knownScale && r.from.isConstant())
    r.to = int64_t(scale * float(r.from.getConstant()));
  else
    r.to = truncate(b, b.mul(toFloat(b, r.from), r.scale));
}

static void setSize(Emitter &b, Resampling &r, Index size) {
  r.to = size;
  r.scale = b.div(toFloat(b, r.to), toFloat(b, r.from));
  if (r.to.isSame(r.from))
    r.knownScale = 1;
  else if (r.to.isConstant() && r.from.isConstant() && !r.from.is(0))
    r.knownScale = float(r.to.getConstant()) / float(r.from.getConstant());
}

/// Gives all axes the smallest or the largest of their scales.
static void keepAspectRatio(Emitter &b, MutableArrayRef<Resampling> plan,
                            bool takesSmallest) {
  Value scale = plan.front().scale;
  for (const Resampling &r : plan.drop_front())
    scale = takesSmallest ? b.min(scale, r.scale) : b.max(scale, r.scale);
  for (Resampling &r : plan) {
    r.scale = scale;
    r.knownScale.reset();
    r.to = truncate(b, b.add(b.mul(toFloat(b, r.from), scale), 0.5));
  }
}

/// Where each index of the result lies in the input. Null on failure.
static Value getCoordinates(Emitter &b, StringRef mode, const Resampling &r) {
  Value x = b.cast(b.iota(r.to), b.getF32Type());
  Value from = toFloat(b, r.from), to = toFloat(b, r.to), last = b.sub(from, 1);
  Value isSingle = b.compare(Predicate::Eq, to, 1);
  Value scaled = b.div(b.add(x, 0.5), r.scale), centered = b.sub(scaled, 0.5);
  if (mode == "half_pixel")
    return centered;
  if (mode == "pytorch_half_pixel")
    return b.select(isSingle, 0, centered);
  if (mode == "half_pixel_symmetric") {
    Value shortfall = b.sub(1, b.div(to, b.mul(from, r.scale)));
    return b.add(b.mul(b.mul(from, 0.5), shortfall), centered);
  }
  if (mode == "tf_half_pixel_for_nn")
    return scaled;
  if (mode == "asymmetric")
    return b.div(x, r.scale);
  if (mode == "align_corners")
    return b.select(isSingle, 0, b.div(b.mul(x, last), b.sub(to, 1)));
  if (mode != "tf_crop_and_resize")
    return b.fail("the coordinate transformation '" + mode + "' is unknown");
  Value span = b.mul(b.mul(x, b.sub(r.end, r.start)), last);
  return b.select(isSingle, b.mul(b.mul(b.add(r.start, r.end), 0.5), last),
                  b.add(b.mul(r.start, last), b.div(span, b.sub(to, 1))));
}

/// Positions outside the axis read its ends.
static Value sample(Emitter &b, Value input, const Resampling &r,
                    Value positions) {
  Value indices = b.max(b.cast(positions, b.getI64Type()), 0);
  return b.gather(input, b.min(indices, b.fromIndex(r.from - 1)), r.axis);
}

static Value roundCoordinates(Emitter &b, StringRef mode, Value x) {
  if (mode == "round_prefer_floor")
    return b.map<math::CeilOp>(b.sub(x, 0.5));
  if (mode == "round_prefer_ceil")
    return b.map<math::FloorOp>(b.add(x, 0.5));
  if (mode == "ceil")
    return b.map<math::CeilOp>(x);
  if (mode != "floor")
    b.fail("the nearest_mode '" + mode + "' is unknown");
  return b.map<math::FloorOp>(x);
}

/// Keys' cubic convolution kernel at a non-negative distance.
static Value cubicWeight(Emitter &b, Value d, double a) {
  Value inner = b.add(b.mul(b.sub(b.mul(d, a + 2), a + 3), b.mul(d, d)), 1);
  Value outer = b.mul(b.sub(b.mul(b.add(b.mul(b.sub(d, 5), d), 8), d), 4), a);
  return b.select(b.compare(Predicate::Le, d, 1), inner,
                  b.select(b.compare(Predicate::Lt, d, 2), outer, 0));
}

static Value interpolate(Emitter &b, Node &n, Value input, const Resampling &r,
                         Value coordinates, bool isCubic) {
  // Antialiasing widens the kernel by the factor that the axis shrinks by.
  Index reach = isCubic ? 2 : 1;
  bool widens = n.integer("antialias", 0) && r.knownScale.value_or(0) < 1;
  Value narrowing = b.min(r.scale, 1);
  if (widens) {
    Value support = b.min(b.div(toFloat(b, reach), narrowing), kMaxWindow);
    reach = truncate(b, b.map<math::CeilOp>(support));
  }

  // Both are [index of the result, tap].
  Value center = b.insertAxis(coordinates, 1);
  Value offsets = b.sub(b.iota(2 * reach), b.fromIndex(reach - 1));
  Value positions =
      b.add(b.map<math::FloorOp>(center), b.cast(offsets, b.getF32Type()));
  Value distance = b.abs(b.sub(positions, center));
  if (widens)
    distance = b.mul(distance, narrowing);
  Value weights =
      isCubic ? cubicWeight(b, distance, n.number("cubic_coeff_a", -0.75))
              : b.max(b.sub(1, distance), 0);
  bool excludes = n.integer("exclude_outside", 0);
  if (excludes) {
    Value inside = b.max(b.min(positions, toFloat(b, r.from - 1)), 0);
    weights = b.select(b.compare(Predicate::Eq, positions, inside), weights, 0);
  }
  if (widens || excludes)
    weights = b.div(weights, b.reduce(ReduceKind::Sum, weights, 1));
  weights = b.cast(weights, getElementTypeOrSelf(input));

  int64_t rank = getRank(input);
  if (!reach.isConstant()) {
    Indices extents(rank + 1, 1);
    llvm::copy(b.extents(weights), extents.begin() + r.axis);
    Value terms =
        b.mul(sample(b, input, r, positions), b.reshape(weights, extents));
    return b.removeAxes(b.reduce(ReduceKind::Sum, terms, r.axis + 1),
                        r.axis + 1);
  }
  // A sum of few terms becomes one elementwise loop.
  Value sum;
  for (int64_t tap = 0; tap < 2 * reach.getConstant(); ++tap) {
    auto column = [&](Value x) { return b.flatten(b.slice(x, 1, tap, 1)); };
    Value samples = sample(b, input, r, column(positions));
    Value term = b.mul(samples, b.alongAxis(column(weights), r.axis, rank));
    sum = sum ? b.add(sum, term) : term;
  }
  return sum;
}

/// `roi` is null unless it is used, and so is one of `scales` and `sizes`.
static std::optional<SmallVector<Resampling>>
planResize(Emitter &b, Node &n, Value roi, Value scales, Value sizes) {
  int64_t rank = getRank(n[0]);
  std::optional<Indices> axes = getAxes(b, n, /*input=*/-1, rank, rank);
  std::optional<Indices> extents = sizes ? b.elements(sizes) : Indices();
  if (!axes || !extents)
    return std::nullopt;
  int64_t count = axes->size();
  if (!b.require(equal(b.extent(sizes ? sizes : scales, 0), count),
                 "there must be one scale or size for each axis") ||
      (roi && !b.require(equal(b.extent(roi, 0), 2 * count),
                         "the roi must have two numbers for each axis")))
    return std::nullopt;

  SmallVector<Resampling> plan(count);
  for (auto [index, r] : llvm::enumerate(plan)) {
    r.axis = (*axes)[index].getConstant();
    r.from = b.extent(n[0], r.axis);
    if (sizes)
      setSize(b, r, (*extents)[index]);
    else
      setScale(b, r, scales, index);
    if (roi) {
      r.start = elementOf(b, roi, index);
      r.end = elementOf(b, roi, count + index);
    }
  }
  StringRef policy = n.text("keep_aspect_ratio_policy", "stretch");
  if (!llvm::is_contained({"stretch", "not_larger", "not_smaller"}, policy))
    b.fail("the keep_aspect_ratio_policy '" + policy + "' is unknown");
  else if (sizes && count && policy != "stretch")
    keepAspectRatio(b, plan, policy == "not_larger");
  return b.hasFailed() ? std::nullopt : std::optional(plan);
}

static Value convertResize(Emitter &b, Node &n) {
  // Upsample and the first Resize have their scales second, and fixed modes.
  bool isOld = n.opset < 11;
  StringRef mode = n.text("mode", "nearest");
  StringRef mapping = n.text("coordinate_transformation_mode",
                             isOld ? "asymmetric" : "half_pixel");
  bool crops = mapping == "tf_crop_and_resize";
  Value scales = n[isOld ? 1 : 2], sizes = isGiven(b, n[3]) ? n[3] : nullptr;
  if (!llvm::is_contained({"nearest", "linear", "cubic"}, mode))
    return b.fail("the mode '" + mode + "' is unknown");
  if ((!sizes && !scales) || (crops && !n[1]))
    return b.fail("it needs scales or sizes, and a roi to crop");
  if (mode != "nearest" && !isa<FloatType>(getElementTypeOrSelf(n[0])))
    return b.fail("only floats can be interpolated");
  auto plan = planResize(b, n, crops ? n[1] : nullptr, scales, sizes);
  if (!plan)
    return nullptr;

  Value result = n[0];
  if (mode != "nearest" && !getElementTypeOrSelf(result).isF64())
    result = b.cast(result, b.getF32Type());
  SmallVector<Value> outside;
  for (const Resampling &r : llvm::reverse(*plan)) {
    if (r.knownScale == 1 && !crops)
      continue;
    Value x = getCoordinates(b, mapping, r);
    if (!x)
      return nullptr;
    StringRef rounding =
        n.text("nearest_mode", isOld ? "floor" : "round_prefer_floor");
    result = mode == "nearest"
                 ? sample(b, result, r, roundCoordinates(b, rounding, x))
                 : interpolate(b, n, result, r, x, mode == "cubic");
    if (crops) {
      Value inside = b.max(b.min(x, toFloat(b, r.from - 1)), 0);
      outside.push_back(b.alongAxis(b.compare(Predicate::Ne, x, inside), r.axis,
                                    getRank(result)));
    }
  }
  for (Value isOutside : outside)
    result = b.select(isOutside, n.number("extrapolation_value", 0), result);
  return b.cast(result, getElementTypeOrSelf(n[0]));
}

//===----------------------------------------------------------------------===//
// GridSample
//===----------------------------------------------------------------------===//

/// Where a coordinate from -1 to 1 lies along an axis, after padding.
static Value unnormalize(Emitter &b, Node &n, Value coordinate, Index extent) {
  Value last = b.fromIndex(extent - 1, getElementTypeOrSelf(coordinate));
  double margin = n.integer("align_corners", 0) ? 0 : 0.5;
  Value width = b.add(last, 2 * margin);
  Value x = b.mul(b.mul(b.add(coordinate, 1), 0.5), width);
  StringRef padding = n.text("padding_mode", "zeros");
  if (padding == "reflection") {
    Value period = b.max(b.mul(width, 2), 1);
    Value phase = b.map<arith::RemFOp>(b.abs(x), period);
    x = b.min(phase, b.sub(period, phase));
  } else if (padding != "zeros" && padding != "border") {
    b.fail("the padding_mode '" + padding + "' is unknown");
  }
  x = b.sub(x, margin);
  return padding == "zeros" ? x : b.min(b.max(x, 0), last);
}

static Value convertGridSample(Emitter &b, Node &n) {
  int64_t rank = getRank(n[0]), last = rank - 1;
  StringRef mode = n.text("mode", "linear");
  bool isNearest = mode == "nearest";
  if (!isNearest && mode != "linear" && mode != "bilinear")
    return b.fail("the mode '" + mode + "' is not supported");
  if (rank > 5 || getRank(n[1]) != rank || !b.extent(n[1], last).is(rank - 2))
    return b.fail("the grid must have the input's rank, at most 5, and one "
                  "coordinate for each spatial axis");
  Indices extents = b.extents(n[0]);
  b.require(equal(extents[0], b.extent(n[1], 0)), "the batches differ");
  Type type =
      getElementTypeOrSelf(n[0]).isF64() ? b.getF64Type() : b.getF32Type();

  // The corners around each point: a row of the channels-last input, and its
  // weight.
  using Corner = std::pair<Value, Value>;
  SmallVector<Corner> corners = {
      {b.alongAxis(b.iota(extents[0]), 0, rank), b.scalar(type, 1)}};
  for (int64_t axis = 2; axis < rank; ++axis) {
    Value coordinate = b.cast(b.slice(n[1], last, last - axis, 1), type);
    Value x = unnormalize(b, n, coordinate, extents[axis]);
    SmallVector<Value> neighbors = {isNearest ? b.map<math::RoundEvenOp>(x)
                                              : b.map<math::FloorOp>(x)};
    if (!isNearest)
      neighbors.push_back(b.add(neighbors[0], 1));
    SmallVector<Corner> next;
    for (Value neighbor : neighbors) {
      Value index = b.cast(neighbor, b.getI64Type());
      Value inside = b.min(b.max(index, 0), b.fromIndex(extents[axis] - 1));
      Value share = b.select(b.compare(Predicate::Eq, index, inside),
                             isNearest ? b.scalar(type, 1)
                                       : b.sub(1, b.abs(b.sub(x, neighbor))),
                             0);
      for (auto [row, weight] : corners)
        next.push_back({b.add(b.mul(row, b.fromIndex(extents[axis])), inside),
                        b.mul(weight, share)});
    }
    corners = next;
  }

  Value rows = flattenAt(b, toChannelsLast(b, b.cast(n[0], type)), last), sum;
  for (auto [row, weight] : corners) {
    Value term = b.mul(b.gather(rows, b.removeAxes(row, last), 0), weight);
    sum = sum ? b.add(sum, term) : term;
  }
  return b.cast(toChannelsFirst(b, sum), getElementTypeOrSelf(n[0]));
}

ArrayRef<Converter> getResizeConverters() {
  static const Converter table[] = {
      {"GridSample", "f3 f3", convertGridSample,
       "linear and nearest modes; up to 3 spatial axes"},
      {"Resize", "t f=1? f=1? i=1?", convertResize,
       "integers only in nearest mode", 11},
      {"Upsample", "t f=1", convertResize, "as Resize", 9},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
