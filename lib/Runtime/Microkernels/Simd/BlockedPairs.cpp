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

  QFUSE_INLINE void accumulate(Bits &sum, Bits left, Bits weights,
                               bool starts) {
#ifdef QFUSE_X86
    // Compilers reorder integer sums until they spill.
    Bits product;
    if (starts)
      asm volatile("vpmaddubsw %2, %1, %0"
                   : "=v"(sum)
                   : "v"(weights), "v"(left));
    else
      asm volatile("vpmaddubsw %3, %2, %1\n"
                   "vpaddw %1, %0, %0"
                   : "+v"(sum), "=&v"(product)
                   : "v"(weights), "v"(left));
#else
    using Shorts = int16_t __attribute__((vector_size(lanes * 4)));
    Shorts product = ((Shorts)weights & 0xFF) * ((Shorts)(left << 8) >> 8) +
                     ((Shorts)weights >> 8) * ((Shorts)left >> 8);
    sum = (Bits)(starts ? product : (Shorts)sum + product);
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
    /*rounds=*/true,      blockedPanelWidth,
    sizeof(RoundedGroup), BlockedProduct<Pairs>::scratchBytes,
    prepareLeft,          BlockedProduct<Pairs>::multiply,
    finishBlocked};

} // namespace qfuse::rt::QFUSE_ISA
