//===- RelativeKernels.cpp - Calls of relative attention ------------------===//

#include "RelativeKernels.h"

#include "qfuse/Dialect/QFuse/IR/Relative/RelativeOps.h"

using namespace mlir;
using namespace mlir::qfuse;

void qfuse::populateRelativeKernels(KernelTable &table) {
  table.add<RelativeAttentionOp>([](RelativeAttentionOp op, KernelCall &call) {
    call.name = "relative_attention";
    for (Value operand : op->getOperands().take_front(5))
      call.operand(operand);
    call.operandArray(op.getStepOperands());
    call.setSteps(op.getSteps());
    call.setFlag("nan_to_zero", op.getNanToZero());
    call.setFlag("masked_to_zero", op.getMaskedToZero());
    call.setFlag("by_logsumexp", op.getByLogsumexp());
    return success();
  });
}
