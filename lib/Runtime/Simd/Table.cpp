//===- Table.cpp - Fills the table of routines ----------------------------===//

#include "Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {

void fillRoutines(Routines &table) {
  addProductRoutines(table);
  addMatrixRoutines(table);
  addRowRoutines(table);
  addElementwiseRoutines(table);
  addTransposeRoutines(table);
  addWindowRoutines(table);
  addWinogradRoutines(table);
}

} // namespace qfuse::rt::QFUSE_ISA
