//===- Lookup.cpp - Tables of 256 bytes, by vpshufb -----------------------===//
//
// vpshufb looks up in 16 bytes, and gives 0 for a negative index. An index that
// falls by 16 at each step thus reads all parts of the table up to its own.
// Each part is stored as its exclusive or with the one before, so those cancel.
//
//===----------------------------------------------------------------------===//

#include "Microkernels/Lookup.h"
#include "Microkernels/Simd/Vector.h"

namespace qfuse::rt::avx2 {

static __m128i loadHalf(const uint8_t *from) { return loadAs<__m128i>(from); }

QFUSE_INLINE __m256i lookUp(const __m256i *parts, __m256i low) {
  __m256i high = low ^ _mm256_set1_epi8(-128), fromLow = {}, fromHigh = {};
  QFUSE_UNROLL
  for (int part = 0; part < 8; ++part) {
    fromLow ^= _mm256_shuffle_epi8(parts[part], low);
    fromHigh ^= _mm256_shuffle_epi8(parts[8 + part], high);
    low = _mm256_subs_epi8(low, _mm256_set1_epi8(16));
    high = _mm256_subs_epi8(high, _mm256_set1_epi8(16));
  }
  return fromLow ^ fromHigh;
}

void lookUpBytes(const MapBlock &given) {
  const MapBlock block = given;
  const auto *table = reinterpret_cast<const uint8_t *>(block.parameters[0]);
  __m256i parts[16];
  for (int64_t part = 0; part < 16; ++part)
    parts[part] = _mm256_broadcastsi128_si256(
        loadHalf(table + 16 * part) ^
        (part % 8 ? loadHalf(table + 16 * (part - 1)) : __m128i{}));
  for (int64_t row = 0; row < block.rows; ++row) {
    const uint8_t *in =
        static_cast<const uint8_t *>(block.in) + row * block.inStride;
    uint8_t *out = static_cast<uint8_t *>(block.out) + row * block.outStride;
    int64_t at = 0;
    for (; at + 32 <= block.columns; at += 32)
      storeAs(out + at, lookUp(parts, loadAs<__m256i>(in + at)));
    for (; at < block.columns; ++at)
      out[at] = table[in[at]];
  }
}

} // namespace qfuse::rt::avx2
