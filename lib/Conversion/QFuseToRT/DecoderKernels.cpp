//===- DecoderKernels.cpp - The kernels of qfuse-c/DecoderKernels.h -------===//

#include "DecoderKernels.h"

#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"

using namespace mlir;
using namespace mlir::qfuse;

static LogicalResult describeAttention(CachedAttentionOp op, KernelCall &call) {
  call.name = "cached_attention";
  for (Value operand : op->getOperands().take_front(5))
    call.operand(operand);
  call.operand(op.getBias());
  call.operand(op.getSinks());
  call.setNumber("scale", op.getScale());
  if (std::optional<double> softcap = op.getSoftcap())
    call.setNumber("softcap", *softcap);
  if (std::optional<int64_t> window = op.getWindow())
    call.set("window", *window);
  call.setFlag("bidirectional", op.getBidirectional());
  return success();
}

void qfuse::populateDecoderKernels(KernelTable &table) {
  table.add<CachedAttentionOp>(describeAttention);
  table.add<RotaryOp>([](RotaryOp op, KernelCall &call) {
    call.name = "rotary";
    for (Value operand : op->getOperands())
      call.operand(operand);
    call.setFlag("interleaved", op.getInterleaved());
    call.setFlag("per_pair", op.getPerPair());
    return success();
  });
  table.add<GatedOp>([](GatedOp op, KernelCall &call) {
    call.name = "gated";
    call.operand(op.getGate());
    call.operand(op.getUp());
    call.setActivation(op.getActivation());
    return success();
  });
  table.add<ResidualNormOp>([](ResidualNormOp op, KernelCall &call) {
    call.name = "residual_norm";
    call.operand(op.getInput());
    call.operand(op.getResidual());
    call.operand(op.getScale());
    call.setNumber("epsilon", op.getEpsilon());
    return success();
  });
}
