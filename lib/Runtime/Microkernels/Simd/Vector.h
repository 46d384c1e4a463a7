//===- Vector.h - Vectors of the instruction set in use ---------*- C++ -*-===//
//
// For sources that qfuse_add_isa_sources() compiles. Arithmetic, comparisons
// and `?:` are the compiler's own vector extensions.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_VECTOR_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_VECTOR_H

#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define QFUSE_INLINE static inline __attribute__((always_inline))
#define QFUSE_INLINE_LAMBDA __attribute__((always_inline))
#define QFUSE_UNROLL _Pragma("GCC unroll 32")
#ifdef __clang__
#define QFUSE_NO_UNROLL _Pragma("clang loop unroll(disable)")
#else
#define QFUSE_NO_UNROLL _Pragma("GCC unroll 1")
#endif

// The emulated tests set QFUSE_LANES, to run one width on another's hardware.
#ifndef QFUSE_LANES
#if defined(__AVX512F__)
#define QFUSE_LANES 16
#elif defined(__AVX2__)
#define QFUSE_LANES 8
#else
#define QFUSE_LANES 4
#endif
#endif

#if QFUSE_LANES == 16 && defined(__AVX512F__)
#define QFUSE_X86(name) _mm512_##name
#elif QFUSE_LANES == 8 && defined(__AVX2__)
#define QFUSE_X86(name) _mm256_##name
#endif

