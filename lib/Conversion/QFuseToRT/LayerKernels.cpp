//===- LayerKernels.cpp - The kernels of LayerKernels.h -------------------===//

#include "qfuse/Conversion/QFuseToRT.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

/// Gathers by vectors along different axes become one call, so that a resized
/// or padded image is written once. Other gathers are better off as loops.
static LogicalResult describeGather(GatherOp op, KernelCall &call) {
  SmallVector<Value> indices;
  SmallVector<int64_t> axes;
  Value input = op;
  for (GatherOp next = op; next && getRank(next.getIndices()) == 1 &&
                           !llvm::is_contained(axes, next.getAxis());
       next = input.hasOneUse() ? input.getDefiningOp<GatherOp>() : nullptr) {
    indices.push_back(next.getIndices());
    axes.push_back(next.getAxis());
    input = next.getInput();
  }
  if (axes.empty() || getElementTypeOrSelf(input).isF16())
    return failure();
  // Studying the indices pays only over many rows, and a loop that reads the
  // result can gather by itself.
  constexpr int64_t kFewestRows = 8;
  ArrayRef<int64_t> rows = op.getType().getShape().drop_back();
  bool hasManyRows = llvm::any_of(rows, [](int64_t extent) {
    return ShapedType::isDynamic(extent) || extent >= kFewestRows;
  });
  bool joinsLoop = op->hasOneUse() && op->user_begin()->hasTrait<Pointwise>();
  if (axes.size() == 1 &&
      (axes[0] != getRank(input) - 1 || !hasManyRows || joinsLoop))
    return failure();
  call.name = "gather";
  call.takesF64 = true;
  call.operand(input);
  call.operandArray(indices);
  call.set("axes", axes);
  return success();
}

void qfuse::populateLayerKernels(KernelTable &table) {
  table.add<GatherOp>(describeGather);
  table.add<LogSoftmaxOp>([](LogSoftmaxOp op, KernelCall &call) {
    call.name = "log_softmax";
    call.operand(op.getInput());
    return success(op.getAxis() == getRank(op) - 1);
  });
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
