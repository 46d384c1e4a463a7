//===- DecoderOps.cpp - Shapes and checks of the decoders' ops ------------===//

#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"

#include "Bytecode.h"
#include "OpGroups.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Verifiers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.cpp.inc"

QFUSE_DEFINE_BYTECODE(AppendOp, "")
QFUSE_DEFINE_BYTECODE(CachedAttentionOp, "")
QFUSE_DEFINE_BYTECODE(GatedOp, "")
QFUSE_DEFINE_BYTECODE(ResidualNormOp, "")
QFUSE_DEFINE_BYTECODE(RotaryOp, "")

void qfuse::registerDecoderOps(Dialect &dialect) {
  registerOps<
#define GET_OP_LIST
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.cpp.inc"
      >(dialect);
}

static int64_t getExtent(Value tensor, int64_t axis) {
  return getTensorType(tensor).getDimSize(axis);
}

/// Checks that two tensors can have one shape, but for the axis `except`.
static LogicalResult verifySameShape(Operation *op, Value lhs, Value rhs,
                                     int64_t except = -1) {
  bool fits = getRank(lhs) > 0 && getRank(lhs) == getRank(rhs);
  for (int64_t axis = 0; fits && axis < getRank(lhs); ++axis)
    fits = axis == except || succeeded(verifyCompatibleDims(
                                 {getExtent(lhs, axis), getExtent(rhs, axis)}));
  if (fits)
    return success();
  return op->emitOpError() << "needs operands that agree in shape, not "
                           << lhs.getType() << " and " << rhs.getType();
}

ExtentRules AppendOp::inferExtents(Adaptor adaptor) {
  Value past = adaptor.getPast(), update = adaptor.getUpdate();
  ExtentRules rules = broadcastRules(past);
  for (int64_t axis = 0; axis < std::min(getRank(past), getRank(update));
       ++axis) {
    // Exports often leave the head size of the past dynamic.
    if (axis != adaptor.getAxis() && getTensorType(past).isDynamicDim(axis))
      rules[axis] = {{{update, axis}}};
    else if (axis == adaptor.getAxis() && adaptor.getLength())
      rules[axis] = {{}, Value(adaptor.getLength())};
  }
  return rules;
}

LogicalResult AppendOp::verify() {
  if (failed(verifyAxis(*this, getPast(), getAxis())) ||
      failed(verifySameShape(*this, getPast(), getUpdate(), getAxis())))
    return failure();
  if (getAxis() == 0)
    return emitOpError("cannot append along the batch axis");
  if (getExtent(getStarts(), 0) == 1)
    return success();
  return verifyVector(*this, "starts", getStarts(), getExtent(getPast(), 0));
}

ExtentRules CachedAttentionOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules = broadcastRules(adaptor.getQuery());
  if (!rules.empty() && getRank(adaptor.getValue()) == 4)
    rules.back() = {{{adaptor.getValue(), 3}}};
  return rules;
}

LogicalResult CachedAttentionOp::verify() {
  int64_t batch = getExtent(getQuery(), 0), heads = getExtent(getQuery(), 1);
  int64_t shared = getExtent(getKey(), 1);
  if (heads < 1 || shared < 1 || heads % shared ||
      getExtent(getValue(), 1) != shared)
    return emitOpError("needs a static count of key and value heads that "
                       "divides a static count of query heads");
  if (failed(verifyAttention(*this, getQuery(), getKey(), getValue())) ||
      failed(verifySameShape(*this, getKey(), getValue(), /*except=*/3)) ||
      failed(verifyVector(*this, "offsets", getOffsets(), batch)) ||
      failed(verifyVector(*this, "lengths", getLengths(), batch)) ||
      failed(verifyVector(*this, "sinks", getSinks(), heads)))
    return failure();
  if (failed(verifyCompatibleDims({batch, getExtent(getKey(), 0)})))
    return emitOpError("needs a query and a key of one batch size");
  if (auto cap = getSoftcap(); cap && !(*cap > 0 && std::isfinite(*cap)))
    return emitOpError("needs a positive, finite softcap");
  for (Value term : {Value(getBias()), Value(getSinks())})
    if (term && getElementTypeOrSelf(term) != getElementTypeOrSelf(getQuery()))
      return emitOpError("needs a bias and sinks of the query's type");
  int64_t scores[] = {batch, heads, getExtent(getQuery(), 2),
                      getExtent(getKey(), 2)};
  for (int64_t axis = 0; getBias() && axis < 4; ++axis)
    if (int64_t extent = getExtent(getBias(), axis);
        extent != 1 && failed(verifyCompatibleDims({extent, scores[axis]})))
      return emitOpError("needs a bias that broadcasts to the scores");
  return success();
}

StringRef CachedAttentionOp::getFusionName() { return "attention"; }

ExtentRules RotaryOp::inferExtents(Adaptor adaptor) {
  Value input = adaptor.getInput();
  ExtentRules rules = broadcastRules(adaptor.getOperands());
  if (getRank(input) > 0)
    rules.back() = {{{input, getRank(input) - 1}}};
  return rules;
}

LogicalResult RotaryOp::verify() {
  int64_t last = getRank(getInput()) - 1;
  if (last < 0 || getRank(getCosine()) != last + 1 ||
      getRank(getSine()) != last + 1)
    return emitOpError("needs operands of one rank, which is not 0");
  int64_t columns = getExtent(getCosine(), last);
  int64_t size = getExtent(getInput(), last);
  if (columns < 1 || size < 1 || getExtent(getSine(), last) != columns)
    return emitOpError("needs static last extents, and tables of one width");
  if (columns > size || getRotated() > size || getRotated() % 2)
    return emitOpError("needs tables for an even number of elements, at most ")
           << size;
  return success();
}

ExtentRules GatedOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getGate());
}

LogicalResult GatedOp::verify() {
  return verifySameShape(*this, getGate(), getUp());
}

StringRef GatedOp::getFusionName() { return "gated_feed_forward"; }

ExtentRules ResidualNormOp::inferExtents(Adaptor adaptor) {
  Value input = adaptor.getInput();
  ExtentRules rules = broadcastRules(input);
  rules.insert(rules.begin(),
               ExtentRule{{}, Builder(input.getContext()).getIndexAttr(2)});
  return rules;
}

LogicalResult ResidualNormOp::verify() {
  if (failed(verifySameShape(*this, getInput(), getResidual())))
    return failure();
  return verifyVector(*this, "scale", getScale(),
                      getInput().getType().getShape().back());
}
