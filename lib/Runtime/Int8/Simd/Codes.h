//===- Codes.h - Vectors of 8-bit codes -------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_INT8_SIMD_CODES_H
#define QFUSE_RUNTIME_INT8_SIMD_CODES_H

#include "Int8/Simd/Int8Routines.h"
#include "Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {

using Bytes = uint8_t __attribute__((vector_size(lanes)));
using Shorts = int16_t __attribute__((vector_size(lanes * 2)));

QFUSE_INLINE Ints loadCodes(const uint8_t *from, int64_t count, uint8_t flip) {
  Bytes bytes = {};
  if (count == lanes)
    bytes = loadAs<Bytes>(from);
  else
    std::memcpy(&bytes, from, count);
  return __builtin_convertvector(bytes, Ints) ^ flip;
}

/// Stores the low byte of each lane.
QFUSE_INLINE void storeBytes(uint8_t *to, Ints values, int64_t count) {
  Bytes bytes = __builtin_convertvector(values, Bytes);
  if (count == lanes)
    storeAs(to, bytes);
  else
    std::memcpy(to, &bytes, count);
}

QFUSE_INLINE Floats toFloats(Ints values) {
  return __builtin_convertvector(values, Floats);
}

QFUSE_INLINE Floats dequantizeCodes(Ints codes, const int8::Grid &grid) {
  return toFloats(codes - grid.zero) * grid.scale;
}

/// Clamps `steps`, rounds it to even, and adds `zero`. NaN gives `low`.
QFUSE_INLINE Ints roundSteps(Floats steps, Floats low, Floats high, Ints zero) {
  Floats biased = min(max(steps, low), high) + roundingBias;
  return (Ints)biased + (zero - (Ints)splat(roundingBias));
}

// Defined in Products.cpp, for the table.
void centerPanel(const int8::RightMatrix &, int64_t first, int64_t paddedDepth,
                 int16_t *centered, int32_t *columnSums);
void makeWidePanel(int16_t *centered, int64_t depth);
void multiplyWide(const int16_t *left, int64_t rows, int64_t depth,
                  const int16_t *panel, int32_t *sums, int64_t sumStride);
void widenCodes(const uint8_t *bytes, int16_t *codes, int64_t count,
                uint8_t flip);
void flipSigns(uint8_t *bytes, int64_t count);
void sumDepthwise(const int8::DepthwiseBlock &);

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_INT8_SIMD_CODES_H
