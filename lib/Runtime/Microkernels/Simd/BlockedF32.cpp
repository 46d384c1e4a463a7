//===- BlockedF32.cpp - Blocked weights by floats -------------------------===//

#include "Microkernels/Simd/BlockedProduct.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

struct F32 {
  struct Left {
    float values[longestGroup];
  };
  static constexpr int stepDepth = 1;
  static constexpr bool splitsBytes = false;

  template <int Width>
  QFUSE_INLINE Bits decode(Bits words, int step, int, Floats zeroPoints) {
    Bits integers = words >> (step * Width) & ((1 << Width) - 1);
    return (Bits)(toFloats((Ints)integers) - zeroPoints);
  }

  QFUSE_INLINE void accumulate(Bits *sums, Bits left, const Bits *weights,
                               bool starts) {
    QFUSE_UNROLL
    for (int v = 0; v < blockedVectors; ++v) {
      Floats sum = starts ? (Floats)left * (Floats)weights[v] : (Floats)sums[v];
      if (!starts)
        addProduct(sum, (Floats)left, (Floats)weights[v]);
      sums[v] = (Bits)sum;
    }
  }

  QFUSE_INLINE Floats total(Bits sum, const Left &, const Floats *) {
    return (Floats)sum;
  }
};

void copyRow(const BlockedLayout &layout, const float *row, char *groups,
             int64_t stride) {
  for (int64_t k = 0; k < layout.depth;
       k += layout.groupDepth, groups += stride) {
    int64_t count = lesser(layout.groupDepth, layout.depth - k);
    if (count == longestGroup) {
      std::memcpy(groups, row + k, sizeof(F32::Left));
    } else {
      std::memset(groups, 0, sizeof(F32::Left));
      std::memcpy(groups, row + k, count * sizeof(float));
    }
  }
}

} // namespace

extern const BlockedRoutines blockedF32 = {
    /*rounds=*/false,
    blockedPanelWidth,
    sizeof(F32::Left),
    copyRow,
    BlockedProduct<F32>::multiply,
    finishBlocked};

} // namespace qfuse::rt::QFUSE_ISA
