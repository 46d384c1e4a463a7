//===- Signal.cpp - Spectra, windows and mel filters ----------------------===//

#include "Frontend/ONNX/Utils/Axes.h"
#include "Frontend/ONNX/Utils/Fourier.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qfuse::onnx_import {

static Value loadF64(TensorBuilder &b, Value tensor, ArrayRef<Index> position) {
  Value x = load(b, tensor, position);
  return x.getType().isF64() ? x : b.make<arith::ExtFOp>(b.getF64Type(), x);
}

/// `x` if `condition` is 1, else 0.
static Value keepIf(TensorBuilder &b, Index condition, Value x) {
  Value zero = b.make<arith::ConstantOp>(b.getF64FloatAttr(0));
  return b.createOrFold<arith::SelectOp>(b.toBoolean(condition), x, zero);
}

/// Reads from a tensor whose last axis has one part or two.
static Complex loadComplex(TensorBuilder &b, Value tensor, Indices position) {
  Index parts = b.extent(tensor, position.size());
  position.push_back(0);
  Value real = loadF64(b, tensor, position);
  position.back() = parts - 1;
  return {real, keepIf(b, equal(parts, 2), loadF64(b, tensor, position))};
}

static bool checkParts(TensorBuilder &b, Index parts, bool mustBeReal) {
  return b.require(minimum(less(0, parts), less(parts, 3)),
                   "the last axis must have the extent 1 or 2") &&
         b.require(mustBeReal ? equal(parts, 1) : 1,
                   "a one-sided transform takes a real signal");
}

static Value convertDFT(TensorBuilder &b, Node &n) {
  bool isInverse = n.integer("inverse", 0), isHalved = n.integer("onesided", 0);
  bool givesReal = isInverse && isHalved;
  Indices extents = b.extents(n[0]);
  Index axis = n.opset < 20 ? n.integer("axis", 1)
               : n[2]       ? b.element(n[2])
                            : -2;
  axis = fromEnd(axis, extents.size());
  Index parts = extents.pop_back_val();
  if (!b.require(minimum(atMost(0, axis), less(axis, extents.size())),
                 "the axis is out of range, or is the last") ||
      !checkParts(b, parts, isHalved && !isInverse))
    return nullptr;
  Index outer = 1, inner = 1, given = pick(extents, axis);
  for (auto [index, extent] : llvm::enumerate(extents)) {
    outer = outer * choose(less(index, axis), extent, 1);
    inner = inner * choose(less(axis, index), extent, 1);
  }
  Index length = n[1] ? b.element(n[1]) : givesReal ? 2 * (given - 1) : given;
  Index bins = isHalved && !isInverse ? length / 2 + 1 : length;
  Value signal = b.reshape(b.widen(n[0]), {outer, given, inner, parts});

  auto readMirrored = [&](Index first, Index at, Index last) {
    // The upper half of a real signal's spectrum is the lower one's conjugate.
    Index bin = minimum(at, length - at), isGiven = less(bin, given);
    Complex x = loadComplex(b, signal, {first, minimum(bin, given - 1), last});
    Value negated = b.make<arith::NegFOp>(x.imaginary);
    Value imaginary = b.make<arith::SelectOp>(b.toBoolean(equal(bin, at)),
                                              x.imaginary, negated);
    return Complex{keepIf(b, isGiven, x.real), keepIf(b, isGiven, imaginary)};
  };
  int64_t resultParts = givesReal ? 1 : 2;
  Value result = buildTransforms(
      b,
      {outer, inner, length, givesReal ? length : minimum(given, length), bins,
       resultParts, isInverse, getElementTypeOrSelf(signal)},
      [&](Index first, Index at, Index last) {
        return givesReal ? readMirrored(first, at, last)
                         : loadComplex(b, signal, {first, at, last});
      });
  if (!result)
    return nullptr;
  extents = spread(bins, axis, extents);
  extents.push_back(resultParts);
  return b.round(b.reshape(result, extents), getElementTypeOrSelf(n[0]));
}

static Value convertSTFT(TensorBuilder &b, Node &n) {
  // PyTorch exports a real signal without the last axis.
  Value signal = b.widen(getRank(n[0]) == 2 ? b.insertAxis(n[0], 2) : n[0]);
  if (getRank(signal) != 3)
    return b.fail("the signal must have rank 2 or 3");
  Indices extents = b.extents(signal);
  bool isHalved = n.integer("onesided", 1);
  Value window = n[2] ? b.widen(n[2]) : nullptr;
  Index step = b.element(n[1]);
  Index length = n[3]     ? b.element(n[3])
                 : window ? b.extent(window, 0)
                          : extents[1];
  if (!checkParts(b, extents[2], isHalved) ||
      !b.require(less(0, step), "frame_step must be positive") ||
      !b.require(window ? equal(b.extent(window, 0), length) : 1,
                 "frame_length is not the window's length") ||
      !b.require(atMost(length, extents[1]),
                 "the signal is shorter than a frame"))
    return nullptr;
  Index frames = (extents[1] - length) / step + 1;
  Index bins = isHalved ? length / 2 + 1 : length;
  Value result = buildTransforms(
      b,
      {extents[0] * frames, 1, length, length, bins, 2, /*isInverse=*/false,
       getElementTypeOrSelf(signal)},
      [&](Index row, Index at, Index) {
        Index batch = row / frames, frame = row - batch * frames;
        Complex x = loadComplex(b, signal, {batch, frame * step + at});
        if (!window)
          return x;
        Value weight = loadF64(b, window, at);
        return Complex{b.make<arith::MulFOp>(x.real, weight),
                       b.make<arith::MulFOp>(x.imaginary, weight)};
      });
  if (!result)
    return nullptr;
  return b.round(b.reshape(result, {extents[0], frames, bins, 2}),
                 getElementTypeOrSelf(n[0]));
}

