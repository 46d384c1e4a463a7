//===- ProductWidened.cpp - The pmaddwd microkernel -----------------------===//

#include "Microkernels/Simd/Depthwise.h"
#include "Microkernels/Simd/Packing.h"
#include "Microkernels/Simd/Product.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

struct Widened {
  static constexpr SumType sumType = SumType::Integer;
  static constexpr int wordElements = 2;

  QFUSE_INLINE void accumulate(Floats &sum, Bits left, Bits right) {
#if defined(QFUSE_X86)
    // Compilers reorder integer sums until they spill.
    Bits product;
    asm volatile("vpmaddwd %3, %2, %1\n"
                 "vpaddd %1, %0, %0"
                 : "+v"(sum), "=&v"(product)
                 : "v"(left), "v"(right));
#elif QFUSE_LANES == 4 && defined(__SSE2__)
    sum = (Floats)((Bits)sum +
                   (Bits)_mm_madd_epi16((__m128i)left, (__m128i)right));
#else
    auto high = [](Bits pairs) { return (Bits)((Ints)pairs >> 16); };
    sum = (Floats)((Bits)sum + high(left) * high(right) +
                   high(left << 16) * high(right << 16));
#endif
  }
};

void widenRows(LeftRows &left, int64_t rows, int64_t depth, void *scratch) {
  int64_t padded = depth + depth % 2;
  for (int64_t r = 0; r < rows; ++r) {
    auto *__restrict from =
        static_cast<const uint8_t *>(left.data) + r * left.stride;
    auto *__restrict to = static_cast<int16_t *>(scratch) + r * padded;
    for (int64_t k = 0; k < depth; ++k)
      to[k] = from[k];
  }
  left = {scratch, padded * int64_t(sizeof(int16_t))};
}

} // namespace

extern const ProductRoutines widenedProduct = {Operands::WidenedBytes,
                                               panelWidth,
                                               Widened::wordElements,
                                               Widened::wordElements,
                                               packBytes<Widened::wordElements>,
                                               widenRows,
                                               Product<Widened>::multiply,
                                               Depthwise<Widened>::convolve,
                                               Product<Widened>::spin};

} // namespace qfuse::rt::QFUSE_ISA
