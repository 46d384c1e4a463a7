//===- Table.h - Fills the table of routines --------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_TABLE_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_TABLE_H

#include "Microkernels/Routines.h"

namespace qfuse::rt::QFUSE_ISA {

void addDecoderRoutines(Routines &table);
void addNormRoutines(Routines &table);
void addMatrixRoutines(Routines &table);
void addRowRoutines(Routines &table);
void addElementwiseRoutines(Routines &table);
void addTransposeRoutines(Routines &table);
void addWindowRoutines(Routines &table);
void addWinogradRoutines(Routines &table);
void addByteRoutines(Routines &table);
void addIntegerWinogradRoutines(Routines &table);

void pickRows(const PickedRows &given);

/// The TransposeRoutines for elements of 1 and of 4 bytes.
void transposeBytes(const void *in, int64_t inStride, void *out,
                    int64_t outStride, int64_t rows, int64_t columns);
void transposeWords(const void *in, int64_t inStride, void *out,
                    int64_t outStride, int64_t rows, int64_t columns);

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_TABLE_H
