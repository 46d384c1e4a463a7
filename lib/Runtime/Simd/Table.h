//===- Table.h - Fills the table of routines --------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_SIMD_TABLE_H
#define QFUSE_RUNTIME_SIMD_TABLE_H

#include "Simd/Routines.h"

namespace qfuse::rt::QFUSE_ISA {

void addProductRoutines(Routines &table);
void addMatrixRoutines(Routines &table);
void addRowRoutines(Routines &table);
void addElementwiseRoutines(Routines &table);
void addTransposeRoutines(Routines &table);
void addWindowRoutines(Routines &table);
void addWinogradRoutines(Routines &table);

void transposeFloats(const float *in, int64_t inStride, float *out,
                     int64_t outStride, int64_t rows, int64_t columns);

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_SIMD_TABLE_H
