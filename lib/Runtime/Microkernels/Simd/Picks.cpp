//===- Picks.cpp - The inner loop of a gather along rows ------------------===//

#include "Microkernels/Picks.h"
#include "Microkernels/Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {

QFUSE_INLINE Bits shuffle(const uint32_t *from, const int32_t *order) {
#if defined(QFUSE_X86) && QFUSE_LANES == 8
  return (Bits)_mm256_permutevar8x32_ps(loadAs<__m256>(from),
                                        loadAs<__m256i>(order));
#else
  Bits picked;
  for (int lane = 0; lane < lanes; ++lane)
    picked[lane] = from[order[lane]];
  return picked;
#endif
}

void pickRows(const PickedRows &given) {
  const PickedRows r = given;
  for (int64_t row = 0; row < r.rows; ++row) {
    const uint32_t *in = r.in + r.rowOffsets[row];
    uint32_t *out = r.out + row * r.outStride;
    for (const Pick *pick = r.picks; pick != r.picks + r.pickCount; ++pick) {
      int64_t target = pick->target;
      if (__builtin_expect(pick->source >= 0, true)) {
        storeAs(out + target, shuffle(in + pick->source, pick->lanes));
        continue;
      }
      QFUSE_UNROLL
      for (int lane = 0; lane < lanes; ++lane)
        out[target + lane] = in[r.columnOffsets[target + lane]];
    }
  }
}

} // namespace qfuse::rt::QFUSE_ISA
