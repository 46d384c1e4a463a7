//===- Epilogues.cpp - From integer sums to results -----------------------===//

#include "Int8/Simd/Codes.h"
#include "Simd/Math.h"

namespace qfuse::rt::QFUSE_ISA {

using namespace int8;

namespace {

/// Quantizes one vector of columns, after a clamp that it folds into its own.
struct Quantizer {
  Floats scale, low, high;
  Ints zero;

  void set(Floats scales, Ints zeros, uint8_t flip, const Bounds &bounds) {
    scale = scales;
    // Adding the flip is the same as xor in the low byte.
    zero = zeros + flip;
    low = toFloats(-zeros);
    high = low + 255;
    if (!bounds.clamps)
      return;
    Floats a = min(max(splat(lesserOf(bounds)) / scale, low), high);
    Floats b = min(max(splat(bounds.high) / scale, low), high);
    low = min(a, b);
    high = max(a, b);
  }
  Ints operator()(Floats x) const {
    return roundSteps(x / scale, low, high, zero);
  }

private:
  static float lesserOf(const Bounds &bounds) {
    return bounds.low < bounds.high ? bounds.low : bounds.high;
  }
};

/// What is the same for all rows of one vector of columns.
struct ColumnVector {
  Bits offset, columnSums;
  Floats scale, bias;
  Quantizer quantizer;
};

/// Finishes up to kSumColumns columns, from `first` on.
class Finisher {
public:
  Finisher(const SumTile &tile, int64_t first)
      : e(tile), bounds(e.activation), first(first),
        columns(lesser(kSumColumns, e.columns - first)) {
    for (int64_t at = 0; at < columns; at += lanes) {
      ColumnVector &vector = vectors[at / lanes];
      int64_t column = first + at;
      vector.columnSums = loadAs<Bits>(e.columnSums + column);
      vector.offset =
          e.integerBias ? loadAs<Bits>(e.integerBias + column) : Bits{};
      if (!e.rowZeros)
        vector.offset -= vector.columnSums * static_cast<uint32_t>(e.zero);
      if (e.outElement == Element::Int32)
        continue;
      vector.scale = load(e.scales + column);
      // Adding -0 changes nothing, not even the sign of a zero.
      vector.bias = e.bias ? load(e.bias + column) : splat(-0.0f);
      if (e.outElement == Element::Byte)
        vector.quantizer.set(load(e.outScales + column),
                             loadAs<Ints>(e.outZeros + column), e.outFlip,
                             bounds);
    }
  }

  /// `Plain` promises that there is no residual and no parameter for each row.
  template <bool Plain>
  void run() {
    if (e.outElement == Element::Int32)
      return forEach([&](Place place) QFUSE_INLINE_LAMBDA {
        store(outAt<float>(place), (Floats)sumAt<Plain>(place), place.count);
      });
    if (!bounds.needsPass)
      return emit([&](Place place)
                      QFUSE_INLINE_LAMBDA { return realAt<Plain>(place); });
    forEach([&](Place place) QFUSE_INLINE_LAMBDA {
      store(scratchAt(place), realAt<Plain>(place));
    });
    float *scratch = scratchAt({0, 0, 0});
    activateRows(scratch, scratch, e.rows, columns, e.sumStride, e.activation);
    emit([&](Place place)
             QFUSE_INLINE_LAMBDA { return load(scratchAt(place)); });
  }

private:
  struct Place {
    int64_t row, at, count;
  };

  template <typename Body>
  QFUSE_INLINE_LAMBDA void forEach(Body body) {
    for (int64_t row = 0; row < e.rows; ++row)
      forEachVector(columns,
                    [&](int64_t at, int64_t count)
                        QFUSE_INLINE_LAMBDA { body({row, at, count}); });
  }

  template <typename T>
  T *outAt(Place place) const {
    return static_cast<T *>(e.out) + place.row * e.outStride + first + place.at;
  }
  float *scratchAt(Place place) const {
    return reinterpret_cast<float *>(e.sums) + place.row * e.sumStride + first +
           place.at;
  }
  const ColumnVector &vectorAt(Place place) const {
    return vectors[static_cast<uint64_t>(place.at) / lanes];
  }

  template <bool Plain>
  QFUSE_INLINE_LAMBDA Ints sumAt(Place place) const {
    Bits sum = loadAs<Bits>(scratchAt(place)) + vectorAt(place).offset;
    if (!Plain && e.rowZeros)
      sum -= vectorAt(place).columnSums *
             static_cast<uint32_t>(e.rowZeros[place.row]);
    return (Ints)sum;
  }

