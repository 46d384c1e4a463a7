//===- NetworkOps.cpp - Layers, reductions and quantization ---------------===//

#include "OpGroups.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/IR/Verifiers.h"

using namespace mlir;
using namespace mlir::qfuse;

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/NetworkOps.cpp.inc"

void qfuse::registerNetworkOps(Dialect &dialect) {
  registerOps<
#define GET_OP_LIST
#include "qfuse/Dialect/QFuse/IR/NetworkOps.cpp.inc"
      >(dialect);
}

ExtentRules ReduceOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules = broadcastRules(adaptor.getInput());
  for (int64_t axis : adaptor.getAxes())
    rules[axis].sources.clear();
  return rules;
}

LogicalResult ReduceOp::verify() {
  int64_t previous = -1;
  for (int64_t axis : getAxes()) {
    if (failed(verifyAxis(*this, getInput(), axis)))
      return failure();
    if (std::exchange(previous, axis) >= axis)
      return emitOpError() << "needs strictly increasing axes";
  }
  if (getElementTypeOrSelf(getInput()).isInteger(1) &&
      getKind() != ReduceKind::Max && getKind() != ReduceKind::Min)
    return emitOpError() << "reduces booleans only by max and min";
  return success();
}

ExtentRules MatMulOp::inferExtents(Adaptor adaptor) {
  return matmulRules(adaptor.getLhs(), adaptor.getRhs());
}

LogicalResult MatMulOp::verify() {
  return verifyMatMul(*this, getLhs(), getRhs());
}

ExtentRules ConvOp::inferExtents(Adaptor adaptor) {
  return convRules(adaptor.getInput(), adaptor.getWeights(),
                   adaptor.getStrides(), adaptor.getDilations(),
                   adaptor.getPadding());
}

LogicalResult ConvOp::verify() {
  return verifyConv(*this, getInput(), getWeights(), getStrides(),
                    getDilations(), getPadding(), getGroups());
}

ExtentRules PoolOp::inferExtents(Adaptor adaptor) {
  return windowRules(adaptor.getInput(), adaptor.getWindow(),
                     adaptor.getStrides(), adaptor.getDilations(),
                     adaptor.getPadding());
}

LogicalResult PoolOp::verify() {
  if (getKind() != PoolKind::Max &&
      getElementTypeOrSelf(getInput()).isInteger())
    return emitOpError() << "averages only floats";
  return verifyWindow(*this, getInput(), getWindow(), getStrides(),
                      getDilations(), getPadding());
}

ExtentRules BatchNormOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

LogicalResult BatchNormOp::verify() {
  return verifyBatchNorm(*this, getAxis());
}

ExtentRules SoftmaxOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

LogicalResult SoftmaxOp::verify() {
  return verifyAxis(*this, getInput(), getAxis());
}

ExtentRules QuantizeOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

LogicalResult QuantizeOp::verify() {
  return verifyQuantization(*this, getInput(), getScale(), getZeroPoint(),
                            getAxis());
}

ExtentRules DequantizeOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

LogicalResult DequantizeOp::verify() {
  return verifyQuantization(*this, getInput(), getScale(), getZeroPoint(),
                            getAxis());
}
