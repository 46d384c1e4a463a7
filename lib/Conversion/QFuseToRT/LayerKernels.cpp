//===- LayerKernels.cpp - The kernels of LayerKernels.h -------------------===//

#include "qfuse/Conversion/QFuseToRT.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"

using namespace mlir;
using namespace mlir::qfuse;

void qfuse::populateLayerKernels(KernelTable &table) {
  table.add<GroupNormOp>([](GroupNormOp op, KernelCall &call) {
    call.name = "group_norm";
    call.operand(op.getInput());
    call.operand(op.getScale());
    call.operand(op.getBias());
    call.set("axis", op.getAxis());
    if (op.getGroups())
      call.set("groups", op.getGroups());
    call.setNumber("epsilon", op.getEpsilon());
    call.setActivation(op.getActivationAttr());
    return success();
  });
  table.add<RecurrentOp>([](RecurrentOp op, KernelCall &call) {
    call.name = "recurrent";
    call.operand(op.getInput());
    call.operand(op.getWeights());
    call.operand(op.getBias());
    call.operand(op.getHidden());
    call.operand(op.getMemory());
    call.operand(op.getLengths());
    call.set("cell", stringifyEnum(op.getCell()));
    call.set("order", stringifyEnum(op.getOrder()));
    const char *prefixes[] = {"gate_", "candidate_", "memory_"};
    for (auto [prefix, function] : llvm::zip(prefixes, op.getFunctions())) {
      call.options += prefix;
      call.setActivation(cast<ActivationAttr>(function));
    }
    return success();
  });
  table.add<DFTOp>([](DFTOp op, KernelCall &call) {
    call.name = "dft";
    call.takesF64 = true;
    call.operand(op.getInput());
    call.setFlag("inverse", op.getInverse());
    call.setFlag("real", op.getReal());
    return success();
  });
}
