//===- Draft.cpp - Building ops on trial ----------------------------------===//

#include "Draft.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qfuse {

TensorBuilder::Checkpoint::Checkpoint(TensorBuilder &b)
    : b(b), journalSize(b.journal.size()),
      insertionPoint(b.saveInsertionPoint()), loc(b.getLoc()),
      subject(b.subject), failure(b.failure),
      hasRoundedNumber(b.hasRoundedNumber) {
  ++b.numCheckpoints;
}

TensorBuilder::Checkpoint::~Checkpoint() {
  if (--b.numCheckpoints == 0)
    b.journal.clear();
}

void TensorBuilder::Checkpoint::restore() {
  // The algebra keeps its new symbols, which are only names for extents.
  for (; b.journal.size() > journalSize; b.journal.pop_back())
    b.journal.back()();
  b.restoreInsertionPoint(insertionPoint);
  b.setLoc(loc);
  b.subject = subject;
  b.failure = failure;
  b.hasRoundedNumber = hasRoundedNumber;
}

} // namespace mlir::qfuse

namespace mlir::qfuse::onnx_import {

Draft::Draft(TensorBuilder &b)
    : start(b), holder(scf::ExecuteRegionOp::create(b, TypeRange())) {
  b.createBlock(&holder->getRegion(0));
}

Draft::~Draft() {
  holder->erase();
  start.restore();
}

bool Draft::holds(Index index) const {
  return !index.isConstant() &&
         holder->getRegion(0).isAncestor(index.getValue().getParentRegion());
}

} // namespace mlir::qfuse::onnx_import
