//===- BlockedRows.cpp - What precedes and follows a blocked product ------===//

#include "Microkernels/Simd/BlockedProduct.h"
#include "Microkernels/Simd/Math.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

// A group is too short for the widest vectors to pay.
using Floats8 = float __attribute__((vector_size(32)));
using Ints8 = int32_t __attribute__((vector_size(32)));
constexpr int eighths = longestGroup / 8;

/// Leaves in each lane what `combine` makes of all lanes.
template <typename Combine>
QFUSE_INLINE void spread(Ints8 &x, Combine combine) {
  combine(x, __builtin_shufflevector(x, x, 4, 5, 6, 7, 0, 1, 2, 3));
  combine(x, __builtin_shufflevector(x, x, 2, 3, 0, 1, 6, 7, 4, 5));
  combine(x, __builtin_shufflevector(x, x, 1, 0, 3, 2, 5, 4, 7, 6));
}

QFUSE_INLINE void storeBytes(int8_t *to, const Ints8 *values, bool forNibbles) {
#ifdef __AVX2__
  __m256i bytes = _mm256_packs_epi16(
      _mm256_packs_epi32((__m256i)values[0], (__m256i)values[1]),
      _mm256_packs_epi32((__m256i)values[2], (__m256i)values[3]));
  bytes = _mm256_permutevar8x32_epi32(
      bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  constexpr int64_t low = 0x0705030106040200, high = low + 0x0808080808080808;
  if (forNibbles)
    bytes =
        _mm256_shuffle_epi8(bytes, _mm256_setr_epi64x(low, high, low, high));
  storeAs(to, bytes);
#else
  for (int k = 0; k < longestGroup; ++k)
    to[forNibbles ? k / 8 * 8 + k % 2 * 4 + k % 8 / 2 : k] =
        values[k / 8][k % 8];
#endif
}

QFUSE_INLINE void roundGroup(const float *from, RoundedGroup &to,
                             bool forNibbles, float correctionFactor) {
  Floats8 x[eighths];
  std::memcpy(x, from, sizeof(x));
  // As integers, magnitudes are ordered with the infinities and NaN on top.
  auto raise = [](Ints8 &a, const Ints8 &b) { a = a > b ? a : b; };
  Ints8 top = {};
  for (const Floats8 &part : x)
    raise(top, (Ints8)part & 0x7FFFFFFF);
  spread(top, raise);
  float largest = ((Floats8)top)[0], factor = 127 / largest;
  to.scale = largest * (1.0f / 127);
  constexpr float tiny = 0x1p-100f, lift = 0x1p64f;
  if (__builtin_expect(!(largest >= tiny && largest < infinity), false)) {
    // The factor of a tiny group would overflow.
    bool isTiny = largest > 0 && largest < tiny;
    for (Floats8 &part : x)
      part = isTiny ? part * lift : Floats8{};
    factor = isTiny ? 127 / (largest * lift) : 0;
    if (!(largest < infinity))
      to.scale = __builtin_nanf("");
  }

  Ints8 values[eighths], sum = {};
  for (int i = 0; i < eighths; ++i) {
    values[i] = (Ints8)(x[i] * factor + roundingBias) -
                (Ints8)(Floats8{} + roundingBias);
    sum += values[i];
  }
  spread(sum, [](Ints8 &a, const Ints8 &b) { a += b; });
  to.correction = sum[0] * correctionFactor * to.scale;
  storeBytes(to.values, values, forNibbles);
}

} // namespace

void roundRow(const BlockedLayout &layout, const float *row, char *groups,
              int64_t stride, float share) {
  const float factor =
      layout.commonZeroPoint ? -share * layout.commonZeroPoint : -share;
  const int64_t depth = layout.depth, groupDepth = layout.groupDepth;
  const bool forNibbles = layout.bits == 4;
  for (int64_t k = 0; k < depth; k += groupDepth, groups += stride) {
    const float *from = row + k;
    float padded[longestGroup];
    if (int64_t count = lesser(groupDepth, depth - k); count < longestGroup) {
      std::memset(padded, 0, sizeof(padded));
      from = static_cast<float *>(
          std::memcpy(padded, from, count * sizeof(float)));
    }
    roundGroup(from, *reinterpret_cast<RoundedGroup *>(groups), forNibbles,
               factor);
  }
}

void finishBlocked(const Output &output, float *sums, const float *factors,
                   const float *factorBias, int64_t rows, int64_t columns) {
  const float *bias = output.bias;
  auto *addend = static_cast<const float *>(output.addend);
  auto *out = static_cast<float *>(output.out);
  const int64_t addendStride = output.addendStride,
                outStride = output.outStride;
  auto addTerms = [&](float *to, int64_t stride) QFUSE_INLINE_LAMBDA {
    for (int64_t r = 0; r < rows; ++r)
      forEachVector(columns, [&](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
        Floats x = load(sums + r * slabColumns + c);
        if (bias)
          x += load(bias + c, count);
        if (addend)
          x += load(addend + r * addendStride + c, count);
        store(to + r * stride + c, x, count);
      });
  };
  if (output.activation.kind == ActivationKind::None && !factors)
    return addTerms(out, outStride);

  if (bias || addend)
    addTerms(sums, slabColumns);
  activateRows(sums, sums, rows, columns, slabColumns, output.activation);
  for (int64_t r = 0; r < rows; ++r)
    forEachVector(columns, [&](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
      Floats x = load(sums + r * slabColumns + c);
      if (factors) {
        Floats factor = load(factors + r * slabColumns + c);
        x *= factorBias ? factor + load(factorBias + c, count) : factor;
      }
      store(out + r * outStride + c, x, count);
    });
}

} // namespace qfuse::rt::QFUSE_ISA
