//===- Elementwise.cpp - Activations, batch norm and conversions ----------===//

#include "Microkernels/Simd/Bytes.h"
#include "Microkernels/Simd/Math.h"
#include "Microkernels/Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {

void activateRows(const float *in, float *out, int64_t rows, int64_t columns,
                  int64_t stride, const Activation &activation) {
  if (stride == columns) {
    columns *= rows;
    rows = 1;
  }
  withActivation(activation, [=](auto function) {
    constexpr int count = 4;
    int64_t done = columns - columns % (count * lanes);
    for (int64_t r = 0; r < rows; ++r) {
      const float *from = in + r * stride;
      float *to = out + r * stride;
      QFUSE_NO_UNROLL
      for (int64_t c = 0; c < done; c += count * lanes)
        function(Several<count>::load(from + c)).store(to + c);
      QFUSE_NO_UNROLL
      for (int64_t c = done; c < columns; c += lanes) {
        int64_t some = lesser(lanes, columns - c);
        store(to + c, function(Several<1>{{load(from + c, some)}}).v[0], some);
      }
    }
  });
}

namespace {

QFUSE_INLINE Floats read(const float *from, int64_t count) {
  return load(from, count);
}

template <typename T>
QFUSE_INLINE Ints read(const T *from, int64_t count) {
  return widen(from, count);
}

QFUSE_INLINE void write(float *to, Floats value, int64_t count) {
  store(to, value, count);
}

template <typename T>
QFUSE_INLINE void write(T *to, Ints value, int64_t count) {
  storeNarrowed(to, value, count);
}

/// Applies `function(x, parameters)` to a block.
template <typename In, typename Out, int Parameters, typename Function>
QFUSE_INLINE void map(const MapBlock &given, Function function) {
  const MapBlock block = given;
  for (int64_t r = 0; r < block.rows; ++r) {
    const In *in = static_cast<const In *>(block.in) + r * block.inStride;
    Out *out = static_cast<Out *>(block.out) + r * block.outStride;
    int64_t first = r * block.parameterStride;
    Floats p[3];
    auto run = [&](auto update) QFUSE_INLINE_LAMBDA {
      auto result = [&](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
        update(c, count);
        return function(read(in + c, count), p);
      };
      int64_t done = 0;
      if constexpr (sizeof(Out) == sizeof(float))
        if (block.streams && uintptr_t(out) % sizeof(Floats) == 0)
          for (; done + lanes <= block.columns; done += lanes)
            stream(out + done, result(done, lanes));
      forEachVector(block.columns - done,
                    [&](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
                      write(out + done + c, result(done + c, count), count);
                    });
    };
    if (Parameters && block.perColumn) {
      run([&](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
        for (int i = 0; i < Parameters; ++i)
          p[i] = load(block.parameters[i] + first + c, count);
      });
    } else {
      for (int i = 0; i < Parameters; ++i)
        p[i] = splat(block.parameters[i][first]);
      run([](int64_t, int64_t) {});
    }
  }
}

void batchNorm(const MapBlock &block) {
  Floats low = splat(Bounds(block.activation).low);
  map<float, float, 3>(block, [=](Floats x, const Floats *p) {
    return max(low, fma(x - p[0], p[1], p[2]));
  });
}

/// The quantized values, in the low bits of roundingBias.
template <int Lowest>
QFUSE_INLINE Ints quantized(Floats x, Floats scale, Floats zero) {
  // Saturating first keeps the quotient within the range that rounds.
  Floats low = float(Lowest) - zero;
  return (Ints)((min(max(x / scale, low), low + 255) + roundingBias) + zero);
}

#if QFUSE_LANES == 8 && defined(__AVX2__)
/// Quantizes groups of 32 values that have one scale.
///
/// Dividing would take longer than the memory does. So each value is multiplied
/// by a reciprocal that is a little too small and by one a little too large.
/// The rounded quotient lies between the two products, and where both round to
/// one integer, so does it. The rare group that is left is divided after all.
template <int Lowest>
struct GroupQuantizer {
  static constexpr int size = 32;

  void setGrid(float newScale, float newZero) {
    constexpr float margin = 0x1p-22f, nan = __builtin_nanf("");
    scale = newScale;
    zero = newZero;
    float reciprocal = scale > 1e-30f && scale < 1e30f ? 1 / scale : nan;
    under = splat(reciprocal * (1 - margin));
    over = splat(reciprocal * (1 + margin));
    origin = (Bits)splat(roundingBias - zero);
  }

