//===- Resize.cpp - Resampling along each axis in turn --------------------===//

#include "Frontend/ONNX/Utils/Axes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qfuse::onnx_import {
namespace {

/// How one axis is resampled. The values are f64 of rank 0.
struct Resampling {
  int64_t axis;
  Index from, to;

  /// The scale as a fraction, so that positions between two elements are exact.
  Value numerator, denominator;

  /// The scale, where the import knows it.
  std::optional<double> knownScale;

  /// The region of interest, for tf_crop_and_resize.
  Value start, end;
};

} // namespace

static Value toFloat(TensorBuilder &b, Index index) {
  return b.fromIndex(index, b.getF64Type());
}

static Index truncate(TensorBuilder &b, Value number) {
  return b.element(b.cast(number, b.getI64Type()));
}

static Value elementOf(TensorBuilder &b, Value vector, int64_t index) {
  return b.toScalar(b.slice(b.cast(vector, b.getF64Type()), 0, index, 1));
}

static bool isGiven(TensorBuilder &b, Value vector) {
  return vector && !b.extent(vector, 0).is(0);
}

static void setScale(TensorBuilder &b, Resampling &r, Value scales,
                     int64_t index) {
  if (ElementsAttr known = getConstant(scales))
    r.knownScale = ConstantData(known).getDouble(index);
  r.numerator = elementOf(b, scales, index);
  r.denominator = toFloat(b, 1);
  float scale = r.knownScale.value_or(1);
  if (!b.require(scale > 0 && scale <= kMaxWindow, "a scale is out of range"))
    return;
  // The extent is a product in f32, as in ONNX's shape inference.
  Type f32 = b.getF32Type();
  if (r.knownScale && scale == std::floor(scale))
    r.to = r.from * int64_t(scale);
  else if (r.knownScale && r.from.isConstant())
    r.to = int64_t(scale * float(r.from.getConstant()));
  else
    r.to =
        truncate(b, b.mul(b.fromIndex(r.from, f32), b.cast(r.numerator, f32)));
}

static void setSize(TensorBuilder &b, Resampling &r, Index size) {
  r.to = size;
  r.numerator = toFloat(b, r.to);
  r.denominator = toFloat(b, r.from);
  if (r.to.isSame(r.from))
    r.knownScale = 1;
  else if (r.to.isConstant() && r.from.isConstant() && !r.from.is(0))
    r.knownScale = double(r.to.getConstant()) / double(r.from.getConstant());
}

/// Gives all axes the smallest or the largest of their scales.
static void keepAspectRatio(TensorBuilder &b, MutableArrayRef<Resampling> plan,
                            bool takesSmallest) {
  Value numerator = plan.front().numerator;
  Value denominator = plan.front().denominator;
  for (const Resampling &r : plan.drop_front()) {
    Value lhs = b.mul(r.numerator, denominator);
    Value takes = b.compare(takesSmallest ? Predicate::Lt : Predicate::Gt, lhs,
                            b.mul(numerator, r.denominator));
    numerator = b.select(takes, r.numerator, numerator);
    denominator = b.select(takes, r.denominator, denominator);
  }
  for (Resampling &r : plan) {
    r.numerator = numerator;
    r.denominator = denominator;
    r.knownScale.reset();
    Value length = b.div(b.mul(toFloat(b, r.from), numerator), denominator);
    r.to = truncate(b, b.add(length, 0.5));
  }
}

/// Where each index of the result lies in the input. Null on failure.
static Value getCoordinates(TensorBuilder &b, StringRef mode,
                            const Resampling &r) {
  Value x = b.cast(b.iota(r.to), b.getF64Type());
  Value from = toFloat(b, r.from), to = toFloat(b, r.to), last = b.sub(from, 1);
  Value isSingle = b.compare(Predicate::Eq, to, 1);
  auto unscale = [&](Value position) {
    return b.div(b.mul(position, r.denominator), r.numerator);
  };
  Value scaled = unscale(b.add(x, 0.5)), centered = b.sub(scaled, 0.5);
  if (mode == "half_pixel")
    return centered;
  if (mode == "pytorch_half_pixel")
    return b.select(isSingle, 0, centered);
  if (mode == "half_pixel_symmetric")
    return b.add(unscale(b.sub(x, b.mul(b.sub(to, 1), 0.5))), b.mul(last, 0.5));
  if (mode == "tf_half_pixel_for_nn")
    return scaled;
  if (mode == "asymmetric")
    return unscale(x);
  if (mode == "align_corners")
    return b.select(isSingle, 0, b.div(b.mul(x, last), b.sub(to, 1)));
  if (mode != "tf_crop_and_resize")
    return b.fail("the coordinate transformation '" + mode + "' is unknown");
  Value offset = b.mul(b.mul(x, b.sub(r.end, r.start)), last);
  return b.select(isSingle, b.mul(b.mul(b.add(r.start, r.end), 0.5), last),
                  b.add(b.mul(r.start, last), b.div(offset, b.sub(to, 1))));
}

