//===- Finish.h - The epilogue, on sums in registers ------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_FINISH_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_FINISH_H

#include "Microkernels/Simd/Bytes.h"
#include "Microkernels/Simd/Math.h"

namespace qfuse::rt::QFUSE_ISA {

/// Each type leaves out the code for the steps that it never takes.
enum class SumType {
  /// The addend and the result are f32. An activation other than a clamp is
  /// left to the caller, which has whole rows to run it on.
  F32,
  /// Sums in f32, whose addend and result may be bf16.
  BF16,
  Integer
};

#ifdef QFUSE_EMULATE
/// What vpdpbusd or vdpbf16ps gives.
template <SumType Type>
QFUSE_INLINE Floats emulateDotProducts(Floats sum, Bits left, Bits right) {
  if constexpr (Type == SumType::BF16)
    return sum + (Floats)(left >> 16 << 16) * (Floats)(right >> 16 << 16) +
           (Floats)(left << 16) * (Floats)(right << 16);
  for (int shift = 0; shift < 32; shift += 8)
    sum = (Floats)((Bits)sum + (left << shift >> 24) *
                                   (Bits)((Ints)(right << shift) >> 24));
  return sum;
}
#endif

/// The sums of a tile. Integers are kept as the bits of floats.
template <int Rows, int Vectors>
struct Sums {
  Floats v[Rows][Vectors] = {};

  /// Calls `body(sum, row, column)`.
  template <typename Body>
  __attribute__((always_inline)) void forEach(Body body) {
    QFUSE_UNROLL
    for (int c = 0; c < Vectors; ++c) {
      QFUSE_UNROLL
      for (int r = 0; r < Rows; ++r)
        body(v[r][c], r, c * lanes);
    }
  }

  /// Calls `body(sums of a row, address)`, for the rows' places in a matrix.
  template <typename T, typename Body>
  __attribute__((always_inline)) void forEachRow(T *row, int64_t stride,
                                                 Body body) {
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r, row += stride) {
      conceal(row);
      body(v[r], row);
    }
  }

  /// Calls `body(sum, address)`, for the sums' places in a matrix.
  template <typename T, typename Body>
  __attribute__((always_inline)) void forEachPlace(T *first, int64_t stride,
                                                   Body body) {
    forEachRow(first, stride, [&](Floats *sums, T *row) QFUSE_INLINE_LAMBDA {
      QFUSE_UNROLL
      for (int c = 0; c < Vectors; ++c)
        body(sums[c], row + c * lanes);
    });
  }

  __attribute__((always_inline)) void spill(Word *to, int64_t stride) {
    forEachPlace(to, stride, [](Floats &sum, Word *at) { storeAs(at, sum); });
  }
  __attribute__((always_inline)) void reload(const Word *from, int64_t stride) {
    forEachPlace(from, stride,
                 [](Floats &sum, const Word *at) { sum = loadAs<Floats>(at); });
  }
};

/// Applies an Output to the tile at a row and a column of it. A tile of one
/// vector may have only `count` columns.
template <SumType Type, int Rows, int Vectors>
class Finisher {
public:
  QFUSE_INLINE_LAMBDA Finisher(Sums<Rows, Vectors> &sums, const Output &output,
                               int64_t row, int64_t column,
                               int64_t count = lanes)
      : sums(sums), output(output), row(row), column(column), count(count) {}

  /// Lets integer sums start from their offsets, which saves adding those.
  QFUSE_INLINE_LAMBDA void start() {
    isStarted = true;
    if (const int32_t *offsets = output.offsets;
        Type == SumType::Integer && offsets)
      sums.forEach([&](Floats &sum, int, int c)
                       QFUSE_INLINE_LAMBDA { sum = atColumn(offsets, c); });
  }

