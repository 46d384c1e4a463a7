//===- Packing.h - Packs the right operand of a product ---------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_PACKING_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_PACKING_H

#include "Microkernels/Microkernel.h"

namespace qfuse::rt::QFUSE_ISA {

// These are the values of ProductRoutines::pack. No operand need be aligned.

void packF32(const RightMatrix &matrix, Word *panels, int64_t panelStride,
             int32_t *columnSums);
void packBF16(const RightMatrix &matrix, Word *panels, int64_t panelStride,
              int32_t *columnSums);
template <int WordElements>
void packBytes(const RightMatrix &matrix, Word *panels, int64_t panelStride,
               int32_t *columnSums);

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_PACKING_H
