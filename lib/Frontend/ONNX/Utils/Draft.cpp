//===- Draft.cpp - Building ops on trial ----------------------------------===//

#include "Draft.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

// A builder has no copy constructor, since its indices point to it. The copy
// here is never used but to be assigned back, which makes them right again.
#pragma GCC diagnostic ignored "-Wdeprecated-copy"

namespace mlir::qfuse::onnx_import {

Checkpoint::Checkpoint(TensorBuilder &b)
    : b(b), saved(b.getLoc(), TensorBuilder::Task::Import) {
  saved = b;
}

void Checkpoint::restore() { b = saved; }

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
