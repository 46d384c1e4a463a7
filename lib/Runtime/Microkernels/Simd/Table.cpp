//===- Table.cpp - Fills the table of routines ----------------------------===//

#include "Microkernels/Simd/Table.h"
#include "Microkernels/Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {

void fillRoutines(Routines &table) {
  table.lanes = lanes;
  table.pickRows = pickRows;
  addDecoderRoutines(table);
  addNormRoutines(table);
  addMatrixRoutines(table);
  addRowRoutines(table);
  addElementwiseRoutines(table);
  addTransposeRoutines(table);
  addWindowRoutines(table);
  addWinogradRoutines(table);
  addByteRoutines(table);
  addIntegerWinogradRoutines(table);
}

} // namespace qfuse::rt::QFUSE_ISA
