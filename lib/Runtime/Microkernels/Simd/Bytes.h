//===- Bytes.h - Vectors of 8-bit values ------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_BYTES_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_BYTES_H

#include "Microkernels/Output.h"
#include "Microkernels/Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {

QFUSE_INLINE Floats dequantize(const uint8_t *from, int64_t count,
                               const Quantization &parameters) {
  return toFloats((widen(from, count) ^ parameters.flip) - parameters.zero) *
         parameters.scale;
}

/// Rounds a quotient that is below 2^30. NaN, and one that is far below 0, give
/// an integer that is below -255.
QFUSE_INLINE Ints roundQuotient(Floats quotient) {
#ifdef QFUSE_X86
  return (Ints)QFUSE_X86(cvtps_epi32)(quotient);
#else
  return (Ints)(max(quotient, splat(-512)) + roundingBias) -
         (Ints)splat(roundingBias);
#endif
}

/// round(x / scale) + zero, which storeSaturated() is left to clamp. NaN gives
/// the lowest value.
QFUSE_INLINE Ints quantize(Floats x, Floats scale, Ints zero) {
  return roundQuotient(min(splat(512), x / scale)) + zero;
}

/// Whether a division takes longer than three multiply-adds do.
#if QFUSE_LANES == 16 && defined(__AVX512F__)
constexpr bool dividesSlowly = true;
#else
constexpr bool dividesSlowly = false;
#endif

/// x / scale, for a scale that hasUsableReciprocal(). A step of Newton's method
/// on the exact remainder gives the bits that a division would, unless the
/// quotient is tiny, or overflows and so becomes NaN.
QFUSE_INLINE Floats divide(Floats x, Floats scale, Floats reciprocal) {
  Floats estimate = x * reciprocal;
  return fma(fma(-estimate, scale, x), reciprocal, estimate);
}

/// Calls `body` with a function for min(x / scale, 512), which may give NaN for
/// a quotient of -inf.
template <typename Body>
QFUSE_INLINE void withDivisor(float scale, Body body) {
  if (dividesSlowly && hasUsableReciprocal(scale))
    return body(
        [=, reciprocal = splat(1 / scale)](Floats x) QFUSE_INLINE_LAMBDA {
          return divide(min(splat(512 * scale), x), splat(scale), reciprocal);
        });
  body([=](Floats x)
           QFUSE_INLINE_LAMBDA { return min(splat(512), x / scale); });
}

#ifdef QFUSE_X86
/// Packing four vectors into bytes works within each 128 bits. This puts the
/// bytes of each vector together.
QFUSE_INLINE Bits sortQuarters(Bits packed) {
#if QFUSE_LANES == 16
  return __builtin_shufflevector(packed, packed, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6,
                                 10, 14, 3, 7, 11, 15);
#else
  return __builtin_shufflevector(packed, packed, 0, 4, 1, 5, 2, 6, 3, 7);
#endif
}
#endif

/// Clamps vectors to [0, 255], and writes `count` lanes of each as bytes.
template <int Vectors>
QFUSE_INLINE void storeSaturated(uint8_t *to, const Ints (&values)[Vectors],
                                 uint8_t flip, int64_t count = lanes) {
#ifdef QFUSE_X86
  using Native = decltype(QFUSE_X86(set1_epi8)(0));
  auto pairAt = [&](int v) QFUSE_INLINE_LAMBDA {
    return QFUSE_X86(packs_epi32)((Native)values[v], (Native)values[v + 1]);
  };
  if constexpr (Vectors == 2 || Vectors == 4) {
    Bits packed = (Bits)QFUSE_X86(packus_epi16)(pairAt(0), pairAt(Vectors - 2));
    Bits flipped = sortQuarters(packed) ^ (flip * 0x01010101u);
    std::memcpy(to, &flipped, Vectors * lanes);
    return;
  }
#endif
  QFUSE_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    Ints x = values[v] < 0 ? Ints{} : values[v];
    storeNarrowed(to + v * lanes, (x > 255 ? Ints{} + 255 : x) ^ flip, count);
  }
}

/// Quantizes `count` values, which `valuesAt(offset, count)` gives a vector at
/// a time.
template <typename Source>
QFUSE_INLINE void storeQuantized(uint8_t *to, int64_t count,
                                 const Quantization parameters,
                                 Source valuesAt) {
  withDivisor(parameters.scale, [&](auto quotientOf) QFUSE_INLINE_LAMBDA {
    auto quantizedAt = [&](int64_t at, int64_t some) QFUSE_INLINE_LAMBDA {
      return roundQuotient(quotientOf(valuesAt(at, some))) + parameters.zero;
    };
    int64_t at = 0;
    for (; at + 4 * lanes <= count; at += 4 * lanes) {
      Ints values[4];
      QFUSE_UNROLL
      for (int v = 0; v < 4; ++v)
        values[v] = quantizedAt(at + v * lanes, lanes);
      storeSaturated(to + at, values, parameters.flip);
    }
    forEachVector(count - at, [&](int64_t i, int64_t some) QFUSE_INLINE_LAMBDA {
      storeSaturated<1>(to + at + i, {quantizedAt(at + i, some)},
                        parameters.flip, some);
    });
  });
}

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_BYTES_H
