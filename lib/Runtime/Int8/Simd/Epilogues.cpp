//===- Epilogues.cpp - From integer sums to results -----------------------===//

#include "Int8/Simd/Codes.h"
#include "Simd/Math.h"

namespace qfuse::rt::QFUSE_ISA {

using namespace int8;

namespace {

/// Quantizes one vector of columns, after a clamp that it folds into its own.
struct Quantizer {
  Floats scale, low, high;
  /// Less the bits of the bias that rounds.
  Ints zero;

  void set(Floats scales, Ints zeros, const Bounds &bounds) {
    scale = scales;
    zero = zeros - (Ints)splat(roundingBias);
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
    // NaN gives `low`.
    return (Ints)(min(max(x / scale, low), high) + roundingBias) + zero;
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

void prepare(const SumTile &tile, int64_t column, ColumnVector &vector) {
  vector.columnSums = loadAs<Bits>(tile.columnSums + column);
  vector.offset =
      tile.integerBias ? loadAs<Bits>(tile.integerBias + column) : Bits{};
  if (!tile.rowZeros)
    vector.offset -= vector.columnSums * static_cast<uint32_t>(tile.zero);
  if (tile.outElement == Element::Int32)
    return;
  vector.scale = load(tile.scales + column);
  // Adding -0 changes nothing, not even the sign of a zero.
  vector.bias = tile.bias ? load(tile.bias + column) : splat(-0.0f);
  if (tile.outElement == Element::Byte)
    vector.quantizer.set(load(tile.outScales + column),
                         loadAs<Ints>(tile.outZeros + column),
                         Bounds(tile.activation));
}

/// One row of up to kSumColumns columns. It is a value of its own, so that the
/// compiler knows that no store changes it. `Plain` promises that there is no
/// residual and no parameter for each row.
template <bool Plain>
struct Row {
  QFUSE_INLINE_LAMBDA Row(const SumTile &tile, const ColumnVector *vectors,
                          int64_t row, int64_t first)
      : vectors(vectors), sums(tile.sums + row * tile.sumStride + first),
        hasZero(!Plain && tile.rowZeros),
        zero(hasZero ? tile.rowZeros[row] : 0),
        scale(!Plain && tile.rowScales ? tile.rowScales[row] : 1),
        grid(tile.residualGrid) {
    int64_t offset = row * tile.residualStride + first;
    if (Plain || !tile.residual)
      return;
    if (tile.residualElement == Element::Float)
      floats = static_cast<const float *>(tile.residual) + offset;
    else
      bytes = static_cast<const uint8_t *>(tile.residual) + offset;
  }

  const ColumnVector &vectorAt(uint64_t at) const {
    return vectors[at / lanes];
  }
  float *scratch() const { return reinterpret_cast<float *>(sums); }

  QFUSE_INLINE_LAMBDA Ints sumAt(int64_t at) const {
    Bits sum = loadAs<Bits>(sums + at) + vectorAt(at).offset;
    return (Ints)(hasZero ? sum - vectorAt(at).columnSums * zero : sum);
  }

  QFUSE_INLINE_LAMBDA Floats realAt(int64_t at, int64_t count) const {
    Floats x =
        toFloats(sumAt(at)) * (vectorAt(at).scale * scale) + vectorAt(at).bias;
    if (floats)
      return x + load(floats + at, count);
    if (bytes)
      return x + dequantizeCodes(loadCodes(bytes + at, count, grid.flip), grid);
    return x;
  }

  const ColumnVector *vectors;
  int32_t *sums;
  bool hasZero;
  uint32_t zero;
  float scale;
  Grid grid;
  const float *floats = nullptr;
  const uint8_t *bytes = nullptr;
};

/// Finishes up to kSumColumns columns, from `first` on.
template <bool Plain>
__attribute__((noinline)) void finishColumns(const SumTile &tile,
                                             int64_t first) {
  int64_t columns = lesser(kSumColumns, tile.columns - first);
  ColumnVector vectors[kSumColumns / lanes];
  for (int64_t at = 0; at < columns; at += lanes)
    prepare(tile, first + at, vectors[at / lanes]);
  Bounds bounds(tile.activation);
  auto forEachRow = [&](auto body) QFUSE_INLINE_LAMBDA {
    for (int64_t row = 0; row < tile.rows; ++row)
      body(Row<Plain>(tile, vectors, row, first), row * tile.outStride + first);
  };
  auto storeFloats = [&](float *to, auto valueAt) QFUSE_INLINE_LAMBDA {
    forEachVector(columns, [&](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
      store(to + at, valueAt(at, count), count);
    });
  };
  auto emit = [&](auto realAt) QFUSE_INLINE_LAMBDA {
    Floats low = splat(bounds.low), high = splat(bounds.high);
    if (tile.outElement == Element::Byte)
      return forEachRow([&](const auto row,
                            int64_t offset) QFUSE_INLINE_LAMBDA {
        storeCodes(static_cast<uint8_t *>(tile.out) + offset, columns,
                   tile.outFlip,
                   [&](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
                     return row.vectorAt(at).quantizer(realAt(row, at, count));
                   });
      });
    forEachRow([&](const auto row, int64_t offset) QFUSE_INLINE_LAMBDA {
      storeFloats(static_cast<float *>(tile.out) + offset,
                  [&](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
                    return clamp(realAt(row, at, count), low, high);
                  });
    });
  };
  auto computed = [](const auto &row, int64_t at, int64_t count)
                      QFUSE_INLINE_LAMBDA { return row.realAt(at, count); };

  if (tile.outElement == Element::Int32)
    return forEachRow([&](const auto row, int64_t offset) QFUSE_INLINE_LAMBDA {
      storeFloats(static_cast<float *>(tile.out) + offset,
                  [&](int64_t at, int64_t)
                      QFUSE_INLINE_LAMBDA { return (Floats)row.sumAt(at); });
    });
  if (!bounds.needsPass)
    return emit(computed);
  forEachRow([&](const auto row, int64_t) QFUSE_INLINE_LAMBDA {
    storeFloats(row.scratch(),
                [&](int64_t at, int64_t count)
                    QFUSE_INLINE_LAMBDA { return row.realAt(at, count); });
  });
  float *scratch = reinterpret_cast<float *>(tile.sums) + first;
  activateRows(scratch, scratch, tile.rows, columns, tile.sumStride,
               tile.activation);
  emit([](const auto &row, int64_t at, int64_t)
           QFUSE_INLINE_LAMBDA { return load(row.scratch() + at); });
}

void finish(const SumTile &tile) {
  bool plain = !tile.residual && !tile.rowZeros && !tile.rowScales;
  for (int64_t first = 0; first < tile.columns; first += kSumColumns)
    plain ? finishColumns<true>(tile, first)
          : finishColumns<false>(tile, first);
}

Quantizer quantizerOf(const Grid &grid, const Bounds &bounds) {
  Quantizer quantizer;
  quantizer.set(splat(grid.scale), Ints{} + grid.zero, bounds);
  return quantizer;
}

/// `Plain` promises that no operand repeats, and no activation but a clamp.
template <bool Multiplies, bool Plain>
void combine(const BinaryRun run) {
  Bounds bounds(run.activation);
  Quantizer quantize = quantizerOf(run.outGrid, bounds);
  auto reader = [](const uint8_t *bytes, bool repeats, Grid grid) {
    Floats first = dequantizeCodes(Ints{} + (*bytes ^ grid.flip), grid);
    return [=](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
      if (!Plain && repeats)
        return first;
      return dequantizeCodes(loadCodes(bytes + at, count, grid.flip), grid);
    };
  };
  auto lhs = reader(run.lhs, run.lhsRepeats, run.lhsGrid);
  auto rhs = reader(run.rhs, run.rhsRepeats, run.rhsGrid);
  auto codesAt = [&](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats x = Multiplies ? lhs(at, count) * rhs(at, count)
                          : lhs(at, count) + rhs(at, count);
    if (!Plain && __builtin_expect(bounds.needsPass, false)) {
      float values[lanes];
      store(values, x);
      activateRows(values, values, 1, lanes, 0, Activation(run.activation));
      x = load(values);
    }
    return quantize(x);
  };
  storeCodes(run.out, run.count, run.outGrid.flip, codesAt);
}

void binary(const BinaryRun &run) {
  if (run.lhsRepeats || run.rhsRepeats || Bounds(run.activation).needsPass)
    run.multiplies ? combine<true, false>(run) : combine<false, false>(run);
  else
    run.multiplies ? combine<true, true>(run) : combine<false, true>(run);
}

void quantizeToCodes(const float *in, float factor, const Grid &grid,
                     int16_t *codes, int64_t count) {
  Quantizer quantize = quantizerOf(grid, Bounds({}));
  forEachVector(count, [&](int64_t at, int64_t some) QFUSE_INLINE_LAMBDA {
    Shorts wide =
        __builtin_convertvector(quantize(load(in + at, some) * factor), Shorts);
    std::memcpy(codes + at, &wide, some * sizeof(int16_t));
  });
}

} // namespace

Int8Routines makeInt8Routines() {
  return {centerPanel,  makeWidePanel,   multiplyWide,   widenCodes,
          flipSigns,    quantizeToCodes, finish,         binary,
          sumDepthwise, winogradWeights, winogradInputs, winogradResults};
}

} // namespace qfuse::rt::QFUSE_ISA
