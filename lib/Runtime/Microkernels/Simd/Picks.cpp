//===- Picks.cpp - The inner loop of a gather along rows ------------------===//

#include "Microkernels/Simd/Table.h"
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

/// Writes `Copies` rows that have one source.
template <int Copies>
QFUSE_INLINE void pickRow(const PickedRows &r, int64_t row) {
  const uint32_t *in = r.in + r.rowOffsets[row];
  uint32_t *out = r.out + row * r.outStride;
  for (const Pick *pick = r.picks; pick != r.picks + r.pickCount; ++pick) {
    int64_t target = pick->target;
    Bits picked = {};
    if (__builtin_expect(pick->source >= 0, true)) {
      picked = shuffle(in + pick->source, pick->lanes);
    } else {
      QFUSE_UNROLL
      for (int lane = 0; lane < lanes; ++lane)
        picked[lane] = in[r.columnOffsets[target + lane]];
    }
    QFUSE_UNROLL
    for (int copy = 0; copy < Copies; ++copy)
      storeAs(out + copy * r.outStride + target, picked);
  }
}

void pickRows(const PickedRows &given) {
  const PickedRows r = given;
  for (int64_t row = 0; row < r.rows; ++row) {
    if (row + 1 < r.rows && r.rowOffsets[row] == r.rowOffsets[row + 1])
      pickRow<2>(r, row++);
    else
      pickRow<1>(r, row);
  }
}

} // namespace qfuse::rt::QFUSE_ISA
