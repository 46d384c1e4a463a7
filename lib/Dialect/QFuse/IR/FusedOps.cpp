//===- FusedOps.cpp - Shapes and names of the fused ops -------------------===//

#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Moments/MomentOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/IR/Verifiers.h"

using namespace mlir;
using namespace mlir::qfuse;

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/FusedOps.cpp.inc"
#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Moments/MomentOps.cpp.inc"

void QFuseDialect::registerFusedOps() {
  addOperations<MomentNormOp,
#define GET_OP_LIST
#include "qfuse/Dialect/QFuse/IR/FusedOps.cpp.inc"
                >();
}

ExtentRules MaskedSoftmaxOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getOperands());
}

LogicalResult MaskedSoftmaxOp::verify() {
  if (failed(verifyAxis(*this, getInput(), getAxis())))
    return failure();
  return verifyScoreSteps(*this, getSteps(), getStepOperands(),
                          getRank(getInput()),
                          getElementTypeOrSelf(getInput()));
}

ExtentRules AttentionOp::inferExtents(Adaptor adaptor) {
  return attentionRules(adaptor.getQuery(), adaptor.getKey(),
                        adaptor.getValue(), adaptor.getStepOperands());
}

LogicalResult AttentionOp::verify() {
  if (failed(verifyAttention(*this, getQuery(), getKey(), getValue())))
    return failure();
  return verifyScoreSteps(*this, getSteps(), getStepOperands(),
                          getRank(getQuery()),
                          getElementTypeOrSelf(getQuery()));
}

ExtentRules BNReluOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

LogicalResult BNReluOp::verify() { return verifyBatchNorm(*this, getAxis()); }

template <typename Op>
static LogicalResult verifyQuantizedTranspose(Op op) {
  if (failed(verifyPermutation(op, op.getInput(), op.getPermutation())))
    return failure();
  return verifyQuantization(op, op.getInput(), op.getScale(), op.getZeroPoint(),
                            op.getAxis());
}

ExtentRules QuantizeTransposeOp::inferExtents(Adaptor adaptor) {
  return transposeRules(adaptor.getInput(), adaptor.getPermutation());
}

LogicalResult QuantizeTransposeOp::verify() {
  return verifyQuantizedTranspose(*this);
}

ExtentRules TransposeDequantizeOp::inferExtents(Adaptor adaptor) {
  return transposeRules(adaptor.getInput(), adaptor.getPermutation());
}

LogicalResult TransposeDequantizeOp::verify() {
  return verifyQuantizedTranspose(*this);
}

/// Checks the epilogue of a product that has the extents of `rules`.
static LogicalResult verifyEpilogue(Operation *op, const ExtentRules &rules,
                                    Value bias, Value residual) {
  if (residual && getRank(residual) != static_cast<int64_t>(rules.size()))
    return op->emitOpError() << "needs a residual of rank " << rules.size();
  return verifyVector(op, "bias", bias, rules.back().getStaticExtent());
}

ExtentRules FusedMatMulOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules = matmulRules(adaptor.getLhs(), adaptor.getRhs());
  broadcastWith(rules, adaptor.getResidual());
  return rules;
}

LogicalResult FusedMatMulOp::verify() {
  if (failed(verifyMatMul(*this, getLhs(), getRhs())))
    return failure();
  return verifyEpilogue(*this, matmulRules(getLhs(), getRhs()), getBias(),
                        getResidual());
}

StringRef FusedMatMulOp::getFusionName() { return "matmul_epilogue"; }

ExtentRules FusedConvOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules =
      convRules(adaptor.getInput(), adaptor.getWeights(), adaptor.getStrides(),
                adaptor.getDilations(), adaptor.getPadding());
  broadcastWith(rules, adaptor.getResidual());
  return rules;
}

LogicalResult FusedConvOp::verify() {
  if (failed(verifyConv(*this, getInput(), getWeights(), getStrides(),
                        getDilations(), getPadding(), getGroups())))
    return failure();
  return verifyEpilogue(*this,
                        convRules(getInput(), getWeights(), getStrides(),
                                  getDilations(), getPadding()),
                        getBias(), getResidual());
}

StringRef FusedConvOp::getFusionName() { return "conv_epilogue"; }

ExtentRules LayerNormOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

ExtentRules MomentNormOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

template <typename Op>
static LogicalResult verifyRowNorm(Op op) {
  ArrayRef<int64_t> shape = op.getInput().getType().getShape();
  if (shape.empty())
    return op.emitOpError() << "needs an input of rank 1 or more";
  if (failed(verifyVector(op, "scale", op.getScale(), shape.back())))
    return failure();
  return verifyVector(op, "bias", op.getBias(), shape.back());
}

LogicalResult LayerNormOp::verify() { return verifyRowNorm(*this); }
LogicalResult MomentNormOp::verify() { return verifyRowNorm(*this); }

StringRef MomentNormOp::getFusionName() { return "layer_norm"; }

ExtentRules ActivationOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

StringRef ActivationOp::getFusionName() {
  switch (getFunction().getKind()) {
  case ActivationKind::Gelu:
  case ActivationKind::GeluTanh:
    return "gelu";
  default:
    return "activation";
  }
}
