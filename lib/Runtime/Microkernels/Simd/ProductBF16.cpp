//===- ProductBF16.cpp - The vdpbf16ps microkernel ------------------------===//

#include "Microkernels/Simd/Packing.h"
#include "Microkernels/Simd/Product.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {
struct BF16 {
  static constexpr SumType sumType = SumType::BF16;
  static constexpr int wordElements = 2;

  QFUSE_INLINE void accumulate(Floats &sum, Bits left, Bits right) {
#ifdef QFUSE_EMULATE
    sum += (Floats)(left >> 16 << 16) * (Floats)(right >> 16 << 16);
    sum += (Floats)(left << 16) * (Floats)(right << 16);
#else
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
#endif
  }
};
} // namespace

extern const ProductRoutines bf16Product = {Operands::BF16,
                                            panelWidth,
                                            BF16::wordElements,
                                            BF16::wordElements,
                                            packBF16,
                                            /*prepareLeft=*/nullptr,
                                            Product<BF16>::multiply,
                                            /*depthwise=*/nullptr,
                                            Product<BF16>::spin};

} // namespace qfuse::rt::QFUSE_ISA
