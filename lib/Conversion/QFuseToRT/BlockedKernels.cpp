//===- BlockedKernels.cpp - The calls that blocked ops become -------------===//

#include "qfuse/Conversion/QFuseToRT.h"
#include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

using namespace mlir;
using namespace mlir::qfuse;

static LogicalResult describeFormat(const BlockedWeights &weights,
                                    KernelCall &call) {
  call.set("bits", weights.bits);
  call.set("block", weights.block);
  call.set("depth", weights.depth);
  return success(weights.hasKernelBlocks());
}

static LogicalResult describeMatMul(BlockedMatMulOp op, KernelCall &call) {
  call.name = "blocked_matmul";
  call.operand(op.getLhs());
  call.operandArray(op.getData());
  call.operandArray(op.getScales());
  call.operandArray(op.getZeroPoints());
  call.operand(op.getBias());
  call.operand(op.getResidual());
  if (int64_t count = op.getData().size(); count > 1)
    call.set("matrices", count);
  call.setActivation(op.getActivationAttr());
  call.setFlag("gated", op.getGated());
  call.setFlag("int8", op.getInt8());
  return describeFormat(BlockedProduct::of(op).weights.front(), call);
}

static LogicalResult describeGather(BlockedGatherOp op, KernelCall &call) {
  call.name = "blocked_gather";
  call.operand(op.getIndices());
  call.operand(op.getData());
  call.operand(op.getScales());
  call.operand(op.getZeroPoints());
  call.setFlag("tied", getConstant(op.getData()) &&
                           llvm::any_of(op.getData().getUsers(),
                                        llvm::IsaPred<BlockedMatMulOp>));
  return describeFormat(BlockedWeights::of(op), call);
}

void qfuse::populateBlockedKernels(KernelTable &table) {
  table.add<BlockedMatMulOp>(describeMatMul);
  table.add<BlockedGatherOp>(describeGather);
}