namespace qfuse::rt::QFUSE_ISA {

constexpr int lanes = QFUSE_LANES;
using Floats = float __attribute__((vector_size(lanes * 4)));
using Ints = int32_t __attribute__((vector_size(lanes * 4)));
using Bits = uint32_t __attribute__((vector_size(lanes * 4)));
using Quad = float __attribute__((vector_size(16)));

/// With six rows, this many vectors of sums fill most of the registers.
constexpr int panelVectors = lanes == 16 ? 4 : 2;
constexpr int panelWidth = panelVectors * lanes;

constexpr float infinity = __builtin_inff();

QFUSE_INLINE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

/// Hides how a value was computed, so that a loop keeps the counters that it is
/// written with. The compiler's own choice takes more instructions.
template <typename T>
QFUSE_INLINE void conceal(T &value) {
  asm("" : "+r"(value));
}

/// Reads a `T` from an address of any alignment.
template <typename T>
QFUSE_INLINE T loadAs(const void *from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
QFUSE_INLINE void storeAs(void *to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

QFUSE_INLINE Floats splat(float value) { return value - Floats{}; }
QFUSE_INLINE Floats load(const float *from) { return loadAs<Floats>(from); }
QFUSE_INLINE void store(float *to, Floats value) { storeAs(to, value); }

/// Stores past the caches, to an aligned address.
QFUSE_INLINE void stream(float *to, Floats value) {
#ifdef QFUSE_X86
  QFUSE_X86(stream_ps)(to, value);
#else
  store(to, value);
#endif
}

/// All ones in the first `count` lanes.
QFUSE_INLINE Ints firstLanes(int64_t count) {
  Ints index;
  QFUSE_UNROLL
  for (int i = 0; i < lanes; ++i)
    index[i] = i;
  return index < int32_t(count);
}

/// Reads `count` floats, at most `lanes`; the other lanes are 0.
QFUSE_INLINE Floats load(const float *from, int64_t count) {
  if (count == lanes)
    return load(from);
#if QFUSE_LANES == 16 && defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1u << count) - 1, from);
#elif QFUSE_LANES == 8 && defined(__AVX2__)
  return _mm256_maskload_ps(from, (__m256i)firstLanes(count));
#else
  Floats value = {};
  std::memcpy(&value, from, count * sizeof(float));
  return value;
#endif
}

QFUSE_INLINE void store(float *to, Floats value, int64_t count) {
  if (count == lanes)
    return store(to, value);
#if QFUSE_LANES == 16 && defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1u << count) - 1, value);
#elif QFUSE_LANES == 8 && defined(__AVX2__)
  _mm256_maskstore_ps(to, (__m256i)firstLanes(count), value);
#else
  std::memcpy(to, &value, count * sizeof(float));
#endif
}

/// Reads `lanes` narrow integers.
template <typename T>
QFUSE_INLINE Ints widen(const T *from) {
  typedef T Narrow __attribute__((vector_size(lanes * sizeof(T))));
  return __builtin_convertvector(loadAs<Narrow>(from), Ints);
}

/// Reads `count` narrow integers, at most `lanes`; the other lanes are 0.
template <typename T>
QFUSE_INLINE Ints widen(const T *from, int64_t count) {
  if (count == lanes)
    return widen<T>(from);
#if QFUSE_LANES == 16 && defined(__AVX512F__)
  if constexpr (sizeof(T) <= 2) {
    __mmask16 mask = (1u << count) - 1;
    __m256i part = sizeof(T) == 1 ? _mm256_maskz_loadu_epi8(mask, from)
                                  : _mm256_maskz_loadu_epi16(mask, from);
    return widen<T>(reinterpret_cast<const T *>(&part));
  }
#endif
  T part[lanes] = {};
  std::memcpy(part, from, count * sizeof(T));
  return widen<T>(part);
}

/// Writes the low bits of the first `count` lanes.
template <typename T>
QFUSE_INLINE void storeNarrowed(T *to, Ints value, int64_t count) {
#if QFUSE_LANES == 16 && defined(__AVX512F__)
  if (count < lanes && sizeof(T) == 1)
    return _mm512_mask_cvtepi32_storeu_epi8(to, (1u << count) - 1,
                                            (__m512i)value);
  if (count < lanes && sizeof(T) == 2)
    return _mm512_mask_cvtepi32_storeu_epi16(to, (1u << count) - 1,
                                             (__m512i)value);
#endif
  typedef T Narrow __attribute__((vector_size(lanes * sizeof(T))));
  Narrow narrow = __builtin_convertvector(value, Narrow);
  std::memcpy(to, &narrow, count * sizeof(T));
}

QFUSE_INLINE Floats toFloats(Ints values) {
  return __builtin_convertvector(values, Floats);
}

/// Whether a comparison holds in every lane.
QFUSE_INLINE bool allSet(Ints mask) {
#if QFUSE_LANES == 8 && defined(__AVX2__)
  return _mm256_movemask_ps((__m256)mask) == 0xFF;
#elif QFUSE_LANES == 16 && defined(__AVX512F__)
  return _mm512_movepi32_mask((__m512i)mask) == 0xFFFF;
#else
  int32_t all = -1;
  for (int i = 0; i < lanes; ++i)
    all &= mask[i];
  return all;
#endif
}

/// Calls `body(offset, count)` for each vector of a row; `count` is below
/// `lanes` only for the last.
template <typename Body>
QFUSE_INLINE void forEachVector(int64_t length, Body body) {
  int64_t offset = 0;
  for (; offset + lanes <= length; offset += lanes)
    body(offset, lanes);
  if (offset < length)
    body(offset, length - offset);
}

/// a * b + c, with one rounding where the processor can.
QFUSE_INLINE Floats fma(Floats a, Floats b, Floats c) {
#ifdef QFUSE_X86
  return QFUSE_X86(fmadd_ps)(a, b, c);
#else
  return a * b + c;
#endif
}

/// sum += a * b. Calls keep their order: left alone, the compiler runs every
/// other step of an unrolled loop backwards, so that a sum waits for itself.
QFUSE_INLINE void addProduct(Floats &sum, Floats a, Floats b) {
#ifdef QFUSE_X86
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  sum = fma(a, b, sum);
#endif
}

/// If either is NaN, these two give `b`.
QFUSE_INLINE Floats max(Floats a, Floats b) {
#ifdef QFUSE_X86
  return QFUSE_X86(max_ps)(a, b);
#else
  return a > b ? a : b;
#endif
}
QFUSE_INLINE Floats min(Floats a, Floats b) {
#ifdef QFUSE_X86
  return QFUSE_X86(min_ps)(a, b);
#else
  return a < b ? a : b;
#endif
}

/// NaN stays NaN.
QFUSE_INLINE Floats clamp(Floats x, Floats low, Floats high) {
  return min(high, max(low, x));
}

QFUSE_INLINE Floats abs(Floats x) { return (Floats)((Ints)x & 0x7FFFFFFF); }

/// Rounds to the nearest even bf16, which is then in the low bits.
QFUSE_INLINE Ints toBF16(Floats x) {
  Bits bits = (Bits)x, nearestEven = bits + 0x7FFF + (bits >> 16 & 1);
  Ints isNaN = (Ints)abs(x) > 0x7F800000;
  return (Ints)((isNaN ? bits | 0x400000 : nearestEven) >> 16);
}

QFUSE_INLINE Floats fromBF16(Ints x) { return (Floats)((Bits)x << 16); }

/// Adding this rounds a magnitude below 2^22 to the nearest even integer, which
/// is then in the low bits.
constexpr float roundingBias = 12582912.0f;

/// Folds the lanes with `combine`.
template <typename Combine>
QFUSE_INLINE float reduce(Floats x, Combine combine) {
  Quad quads[lanes / 4];
  std::memcpy(quads, &x, sizeof(x));
  Quad q = quads[0];
  QFUSE_UNROLL
  for (int i = 1; i < lanes / 4; ++i)
    q = combine(q, quads[i]);
  q = combine(q, __builtin_shufflevector(q, q, 2, 3, 0, 1));
  return combine(q, __builtin_shufflevector(q, q, 1, 0, 3, 2))[0];
}

QFUSE_INLINE float sumOf(Floats x) {
  return reduce(x, [](Quad a, Quad b) { return a + b; });
}
QFUSE_INLINE float maxOf(Floats x) {
  return reduce(x, [](Quad a, Quad b) { return a > b ? a : b; });
}

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_VECTOR_H
