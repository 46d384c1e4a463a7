//===- ProductF32.cpp - The f32 microkernel -------------------------------===//

#include "Microkernels/Simd/Packing.h"
#include "Microkernels/Simd/Product.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {
struct F32 {
  static constexpr SumType sumType = SumType::F32;
  static constexpr int wordElements = 1;

  QFUSE_INLINE void accumulate(Floats &sum, Bits left, Bits right) {
    addProduct(sum, (Floats)left, (Floats)right);
  }
};
} // namespace

extern const ProductRoutines f32Product = {Operands::F32,
                                           panelWidth,
                                           F32::wordElements,
                                           F32::wordElements,
                                           packF32,
                                           /*prepareLeft=*/nullptr,
                                           Product<F32>::multiply,
                                           /*depthwise=*/nullptr,
                                           Product<F32>::spin};

} // namespace qfuse::rt::QFUSE_ISA
