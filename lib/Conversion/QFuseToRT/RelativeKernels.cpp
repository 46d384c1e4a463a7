//===- RelativeKernels.cpp - Calls of relative attention ------------------===//

#include "RelativeKernels.h"
#include "Steps.h"

#include "qfuse/Dialect/QFuse/IR/Relative/RelativeOps.h"

using namespace mlir;
using namespace mlir::qfuse;

void qfuse::populateRelativeKernels(KernelTable &table) {
  table.add<RelativeAttentionOp>([](RelativeAttentionOp op, KernelCall &call) {
    call.name = "relative_attention";
    for (Value operand : op->getOperands().take_front(5))
      call.operand(operand);
    describeSteps(op, call);
    return success();
  });
}
