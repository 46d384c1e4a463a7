//===- Codes.h - Vectors of 8-bit codes -------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_INT8_SIMD_CODES_H
#define QFUSE_RUNTIME_INT8_SIMD_CODES_H

#include "Int8/Simd/Int8Routines.h"
#include "Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {

using Bytes = uint8_t __attribute__((vector_size(lanes)));
using Shorts = int16_t __attribute__((vector_size(lanes * 2)));

QFUSE_INLINE Ints loadCodes(const uint8_t *from, int64_t count, uint8_t flip) {
  if (count == lanes)
    return __builtin_convertvector(loadAs<Bytes>(from), Ints) ^ flip;
  Bytes bytes = {};
  std::memcpy(&bytes, from, count);
  return __builtin_convertvector(bytes, Ints) ^ flip;
}

/// Writes the bytes of `count` elements, whose codes `codesAt(offset, count)`
/// gives a vector at a time.
template <typename Source>
QFUSE_INLINE void storeCodes(uint8_t *to, int64_t count, uint8_t flip,
                             Source codesAt) {
  int64_t done = 0;
#if QFUSE_LANES == 8 && defined(__AVX2__)
  for (; done + 4 * lanes <= count; done += 4 * lanes) {
    auto pair = [&](int64_t at) QFUSE_INLINE_LAMBDA {
      return _mm256_packs_epi32((__m256i)codesAt(at, lanes),
                                (__m256i)codesAt(at + lanes, lanes));
    };
    __m256i bytes = _mm256_permutevar8x32_epi32(
        _mm256_packus_epi16(pair(done), pair(done + 2 * lanes)),
        _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    storeAs(to + done, _mm256_xor_si256(bytes, _mm256_set1_epi8(flip)));
  }
#endif
  forEachVector(
      count - done, [&](int64_t at, int64_t some) QFUSE_INLINE_LAMBDA {
        Bytes bytes =
            __builtin_convertvector(codesAt(done + at, some) ^ flip, Bytes);
        if (some == lanes)
          storeAs(to + done + at, bytes);
        else
          std::memcpy(to + done + at, &bytes, some);
      });
}

QFUSE_INLINE Floats toFloats(Ints values) {
  return __builtin_convertvector(values, Floats);
}

QFUSE_INLINE Floats dequantizeCodes(Ints codes, const int8::Grid &grid) {
  return toFloats(codes - grid.zero) * grid.scale;
}

// Defined in Products.cpp and Winograd.cpp, for the table.
void centerPanel(const int8::RightMatrix &, int64_t first, int64_t paddedDepth,
                 int16_t *centered, int32_t *columnSums);
void makeWidePanel(int16_t *centered, int64_t depth);
void multiplyWide(const int16_t *left, int64_t rows, int64_t depth,
                  const int16_t *panel, int32_t *sums, int64_t sumStride);
void widenCodes(const uint8_t *bytes, int16_t *codes, int64_t count,
                uint8_t flip);
void flipSigns(uint8_t *bytes, int64_t count);
void sumDepthwise(const int8::DepthwiseBlock &);
void winogradWeights(const int16_t *centered, int64_t channels, int16_t *points,
                     int64_t pointStride);
void winogradInputs(const uint8_t *const *pixels, int64_t channels, int8::Grid,
                    int16_t *points, int64_t pointStride);
void winogradResults(const int32_t *points, int64_t pointStride, int32_t *sums,
                     int64_t rowStride, int64_t height, int64_t width);

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_INT8_SIMD_CODES_H
