//===- ProductBF16.cpp - The vdpbf16ps and tdpbf16ps microkernels ---------===//

#include "Microkernels/Simd/Packing.h"
#include "Microkernels/Simd/Product.h"
#include "Microkernels/Simd/TileProduct.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {
struct BF16 {
  static constexpr SumType sumType = SumType::BF16;
  static constexpr int wordElements = 2;

  QFUSE_INLINE void accumulate(Floats &sum, Bits left, Bits right) {
#ifdef QFUSE_EMULATE
    sum = emulateDotProducts<sumType>(sum, left, right);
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

extern const ProductRoutines bf16TileProduct = {
    Operands::BF16,
    panelWidth,
    BF16::wordElements,
    BF16::wordElements,
    packBF16,
    /*prepareLeft=*/nullptr,
    TileProduct<SumType::BF16>::multiply,
    /*depthwise=*/nullptr,
    TileProduct<SumType::BF16>::spin,
    /*usesTiles=*/true};

} // namespace qfuse::rt::QFUSE_ISA