  QFUSE_INLINE_LAMBDA void run(const Bounds &bounds) {
    if constexpr (Type == SumType::Integer) {
      addIntegers();
      if (output.outElement == Element::I32)
        return storeWords();
      scaleIntegers();
    }
    if (const float *bias = output.bias)
      sums.forEach([&](Floats &sum, int, int c)
                       QFUSE_INLINE_LAMBDA { sum += atColumn(bias, c); });
    if (output.addend)
      addAddend();
    if (const float *scales = output.rowScales;
        Type != SumType::Integer && scales)
      sums.forEach([&](Floats &sum, int r, int) { sum *= scales[row + r]; });
    activate(bounds);
    if (Type != SumType::Integer && output.largest)
      sums.forEach(
          [largest = output.largest + row * lanes](Floats &sum, int r, int) {
            store(largest + r * lanes, max(sum, load(largest + r * lanes)));
          });
    if (Type == SumType::Integer && output.outElement == Element::Byte)
      return storeBytes();
    if (Type == SumType::BF16 && output.outElement == Element::BF16)
      return storeBF16();
    storeWords();
  }

private:
  template <typename T>
  QFUSE_INLINE_LAMBDA Floats atColumn(const T *values, int c) const {
    return load(reinterpret_cast<const float *>(values) + column + c, count);
  }
  /// The same, for a parameter of a result in bytes.
  template <typename T>
  QFUSE_INLINE_LAMBDA Floats atOutColumn(const T *values, int c) const {
    static_assert(Type != SumType::Integer ||
                  Vectors * lanes <= Output::uniformColumns);
    return load(reinterpret_cast<const float *>(values) +
                    (output.isUniform ? 0 : column) + c,
                count);
  }
  template <typename T>
  QFUSE_INLINE_LAMBDA T *firstOut() const {
    return static_cast<T *>(output.out) + row * output.outStride + column;
  }

  QFUSE_INLINE_LAMBDA void addTerm(const Output::Term &term) {
    if (__builtin_expect(term.rows != nullptr, false))
      sums.forEach([&](Floats &sum, int r, int c) QFUSE_INLINE_LAMBDA {
        sum = (Floats)((Bits)sum + (Bits)atColumn(term.columns, c) *
                                       Word(term.rows[row + r]));
      });
  }

  QFUSE_INLINE_LAMBDA void addIntegers() {
    if (const int32_t *offsets = output.offsets; offsets && !isStarted)
      sums.forEach([&](Floats &sum, int, int c) QFUSE_INLINE_LAMBDA {
        sum = (Floats)((Bits)sum + (Bits)atColumn(offsets, c));
      });
    addTerm(output.leftZeroPointTerm);
    addTerm(output.rightZeroPointTerm);
  }

  QFUSE_INLINE_LAMBDA void scaleIntegers() {
    const float *scales = output.scales, *rowScales = output.rowScales;
    if (rowScales)
      sums.forEach([&](Floats &sum, int r, int c) QFUSE_INLINE_LAMBDA {
        sum = toFloats((Ints)sum) * (atColumn(scales, c) * rowScales[row + r]);
      });
    else
      sums.forEach([&](Floats &sum, int, int c) QFUSE_INLINE_LAMBDA {
        sum = toFloats((Ints)sum) * atColumn(scales, c);
      });
  }

  template <typename T, typename Read>
  QFUSE_INLINE_LAMBDA void addEach(Read read) {
    sums.forEachPlace(static_cast<const T *>(output.addend) +
                          row * output.addendStride + column,
                      output.addendStride,
                      [&](Floats &sum, const T *at)
                          QFUSE_INLINE_LAMBDA { sum += read(at); });
  }

  QFUSE_INLINE_LAMBDA void addAddend() {
    if (Type == SumType::Integer && output.addendElement == Element::Byte)
      addEach<uint8_t>([&](const uint8_t *at) QFUSE_INLINE_LAMBDA {
        return dequantize(at, count, output.addendQuantization);
      });
    else if (Type == SumType::BF16 && output.addendElement == Element::BF16)
      addEach<uint16_t>([&](const uint16_t *at) QFUSE_INLINE_LAMBDA {
        return fromBF16(widen(at, count));
      });
    else
      addEach<float>([&](const float *at)
                         QFUSE_INLINE_LAMBDA { return load(at, count); });
  }

  QFUSE_INLINE_LAMBDA void activate(const Bounds &bounds) {
    if (bounds.clamps)
      sums.forEach([&](Floats &sum, int, int) {
        sum = clamp(sum, splat(bounds.low), splat(bounds.high));
      });
    if (Type != SumType::F32 && bounds.needsPass) {
      // Their long formulas need the registers for themselves.
      constexpr int width = Vectors * lanes;
      alignas(64) float values[Rows * width];
      sums.spill(reinterpret_cast<Word *>(values), width);
      activateRows(values, values, Rows, width, width, output.activation);
      sums.reload(reinterpret_cast<Word *>(values), width);
    }
  }

  QFUSE_INLINE_LAMBDA void storeWords() {
    sums.forEachPlace(firstOut<float>(), output.outStride,
                      [&](Floats &sum, float *at)
                          QFUSE_INLINE_LAMBDA { store(at, sum, count); });
  }