/// Positions outside the axis read its ends.
static Value sample(TensorBuilder &b, Value input, const Resampling &r,
                    Value positions) {
  Value indices = b.max(b.cast(positions, b.getI64Type()), 0);
  return b.gather(input, b.min(indices, b.fromIndex(r.from - 1)), r.axis);
}

/// A scale such as 0.3 has been rounded to f32, which moves the positions that
/// lie on an element or midway between two. This puts them back. A position has
/// moved in proportion to `distance`, which is how far it lies from the point
/// that the scaling leaves in place.
static Value restoreTies(TensorBuilder &b, Value x, Value distance) {
  Value tie = b.mul(b.map<math::FloorOp>(b.add(b.mul(x, 2), 0.5)), 0.5);
  // The cap keeps far positions under an exact scale from being taken for ties.
  Value error = b.min(b.mul(b.add(distance, 1), 0x1p-24), 0x1p-12);
  return b.select(b.compare(Predicate::Le, b.abs(b.sub(x, tie)), error), tie,
                  x);
}

static Value roundCoordinates(TensorBuilder &b, StringRef mode, Value x) {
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
static Value cubicWeight(TensorBuilder &b, Value d, double a) {
  Value inner = b.add(b.mul(b.sub(b.mul(d, a + 2), a + 3), b.mul(d, d)), 1);
  Value outer = b.mul(b.sub(b.mul(b.add(b.mul(b.sub(d, 5), d), 8), d), 4), a);
  return b.select(b.compare(Predicate::Le, d, 1), inner,
                  b.select(b.compare(Predicate::Lt, d, 2), outer, 0));
}

static Value interpolate(TensorBuilder &b, Node &n, Value input,
                         const Resampling &r, Value coordinates, bool isCubic) {
  // Antialiasing widens the kernel by the factor that the axis shrinks by.
  Index reach = isCubic ? 2 : 1;
  bool widens = n.integer("antialias", 0) && r.knownScale.value_or(0) < 1;
  Value filterScale = b.min(b.div(r.numerator, r.denominator), 1);
  constexpr double kMostUnrolledReach = 8;
  double knownSupport = double(reach.getConstant()) / r.knownScale.value_or(0);
  if (widens && knownSupport <= kMostUnrolledReach) {
    reach = int64_t(std::ceil(knownSupport));
  } else if (widens) {
    Value support = b.min(b.div(toFloat(b, reach), filterScale), kMaxWindow);
    reach = truncate(b, b.map<math::CeilOp>(support));
  }

  // Both are [index of the result, tap].
  Value center = b.insertAxis(coordinates, 1);
  Value offsets = b.sub(b.iota(2 * reach), b.fromIndex(reach - 1));
  Value positions =
      b.add(b.map<math::FloorOp>(center), b.cast(offsets, b.getF64Type()));
  Value distance = b.abs(b.sub(positions, center));
  if (widens)
    distance = b.mul(distance, filterScale);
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

  // An axis may turn out to keep its extent, as that of the batch does. Then a
  // weight of 0 must not spread NaN or infinity to the neighbours.
  auto weigh = [&](Value samples, Value factors) {
    Value terms = b.mul(samples, factors);
    return r.knownScale
               ? terms
               : b.select(b.compare(Predicate::Eq, factors, 0), 0, terms);
  };
  int64_t rank = getRank(input);
  if (!reach.isConstant()) {
    Indices extents(rank + 1, 1);
    llvm::copy(b.extents(weights), extents.begin() + r.axis);
    Value terms =
        weigh(sample(b, input, r, positions), b.reshape(weights, extents));
    return b.removeAxes(b.reduce(ReduceKind::Sum, terms, r.axis + 1),
                        r.axis + 1);
  }
  // A sum of few terms becomes one elementwise loop.
  Value sum;
  for (int64_t tap = 0; tap < 2 * reach.getConstant(); ++tap) {
    auto column = [&](Value x) { return b.flatten(b.slice(x, 1, tap, 1)); };
    Value samples = sample(b, input, r, column(positions));
    Value term = weigh(samples, b.alongAxis(column(weights), r.axis, rank));
    sum = sum ? b.add(sum, term) : term;
  }
  return sum;
}

/// `roi` is null unless it is used, and so is one of `scales` and `sizes`.
static std::optional<SmallVector<Resampling>>
planResize(TensorBuilder &b, Node &n, Value roi, Value scales, Value sizes) {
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

static Value convertResize(TensorBuilder &b, Node &n) {
  // Upsample and the first Resize have their scales second, and fixed modes.
  bool isOld = n.opset < 11;
  StringRef mode = n.text("mode", "nearest");
  StringRef mapping = n.text("coordinate_transformation_mode",
                             isOld ? "asymmetric" : "half_pixel");
  bool crops = mapping == "tf_crop_and_resize";
  Value scales = n[isOld ? 1 : 2], sizes = isGiven(b, n[3]) ? n[3] : nullptr;
  if (n.opset < 9 && !scales) {
    SmallVector<double> factors = n.numbers("scales");
    scales = b.constant(makeConstant(
        RankedTensorType::get(int64_t(factors.size()), b.getF32Type()),
        factors));
  }
  if (!llvm::is_contained({"nearest", "linear", "cubic"}, mode))
    return b.fail("the mode '" + mode + "' is unknown");
  Value roi = n[1];
  if ((!sizes && !scales) || (crops && !roi))
    return b.fail("it needs scales or sizes, and a roi to crop");
  Type type = getElementTypeOrSelf(n[0]);
  if (mode != "nearest" && type.isInteger(1))
    return b.fail("booleans cannot be interpolated");
  if (sizes && scales)
    b.require(equal(b.extent(scales, 0), 0), "it has both scales and sizes");
  // Each of these is for some modes only, and for axes that change.
  n.ignore({"antialias", "cubic_coeff_a", "exclude_outside",
            "extrapolation_value", "nearest_mode"});
  auto plan = planResize(b, n, crops ? roi : nullptr, scales, sizes);
  if (!plan)
    return nullptr;

  Value result = n[0];
  bool blendsIntegers = mode != "nearest" && isa<IntegerType>(type);
  if (blendsIntegers)
    result =
        b.cast(result, type.getIntOrFloatBitWidth() <= 16 ? b.getF32Type()
                                                          : b.getF64Type());
  else if (mode != "nearest")
    result = b.widen(result);
  SmallVector<Value> outside;
  // The last axis is the slowest to sample, so it goes while there are few
  // rows: after the axes that shrink, and before those that grow.
  auto getTurn = [](const Resampling &r) {
    bool grows = r.knownScale.value_or(1) >= 1;
    return std::pair(grows, grows ? -r.axis : r.axis);
  };
  llvm::sort(*plan, [&](const Resampling &lhs, const Resampling &rhs) {
    return getTurn(lhs) < getTurn(rhs);
  });
  for (const Resampling &r : *plan) {
    if (r.knownScale == 1 && !crops)
      continue;
    Value x = getCoordinates(b, mapping, r);
    if (!x)
      return nullptr;
    if (mode == "nearest" && (crops || !sizes))
      x = restoreTies(b, x,
                      crops || mapping == "half_pixel_symmetric"
                          ? toFloat(b, r.from)
                          : b.abs(x));
    // As in ONNX Runtime, the first Resize rounds up along an axis that
    // shrinks.
    if (mode == "nearest" && n.opset == 10)
      x = b.select(b.compare(Predicate::Lt, r.numerator, r.denominator),
                   b.map<math::CeilOp>(x), x);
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
  if (blendsIntegers)
    result = b.map<math::RoundEvenOp>(result);
  return b.cast(result, type);
}

ArrayRef<Converter> getResizeConverters() {
  static const Converter table[] = {
      {"Resize", "t f=1? f=1? i=1?", convertResize, "", 10},
      {"Upsample", "t f=1?", convertResize, "", 7},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