  template <bool Plain>
  QFUSE_INLINE_LAMBDA Floats realAt(Place place) const {
    Floats scale = vectorAt(place).scale;
    if (!Plain && e.rowScales)
      scale *= e.rowScales[place.row];
    Floats x = toFloats(sumAt<Plain>(place)) * scale + vectorAt(place).bias;
    if (Plain || !e.residual)
      return x;
    int64_t offset = place.row * e.residualStride + first + place.at;
    if (e.residualElement == Element::Float)
      return x +
             load(static_cast<const float *>(e.residual) + offset, place.count);
    Ints codes = loadCodes(static_cast<const uint8_t *>(e.residual) + offset,
                           place.count, e.residualGrid.flip);
    return x + dequantizeCodes(codes, e.residualGrid);
  }

  template <typename Source>
  QFUSE_INLINE_LAMBDA void emit(Source source) {
    if (e.outElement == Element::Byte)
      return forEach([&](Place place) QFUSE_INLINE_LAMBDA {
        storeBytes(outAt<uint8_t>(place),
                   vectorAt(place).quantizer(source(place)), place.count);
      });
    Floats low = splat(bounds.low), high = splat(bounds.high);
    forEach([&](Place place) QFUSE_INLINE_LAMBDA {
      store(outAt<float>(place), clamp(source(place), low, high), place.count);
    });
  }

  // A copy, which the compiler knows that no store changes.
  const SumTile e;
  const Bounds bounds;
  const int64_t first, columns;
  ColumnVector vectors[kSumColumns / lanes];
};

__attribute__((flatten)) void finish(const SumTile &tile) {
  for (int64_t first = 0; first < tile.columns; first += kSumColumns) {
    Finisher finisher(tile, first);
    if (tile.residual || tile.rowZeros || tile.rowScales)
      finisher.run<false>();
    else
      finisher.run<true>();
  }
}

Quantizer quantizerOf(const Grid &grid, uint8_t flip, const Bounds &bounds) {
  Quantizer quantizer;
  quantizer.set(splat(grid.scale), Ints{} + grid.zero, flip, bounds);
  return quantizer;
}

template <bool Multiplies>
void combine(const BinaryRun run) {
  Bounds bounds(run.activation);
  Quantizer quantize = quantizerOf(run.outGrid, run.outGrid.flip, bounds);
  auto reader = [](const uint8_t *bytes, bool repeats, Grid grid) {
    Floats first = dequantizeCodes(Ints{} + (*bytes ^ grid.flip), grid);
    return [=](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
      return repeats ? first
                     : dequantizeCodes(loadCodes(bytes + at, count, grid.flip),
                                       grid);
    };
  };
  auto lhs = reader(run.lhs, run.lhsRepeats, run.lhsGrid);
  auto rhs = reader(run.rhs, run.rhsRepeats, run.rhsGrid);
  forEachVector(run.count, [&](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats x = Multiplies ? lhs(at, count) * rhs(at, count)
                          : lhs(at, count) + rhs(at, count);
    if (__builtin_expect(bounds.needsPass, false)) {
      float values[lanes];
      store(values, x);
      activateRows(values, values, 1, lanes, 0, Activation(run.activation));
      x = load(values);
    }
    storeBytes(run.out + at, quantize(x), count);
  });
}

void binary(const BinaryRun &run) {
  run.multiplies ? combine<true>(run) : combine<false>(run);
}

void quantizeToCodes(const float *in, float factor, const Grid &grid,
                     int16_t *codes, int64_t count) {
  Quantizer quantize = quantizerOf(grid, /*flip=*/0, Bounds({}));
  forEachVector(count, [&](int64_t at, int64_t some) QFUSE_INLINE_LAMBDA {
    Shorts wide =
        __builtin_convertvector(quantize(load(in + at, some) * factor), Shorts);
    std::memcpy(codes + at, &wide, some * sizeof(int16_t));
  });
}

} // namespace

Int8Routines makeInt8Routines() {
  return {centerPanel,     makeWidePanel, multiplyWide, widenCodes,  flipSigns,
          quantizeToCodes, finish,        binary,       sumDepthwise};
}

} // namespace qfuse::rt::QFUSE_ISA
