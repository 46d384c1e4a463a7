//===- Signal.cpp - Spectra, windows and mel filters ----------------------===//

#include "Frontend/ONNX/Utils/Axes.h"
#include "Frontend/ONNX/Utils/ScalarLoops.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"

namespace mlir::qfuse::onnx_import {

static bool checkParts(TensorBuilder &b, Index parts, bool mustBeReal) {
  return b.require(minimum(less(0, parts), less(parts, 3)),
                   "the last axis must have the extent 1 or 2") &&
         b.require(mustBeReal ? equal(parts, 1) : 1,
                   "a one-sided transform takes a real signal");
}

static bool checkLength(TensorBuilder &b, Index length) {
  constexpr int64_t kLongest = int64_t(1) << 31;
  return b.require(minimum(less(0, length), atMost(length, kLongest)),
                   "the transform's length must lie between 1 and 2^31");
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
  if (!checkLength(b, length))
    return nullptr;
  Index bins = isHalved && !isInverse ? length / 2 + 1 : length;
  Value signal = b.reshape(b.widen(n[0]), {outer, given, inner, parts});

  if (!givesReal) {
    Index kept = minimum(given, length);
    Value cut = b.slice(signal, 1, 0, kept);
    signal = b.pad(cut, Indices(4, 0), {0, length - kept, 0, 0},
                   b.scalarLike(signal, 0));
  }
  Value result =
      DFTOp::create(b, signal, b.materialize(bins), isInverse, givesReal);
  extents = spread(bins, axis, extents);
  extents.push_back(givesReal ? 1 : 2);
  return b.round(b.reshape(result, extents), getElementTypeOrSelf(n[0]));
}

/// Makes imaginary parts of exactly 0 the least normal number. Voices take the
/// angles of bins, and PyTorch exports that so that such a part gives NaN or -π
/// where it should give π. Their files rely on a transform's rounding errors,
/// and the first and the last bin of a real signal have none here.
static Value avoidRealBins(TensorBuilder &b, Value bins) {
  auto type = cast<FloatType>(getElementTypeOrSelf(bins));
  double least = APFloat::getSmallestNormalized(type.getFloatSemantics())
                     .convertToDouble();
  Value zeros = b.concat({b.reshape(b.scalar(type, 0), Index(1)),
                          b.reshape(b.scalar(type, least), Index(1))},
                         0);
  return b.select(b.compare(Predicate::Eq, bins, 0), zeros, bins);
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
  if (!checkParts(b, extents[2], isHalved) || !checkLength(b, length) ||
      !b.require(less(0, step), "frame_step must be positive") ||
      !b.require(window ? equal(b.extent(window, 0), length) : 1,
                 "frame_length is not the window's length") ||
      !b.require(atMost(length, extents[1]),
                 "the signal is shorter than a frame"))
    return nullptr;
  Index frames = (extents[1] - length) / step + 1;
  Index bins = isHalved ? length / 2 + 1 : length;
  Value starts = b.mul(b.iota(frames), b.fromIndex(step));
  Value places = b.add(b.insertAxis(starts, 1), b.iota(length));
  Value framed = b.gather(signal, places, 1);
  if (window)
    framed = b.mul(framed, b.reshape(window, {length, 1}));
  framed = b.reshape(framed, {extents[0] * frames, length, 1, extents[2]});
  Value result = DFTOp::create(b, framed, b.materialize(bins),
                               /*inverse=*/false, /*real=*/false);
  result = avoidRealBins(b, result);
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

  Type type = n.elementType("output_datatype", b.getF32Type());
  if (!type)
    return nullptr;
  Type real = type.isF64() ? f64 : Type(b.getF32Type());
  edges = b.cast(edges, b.getI64Type());
  auto drawTriangle = [&](Value matrix, ArrayRef<Index> band) {
    auto edge = [&](int64_t next) {
      return toIndex(b, load(b, edges, band[0] + next));
    };
    Index low = edge(0), peak = edge(1), high = edge(2);
    Index first = minimum(low + 1, peak), end = maximum(high, peak + 1);
    auto draw = [&](Index step, ValueRange state) {
      Index bin = first + step;
      Index foot = choose(less(bin, peak), low, end);
      auto fromFoot = [&](Index place) {
        return b.make<arith::SIToFPOp>(real, toI64(b, place - foot));
      };
      Value above = fromFoot(bin);
      Value height = b.make<arith::DivFOp>(above, fromFoot(peak));
      return State{store(b, height, state[0], {bin, band[0]})};
    };
    return repeat(b, end - first, matrix, draw)[0];
  };
  Value zeros = b.broadcast(b.scalar(real, 0), {bins, bands});
  return b.round(updateEach(b, zeros, bands, drawTriangle), type);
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
