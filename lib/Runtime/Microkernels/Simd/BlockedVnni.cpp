//===- BlockedVnni.cpp - Blocked weights by bytes, with vpdpbusd ----------===//

#include "Microkernels/Simd/BlockedProduct.h"
#include "Microkernels/Simd/Finish.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

struct Vnni : RoundedArithmetic {
  static constexpr bool splitsBytes = false;

  template <int Width>
  QFUSE_INLINE Bits decode(Bits words, int step, int, Floats) {
    return Width == 4 ? nibbles(words, step) : words;
  }

  /// The bytes of `weights` are unsigned, and those of `left` signed.
  QFUSE_INLINE void addProducts(Bits &sum, Bits left, Bits weights) {
#if defined(QFUSE_EMULATE)
    sum =
        (Bits)emulateDotProducts<SumType::Integer>((Floats)sum, weights, left);
#elif QFUSE_LANES == 16
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(left));
#else
    asm volatile("%{vex%} vpdpbusd %2, %1, %0"
                 : "+x"(sum)
                 : "x"(weights), "x"(left));
#endif
  }

  QFUSE_INLINE void accumulate(Bits *sums, Bits left, const Bits *weights,
                               bool starts) {
    QFUSE_UNROLL
    for (int v = 0; v < blockedVectors; ++v) {
      if (starts)
        sums[v] = Bits{};
      addProducts(sums[v], left, weights[v]);
    }
  }

  QFUSE_INLINE Floats total(Bits sum, const Left &left,
                            const Floats *zeroPoints) {
    return scaled((Ints)sum, left, zeroPoints);
  }
};

void prepareLeft(const BlockedLayout &layout, const float *row, char *groups,
                 int64_t stride) {
  roundRow(layout, row, groups, stride, /*share=*/1);
}

} // namespace

extern const BlockedRoutines blockedVnni = {
    /*rounds=*/true,
    blockedPanelWidth,
    sizeof(RoundedGroup),
    prepareLeft,
    BlockedProduct<Vnni>::multiply,
    finishBlocked};

} // namespace qfuse::rt::QFUSE_ISA