  __attribute__((always_inline)) void run(const float *in, uint8_t *out) const {
    __m256i rounded[4], doubt = {};
    QFUSE_UNROLL
    for (int v = 0; v < 4; ++v) {
      Floats x = load(in + v * lanes), low = fma(x, under, splat(roundingBias));
      doubt |= (__m256i)(fma(x, over, splat(roundingBias)) - low);
      rounded[v] = (__m256i)((Bits)low - origin);
    }
    if (__builtin_expect(!_mm256_testz_si256(doubt, doubt), false)) {
      QFUSE_UNROLL
      for (int v = 0; v < 4; ++v)
        rounded[v] =
            (__m256i)((Bits)quantized<Lowest>(load(in + v * lanes),
                                              splat(scale), splat(zero)) -
                      (Bits)splat(roundingBias));
    }
    // Packing saturates.
    __m256i a = _mm256_packs_epi32(rounded[0], rounded[1]);
    __m256i b = _mm256_packs_epi32(rounded[2], rounded[3]);
    storeAs(out,
            _mm256_permutevar8x32_epi32(
                Lowest ? _mm256_packs_epi16(a, b) : _mm256_packus_epi16(a, b),
                _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }

  Floats under, over;
  Bits origin;
  float scale, zero;
};

/// Quantizes rows that have one scale each. Four parts of a large block take
/// turns, since memory delivers several long streams faster than one.
template <int Lowest>
void quantizeByGroups(const MapBlock block) {
  constexpr int mostParts = 4, size = GroupQuantizer<Lowest>::size;
  GroupQuantizer<Lowest> quantizers[mostParts];
  int64_t part = block.rows * block.columns < 8192
                     ? block.rows
                     : (block.rows + mostParts - 1) / mostParts;
  for (int64_t first = 0; first < part; ++first) {
    int parts = 0;
    for (int64_t r = first; r < block.rows; r += part, ++parts)
      if (int64_t at = r * block.parameterStride; at || !first)
        quantizers[parts].setGrid(block.parameters[0][at],
                                  block.parameters[1][at]);
    auto *in = static_cast<const float *>(block.in) + first * block.inStride;
    auto *out = static_cast<uint8_t *>(block.out) + first * block.outStride;
    for (int64_t column = 0; column < block.columns; column += size) {
      int64_t c = lesser(column, block.columns - size);
      QFUSE_NO_UNROLL
      for (int i = 0; i < parts; ++i)
        quantizers[i].run(in + i * part * block.inStride + c,
                          out + i * part * block.outStride + c);
    }
  }
}
#endif

template <int Lowest>
void quantizeBlock(const MapBlock &block) {
  if (dividesSlowly && !block.perColumn && block.columns >= 4 * lanes) {
    for (int64_t r = 0; r < block.rows; ++r) {
      const float *in =
          static_cast<const float *>(block.in) + r * block.inStride;
      int64_t at = r * block.parameterStride;
      storeQuantized(static_cast<uint8_t *>(block.out) + r * block.outStride,
                     block.columns,
                     {block.parameters[0][at],
                      int32_t(block.parameters[1][at]) - Lowest,
                      uint8_t(Lowest)},
                     [=](int64_t c, int64_t count)
                         QFUSE_INLINE_LAMBDA { return load(in + c, count); });
    }
    return;
  }
#if QFUSE_LANES == 8 && defined(__AVX2__)
  if (!block.perColumn && block.columns >= 32)
    return quantizeByGroups<Lowest>(block);
#endif
  map<float, uint8_t, 2>(block, [](Floats x, const Floats *p) {
    return quantized<Lowest>(x, p[0], p[1]);
  });
}

template <typename In>
void dequantize(const MapBlock &block) {
  map<In, float, 2>(block, [](Ints x, const Floats *p) {
    return (__builtin_convertvector(x, Floats) - p[1]) * p[0];
  });
}

void narrowToBF16(const MapBlock &block) {
  map<float, uint16_t, 0>(block,
                          [](Floats x, const Floats *) { return toBF16(x); });
}

void widenFromBF16(const MapBlock &block) {
  map<uint16_t, float, 0>(block,
                          [](Ints x, const Floats *) { return fromBF16(x); });
}

void activate(const float *in, float *out, int64_t count,
              const Activation &activation) {
  activateRows(in, out, 1, count, 0, activation);
}

void activateBlock(const MapBlock &block) {
  for (int64_t r = 0; r < block.rows; ++r)
    activate(static_cast<const float *>(block.in) + r * block.inStride,
             static_cast<float *>(block.out) + r * block.outStride,
             block.columns, block.activation);
}

} // namespace

void addElementwiseRoutines(Routines &table) {
  table.activate = activate;
  table.activateBlock = activateBlock;
  table.batchNorm = batchNorm;
  table.quantizeI8 = quantizeBlock<-128>;
  table.quantizeU8 = quantizeBlock<0>;
  table.dequantizeI8 = dequantize<int8_t>;
  table.dequantizeU8 = dequantize<uint8_t>;
  table.narrowToBF16 = narrowToBF16;
  table.widenFromBF16 = widenFromBF16;
}

} // namespace qfuse::rt::QFUSE_ISA
