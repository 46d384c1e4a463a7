//===- Steps.h - The score steps of a kernel's call -------------*- C++ -*-===//

#ifndef QFUSE_CONVERSION_QFUSETORT_STEPS_H
#define QFUSE_CONVERSION_QFUSETORT_STEPS_H

#include "qfuse/Conversion/QFuseToRT.h"

namespace mlir::qfuse {

/// Adds the operands and options of an op that has a masked softmax in it.
template <typename OpType>
void describeSteps(OpType op, KernelCall &call) {
  call.operandArray(op.getStepOperands());
  call.setSteps(op.getSteps());
  call.setFlag("nan_to_zero", op.getNanToZero());
  call.setFlag("masked_to_zero", op.getMaskedToZero());
  call.setFlag("by_logsumexp", op.getByLogsumexp());
}

} // namespace mlir::qfuse

#endif // QFUSE_CONVERSION_QFUSETORT_STEPS_H
