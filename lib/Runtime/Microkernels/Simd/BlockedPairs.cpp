//===- BlockedPairs.cpp - Blocked weights by bytes, with pmaddubsw --------===//
//
// The instruction adds pairs of products in 16 bits. Each such lane gets 16 of
// a group's products, and 16 * 15 * 127 is below 2^15. So a whole group is
// summed before it is widened, and no sum can saturate. Weights of 8 bits are
// multiplied as two nibbles.
//
//===----------------------------------------------------------------------===//

#include "Microkernels/Simd/BlockedProduct.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

struct Pairs : RoundedArithmetic {
  static constexpr bool splitsBytes = true;

  template <int Width>
  QFUSE_INLINE Bits decode(Bits words, int step, int pass, Floats) {
    return nibbles(words, Width == 4 ? step : pass);
  }

  QFUSE_INLINE void accumulate(Bits *sums, Bits left, const Bits *weights,
                               bool starts) {
#ifdef QFUSE_X86
    // Compilers reorder integer sums until they spill.
    Bits product;
    if (starts)
      asm volatile("vpmaddubsw %4, %2, %0\n"
                   "vpmaddubsw %4, %3, %1"
                   : "=&v"(sums[0]), "=v"(sums[1])
                   : "v"(weights[0]), "v"(weights[1]), "v"(left));
    else
      asm volatile("vpmaddubsw %3, %4, %2\n"
                   "vpmaddubsw %3, %5, %3\n"
                   "vpaddw %2, %0, %0\n"
                   "vpaddw %3, %1, %1"
                   : "+v"(sums[0]), "+v"(sums[1]), "=&v"(product), "+v"(left)
                   : "v"(weights[0]), "v"(weights[1]));
#else
    using Shorts = int16_t __attribute__((vector_size(lanes * 4)));
    for (int v = 0; v < blockedVectors; ++v) {
      Shorts product =
          ((Shorts)weights[v] & 0xFF) * ((Shorts)(left << 8) >> 8) +
          ((Shorts)weights[v] >> 8) * ((Shorts)left >> 8);
      sums[v] = (Bits)(starts ? product : (Shorts)sums[v] + product);
    }
#endif
  }

  QFUSE_INLINE Floats total(Bits sum, const Left &left,
                            const Floats *zeroPoints) {
#ifdef QFUSE_X86
    using Register = decltype(QFUSE_X86(set1_epi16)(1));
    Ints wide =
        (Ints)QFUSE_X86(madd_epi16)((Register)sum, QFUSE_X86(set1_epi16)(1));
#else
    Ints wide = ((Ints)(sum << 16) >> 16) + ((Ints)sum >> 16);
#endif
    return scaled(wide, left, zeroPoints);
  }
};

/// The passes over two nibbles count once and 16 times, and each corrects.
void prepareLeft(const BlockedLayout &layout, const float *row, char *groups,
                 int64_t stride) {
  roundRow(layout, row, groups, stride, layout.bits == 8 ? 1.0f / 17 : 1);
}

} // namespace

extern const BlockedRoutines blockedPairs = {
    /*rounds=*/true,
    blockedPanelWidth,
    sizeof(RoundedGroup),
    prepareLeft,
    BlockedProduct<Pairs>::multiply,
    finishBlocked};

} // namespace qfuse::rt::QFUSE_ISA