  QFUSE_INLINE_LAMBDA void storeBF16() {
#ifdef __AVX512F__
    // Like the products, this instruction takes subnormal numbers as 0.
    if constexpr (Vectors % 2 == 0)
      return sums.forEachRow(firstOut<uint16_t>(), output.outStride,
                             [&](Floats *from, uint16_t *to)
                                 QFUSE_INLINE_LAMBDA {
                                   QFUSE_UNROLL
                                   for (int c = 0; c < Vectors; c += 2) {
                                     Bits pairs;
                                     asm("vcvtne2ps2bf16 %1, %2, %0"
                                         : "=v"(pairs)
                                         : "v"(from[c]), "v"(from[c + 1]));
                                     storeAs(to + c * lanes, pairs);
                                   }
                                 });
#endif
    sums.forEachPlace(firstOut<uint16_t>(), output.outStride,
                      [&](Floats &sum, uint16_t *at) QFUSE_INLINE_LAMBDA {
                        storeNarrowed(at, toBF16(sum), count);
                      });
  }

#if QFUSE_LANES == 16 && defined(__AVX512F__)
  /// Two rows of two vectors fill one vector of bytes.
  QFUSE_INLINE_LAMBDA void storePairsOfRows() {
    auto narrow = [](Floats first, Floats second) QFUSE_INLINE_LAMBDA {
      return _mm512_packs_epi32((__m512i)first, (__m512i)second);
    };
    __m512i shorts[Rows + 1] = {};
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r)
      shorts[r] = narrow(sums.v[r][0], sums.v[r][1]);
    if (const int32_t *zeros = output.outZeros) {
      __m512i both = narrow(atOutColumn(zeros, 0), atOutColumn(zeros, lanes));
      QFUSE_UNROLL
      for (int r = 0; r < Rows; ++r)
        shorts[r] = _mm512_adds_epi16(shorts[r], both);
    }
    uint8_t *to = firstOut<uint8_t>();
    const int64_t stride = output.outStride;
    const Word flips = output.outFlip * 0x01010101u;
    QFUSE_UNROLL
    for (int r = 0; r < Rows; r += 2, to += 2 * stride) {
      auto bytes = (__m512i)(sortQuarters((Bits)_mm512_packus_epi16(
                                 shorts[r], shorts[r + 1])) ^
                             flips);
      storeAs(to, _mm512_castsi512_si256(bytes));
      if (r + 1 < Rows)
        storeAs(to + stride, _mm512_extracti64x4_epi64(bytes, 1));
    }
  }
#endif

  QFUSE_INLINE_LAMBDA void storeBytes() {
    const float *scales = output.outScales, *inverses = output.outReciprocals;
    if (dividesSlowly && inverses) {
      if (!output.hasSmallQuotients)
        sums.forEach([&](Floats &sum, int, int c) QFUSE_INLINE_LAMBDA {
          sum = min(atOutColumn(scales, c) * 512, sum);
        });
      sums.forEach([&](Floats &sum, int, int c) QFUSE_INLINE_LAMBDA {
        sum = (Floats)roundQuotient(
            divide(sum, atOutColumn(scales, c), atOutColumn(inverses, c)));
      });
    } else {
      sums.forEach([&](Floats &sum, int, int c) QFUSE_INLINE_LAMBDA {
        sum = (Floats)quantize(sum, atOutColumn(scales, c), Ints{});
      });
    }
#if QFUSE_LANES == 16 && defined(__AVX512F__)
    if constexpr (Vectors == 2)
      return storePairsOfRows();
#endif
    if (const int32_t *zeros = output.outZeros)
      sums.forEach([&](Floats &sum, int, int c) QFUSE_INLINE_LAMBDA {
        sum = (Floats)((Bits)sum + (Bits)atOutColumn(zeros, c));
      });
    sums.forEachRow(firstOut<uint8_t>(), output.outStride,
                    [&, flip = output.outFlip](Floats *from, uint8_t *to)
                        QFUSE_INLINE_LAMBDA {
                          Ints values[Vectors];
                          QFUSE_UNROLL
                          for (int c = 0; c < Vectors; ++c)
                            values[c] = (Ints)from[c];
                          storeSaturated(to, values, flip, count);
                        });
  }

  Sums<Rows, Vectors> &sums;
  const Output &output;
  const int64_t row, column, count;
  bool isStarted = false;
};

/// Finishes sums that lie in memory, `stride` apart and in whole vectors, as
/// the results from a row and a column on. Defined in Finish.cpp.
template <SumType Type>
void finishSums(const Output &output, const Word *sums, int64_t stride,
                int64_t row, int64_t rows, int64_t column, int64_t columns);

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_FINISH_H