static Value castToOutput(TensorBuilder &b, Node &n, Value result) {
  Type type = n.elementType("output_datatype", b.getF32Type());
  return type ? b.round(result, type) : nullptr;
}

/// The sum of `factors[k] * cos(k * phase)`, over one period of the phase.
static Value buildWindow(TensorBuilder &b, Node &n, ArrayRef<double> factors) {
  Index size = b.element(n[0]);
  if (!b.require(atMost(0, size), "the size is negative"))
    return nullptr;
  Type f64 = b.getF64Type();
  Index period = n.integer("periodic", 1) ? size : size - 1;
  Value turns = b.div(b.cast(b.iota(size), f64), b.fromIndex(period, f64));
  Value sum = b.scalar(f64, factors[0]);
  for (size_t k = 1; k < factors.size(); ++k) {
    Value wave = b.map<math::CosOp>(b.mul(turns, 2 * llvm::numbers::pi * k));
    sum = b.add(sum, b.mul(wave, factors[k]));
  }
  return castToOutput(b, n, sum);
}

static Value convertHammingWindow(TensorBuilder &b, Node &n) {
  if (n.opset < 29)
    return buildWindow(b, n, {25.0 / 46, -21.0 / 46});
  return buildWindow(b, n, {n.number("alpha", 0.54), -n.number("beta", 0.46)});
}

static Value convertMelWeightMatrix(TensorBuilder &b, Node &n) {
  Index bands = b.element(n[0]), length = b.element(n[1]);
  Index rate = b.element(n[2]), bins = length / 2 + 1;
  if (!b.require(
          minimum(minimum(atMost(0, bands), atMost(0, length)), less(0, rate)),
          "a count is negative, or the sample rate is not positive"))
    return nullptr;
  // The mel scale's factor cancels, so natural logarithms will do.
  Type f64 = b.getF64Type();
  auto toMel = [&](Value hertz) {
    return b.map<math::Log1pOp>(b.div(b.cast(b.toScalar(hertz), f64), 700));
  };
  Value lowest = toMel(n[3]);
  Value step = b.div(b.sub(toMel(n[4]), lowest), b.fromIndex(bands + 2, f64));
  Value mels = b.add(b.mul(b.cast(b.iota(bands + 2), f64), step), lowest);
  Value hertz = b.mul(b.map<math::ExpM1Op>(mels), 700);
  Value edges = b.map<math::FloorOp>(b.div(
      b.mul(hertz, b.fromIndex(length + 1, f64)), b.fromIndex(rate, f64)));
  requireAll(
      b,
      b.apply<AndOp>(b.compare(Predicate::Ge, edges, 0),
                     b.compare(Predicate::Lt, edges, b.fromIndex(bins, f64))),
      "the bands must lie between 0 and half the sample rate");

  Value bin = b.alongAxis(b.cast(b.iota(bins), f64), 0, 2);
  Value peak = b.slice(edges, 0, 1, bands);
  Value foot =
      b.select(b.compare(Predicate::Lt, bin, peak), b.slice(edges, 0, 0, bands),
               b.slice(edges, 0, 2, bands));
  Value height = b.div(b.sub(bin, foot), b.sub(peak, foot));
  // A side without width has an infinite slope.
  Value isUnder = b.apply<AndOp>(b.compare(Predicate::Gt, height, 0),
                                 b.compare(Predicate::Lt, height, 1));
  return castToOutput(b, n,
                      b.select(b.compare(Predicate::Eq, bin, peak), 1,
                               b.select(isUnder, height, 0)));
}

ArrayRef<Converter> getSignalConverters() {
  static const Converter table[] = {
      {"BlackmanWindow", "i",
       [](TensorBuilder &b, Node &n) {
         return buildWindow(b, n, {0.42, -0.5, 0.08});
       }},
      {"DFT", "f2 i? i?", convertDFT, "a length of up to 2³¹"},
      {"HammingWindow", "i", convertHammingWindow},
      {"HannWindow", "i",
       [](TensorBuilder &b, Node &n) {
         return buildWindow(b, n, {0.5, -0.5});
       }},
      {"MelWeightMatrix", "i i i f f", convertMelWeightMatrix},
      {"STFT", "F2 i F=1? i?", convertSTFT, "as DFT"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
