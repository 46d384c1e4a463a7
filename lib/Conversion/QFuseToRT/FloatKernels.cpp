//===- FloatKernels.cpp - The kernels of Kernels.h ------------------------===//

#include "Steps.h"
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.h"
#include "qfuse/Dialect/QFuse/IR/Moments/MomentOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

static bool holdsFloats(Value tensor) {
  return isa<FloatType>(getElementTypeOrSelf(tensor));
}

static bool holdsBytes(Value tensor) {
  return getElementTypeOrSelf(tensor).isInteger(8);
}

template <typename OpType>
static LogicalResult describeProduct(OpType op, KernelCall &call) {
  constexpr bool isConv = llvm::is_one_of<OpType, ConvOp, FusedConvOp>::value;
  call.name = isConv ? "conv" : "matmul";
  call.operand(op->getOperand(0));
  call.operand(op->getOperand(1));
  if constexpr (isConv) {
    call.setWindow(op);
    if (op.getGroups() != 1)
      call.set("groups", op.getGroups());
  }
  if constexpr (llvm::is_one_of<OpType, FusedConvOp, FusedMatMulOp>::value) {
    call.operand(op.getBias());
    call.operand(op.getResidual());
    call.setActivation(op.getActivationAttr());
  } else {
    call.operand(nullptr);
    call.operand(nullptr);
  }
  return success(holdsFloats(op));
}

template <typename OpType>
static LogicalResult describeSoftmax(OpType op, KernelCall &call) {
  call.name = "softmax";
  call.operand(op.getInput());
  call.set("axis", op.getAxis());
  if constexpr (std::is_same_v<OpType, MaskedSoftmaxOp>)
    describeSteps(op, call);
  else
    call.operand(nullptr);
  return success();
}

template <typename OpType>
static LogicalResult describeBatchNorm(OpType op, KernelCall &call) {
  call.name = "batch_norm";
  for (Value operand : op->getOperands())
    call.operand(operand);
  call.set("axis", op.getAxis());
  call.setNumber("epsilon", op.getEpsilon());
  call.setFlag("relu", std::is_same_v<OpType, BNReluOp>);
  return success();
}

template <typename OpType>
static LogicalResult describeLayerNorm(OpType op, KernelCall &call) {
  call.name = "layer_norm";
  call.operand(op.getInput());
  call.operand(op.getScale());
  call.operand(op.getBias());
  call.setNumber("epsilon", op.getEpsilon());
  if constexpr (std::is_same_v<OpType, LayerNormOp>) {
    call.setFlag("rms", op.getRms());
  } else {
    call.setFlag("moments", true);
    call.setFlag("clamped", op.getClamped());
  }
  return success();
}

/// True if `op` becomes an elementwise loop, which a neighbour can join.
static bool isLoop(Operation *op) {
  return op && op->hasTrait<Pointwise>() && !isa<ActivationOp>(op);
}

template <typename OpType>
static LogicalResult describeQuantization(OpType op, KernelCall &call) {
  call.name = holdsFloats(op) ? "dequantize" : "quantize";
  for (Value operand : op->getOperands())
    call.operand(operand);
  if (op.getAxis() != 0)
    call.set("axis", op.getAxis());
  if constexpr (std::is_same_v<OpType, QuantizeOp>) {
    if (op.getInput().hasOneUse() && isLoop(op.getInput().getDefiningOp()))
      return failure();
  } else if constexpr (std::is_same_v<OpType, DequantizeOp>) {
    if (op->hasOneUse() && isLoop(*op->user_begin()))
      return failure();
  } else {
    call.permutation = llvm::to_vector(op.getPermutation());
  }
  return success(getElementTypeOrSelf(op.getScale()).isF32() &&
                 holdsBytes(op.getZeroPoint()));
}

void qfuse::populateFloatKernels(KernelTable &table) {
  table.add<MatMulOp>(describeProduct<MatMulOp>);
  table.add<FusedMatMulOp>(describeProduct<FusedMatMulOp>);
  table.add<ConvOp>(describeProduct<ConvOp>);
  table.add<FusedConvOp>(describeProduct<FusedConvOp>);
  table.add<SoftmaxOp>(describeSoftmax<SoftmaxOp>);
  table.add<MaskedSoftmaxOp>(describeSoftmax<MaskedSoftmaxOp>);
  table.add<BatchNormOp>(describeBatchNorm<BatchNormOp>);
  table.add<BNReluOp>(describeBatchNorm<BNReluOp>);
  table.add<LayerNormOp>(describeLayerNorm<LayerNormOp>);
  table.add<MomentNormOp>(describeLayerNorm<MomentNormOp>);
  table.add<QuantizeOp>(describeQuantization<QuantizeOp>);
  table.add<DequantizeOp>(describeQuantization<DequantizeOp>);
  table.add<QuantizeTransposeOp>(describeQuantization<QuantizeTransposeOp>);
  table.add<TransposeDequantizeOp>(describeQuantization<TransposeDequantizeOp>);

  table.add<AttentionOp>([](AttentionOp op, KernelCall &call) {
    call.name = "attention";
    call.operand(op.getQuery());
    call.operand(op.getKey());
    call.operand(op.getValue());
    describeSteps(op, call);
    return success();
  });
  table.add<PoolOp>([](PoolOp op, KernelCall &call) {
    call.name = "pool";
    call.operand(op.getInput());
    call.set("kind", stringifyEnum(op.getKind()));
    call.set("window", op.getWindow());
    call.setWindow(op);
    return success(holdsFloats(op) || holdsBytes(op));
  });
  table.add<CustomOp>([](CustomOp op, KernelCall &call) {
    call.name = ("custom_" + op.getKernel()).str();
    for (Value input : op.getInputs())
      call.operand(input);
    // Widening would give the kernel other types than it was declared with.
    auto isHalf = [](Value tensor) {
      return getElementTypeOrSelf(tensor).isF16();
    };
    return success(!isHalf(op) && llvm::none_of(op.getInputs(), isHalf));
  });
  table.add<ActivationOp>([](ActivationOp op, KernelCall &call) {
    call.name = "activation";
    call.operand(op.getInput());
    call.setActivation(op.getFunction());
    return success();
  });
}
