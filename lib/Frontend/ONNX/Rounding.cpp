//===- Rounding.cpp - Where a converter's ops round 16-bit floats ---------===//
//
// Each primitive computes in f32 and rounds its result. One ONNX op rounds
// once, so a converter may chain primitives on 16-bit floats only if no rounded
// value goes into further arithmetic.
//
//===----------------------------------------------------------------------===//

#include "Rounding.h"

#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"

namespace mlir::qfuse::onnx_import {

/// True if each element of the result is an operand's, but for its sign.
static bool picksElements(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return llvm::is_contained({ReduceKind::Max, ReduceKind::Min},
                              reduce.getKind());
  if (auto pool = dyn_cast<PoolOp>(op))
    return pool.getKind() == PoolKind::Max;
  return !isa<QFuseDialect>(op->getDialect()) ||
         isa<BroadcastOp, ConstantOp, GatherOp, MaxOp, MinOp, NegOp, ReshapeOp,
             SelectOp, TransposeOp>(op);
}

bool roundsOnTheWay(ArrayRef<Operation *> ops) {
  DenseSet<Value> rounded;
  for (Operation *op : ops) {
    // New positions are read as a cache holds them, like the older ones.
    if (isa<AppendOp>(op))
      continue;
    bool readsRounded = llvm::any_of(op->getOperands(), [&](Value value) {
      return rounded.contains(value);
    });
    // ONNX prescribes the type that a quantization divides in.
    if (readsRounded && !picksElements(op) && !isa<QuantizeOp>(op))
      return true;
    for (Value result : op->getResults())
      if (isHalf(getElementTypeOrSelf(result)) &&
          (readsRounded || !picksElements(op)))
        rounded.insert(result);
  }
  return false;
}

Type getWorkingType(Type half, ArrayRef<Operation *> ops) {
  // bf16 has the range of f32, so its squares and sums need f64. Layers keep
  // their kernels, which compute on bf16 in f32 too.
  Builder builder(half.getContext());
  bool hasLayer = llvm::any_of(
      ops,
      llvm::IsaPred<BatchNormOp, ConvOp, LayerNormOp, MatMulOp, SoftmaxOp>);
  return half.isF16() || hasLayer ? builder.getF32Type() : builder.getF64Type();
}

Value widenToStash(TensorBuilder &b, Node &n, Value input) {
  // The primitives compute in f32 or better, whatever they are given.
  Type type = n.elementType("stash_type", b.getF32Type());
  if (type && b.require(isa<FloatType>(type), "stash_type must be a float") &&
      type.isF64())
    return b.cast(input, type);
  return input;
}

} // namespace mlir::qfuse::onnx_import
