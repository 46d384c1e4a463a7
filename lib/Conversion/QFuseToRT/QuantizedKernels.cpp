//===- QuantizedKernels.cpp - The calls that 8-bit ops become -------------===//

#include "Steps.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Lookup/LookupOps.h"
#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.h"

using namespace mlir;
using namespace mlir::qfuse;

static void describeProduct(const ProductParts &parts, KernelCall &call) {
  for (Value operand :
       {parts.lhs, parts.lhsZeroPoint, parts.rhs, parts.rhsZeroPoint,
        parts.lhsScale, parts.rhsScale, parts.bias, parts.residual,
        parts.residualScale, parts.residualZeroPoint, parts.resultScale,
        parts.resultZeroPoint})
    call.operand(operand);
  call.setActivation(parts.activation);
}

static LogicalResult describeMatMul(QuantizedMatMulOp op, KernelCall &call) {
  call.name = "quantized_matmul";
  describeProduct(op.getParts(), call);
  // A scaled product may stand for a float one, whose depth no guard has seen.
  call.setFlag("no_wrap",
               op.getLhsScale() && op.getRhs().getType().isDynamicDim(
                                       getRank(op.getRhs()) - 2));
  return success();
}

static LogicalResult describeConv(QuantizedConvOp op, KernelCall &call) {
  call.name = "quantized_conv";
  describeProduct(op.getParts(), call);
  call.setWindow(op);
  if (op.getGroups() != 1)
    call.set("groups", op.getGroups());
  return success();
}

/// With parameters along an axis, the decomposition becomes one generated loop.
template <typename OpType>
static LogicalResult describeBinary(OpType op, KernelCall &call) {
  call.name = "quantized_binary";
  call.set("kind", std::is_same_v<OpType, QuantizedAddOp> ? "add" : "mul");
  call.setActivation(op.getActivationAttr());
  for (Value operand : op->getOperands())
    call.operand(operand);
  Value parameters[] = {op.getLhsScale(), op.getLhsZeroPoint(),
                        op.getRhsScale(), op.getRhsZeroPoint(),
                        op.getScale(),    op.getZeroPoint()};
  return success(llvm::all_of(parameters, [](Value parameter) {
    return llvm::count(getTensorType(parameter).getShape(), 1) ==
           getRank(parameter);
  }));
}

static LogicalResult describeAttention(QuantizedAttentionOp op,
                                       KernelCall &call) {
  call.name = "quantized_attention";
  // The query, the key and the value, each with its scale and zero point.
  for (Value operand : op->getOperands().take_front(9))
    call.operand(operand);
  describeSteps(op, call);
  call.operandArray(op.getRoundingOperands());
  call.operand(op.getProbabilityScale());
  call.operand(op.getProbabilityZeroPoint());
  call.operand(op.getResultScale());
  call.operand(op.getResultZeroPoint());
  call.setFlag("by_row", op.getByRow());
  SmallVector<int64_t> fills;
  for (auto step : op.getRoundings().getAsRange<ScoreStepAttr>())
    fills.push_back(static_cast<int64_t>(step.getFill()));
  if (!fills.empty())
    call.set("roundings", fills);
  return success();
}

void qfuse::populateQuantizedKernels(KernelTable &table) {
  table.add<QuantizedMatMulOp>(describeMatMul);
  table.add<QuantizedConvOp>(describeConv);
  table.add<QuantizedAddOp>(describeBinary<QuantizedAddOp>);
  table.add<QuantizedMulOp>(describeBinary<QuantizedMulOp>);
  table.add<QuantizedAttentionOp>(describeAttention);
  table.add<QuantizedLookupOp>([](QuantizedLookupOp op, KernelCall &call) {
    call.name = "quantized_lookup";
    call.operand(op.getInput());
    call.operand(op.getTable());
    return success();
  });
}
