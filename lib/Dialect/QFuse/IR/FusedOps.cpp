//===- FusedOps.cpp - Shapes and names of the fused ops -------------------===//

#include "OpGroups.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.h"
#include "qfuse/Dialect/QFuse/IR/Moments/MomentOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/IR/Verifiers.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::qfuse;

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/FusedOps.cpp.inc"
#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Moments/MomentOps.cpp.inc"
#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.cpp.inc"

void qfuse::registerFusedOps(Dialect &dialect) {
  registerOps<CustomOp, CustomReturnOp, MomentNormOp,
#define GET_OP_LIST
#include "qfuse/Dialect/QFuse/IR/FusedOps.cpp.inc"
              >(dialect);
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

bool CustomOp::isKernelName(StringRef name) {
  return !name.empty() && llvm::all_of(name, [](char letter) {
    return llvm::isAlnum(letter) || letter == '_';
  });
}

/// The value of an i64 in [0, `limit`).
static std::optional<int64_t> readBelow(Attribute attribute, int64_t limit) {
  auto number = dyn_cast<IntegerAttr>(attribute);
  if (!number || !number.getType().isSignlessInteger(64) ||
      number.getInt() < 0 || number.getInt() >= limit)
    return std::nullopt;
  return number.getInt();
}

static std::optional<ExtentRule> readRule(Attribute entry, ValueRange inputs) {
  ExtentRule rule;
  if (std::optional<int64_t> extent = readBelow(entry, INT64_MAX)) {
    rule.given = Builder(entry.getContext()).getIndexAttr(*extent);
    return rule;
  }
  auto list = dyn_cast<ArrayAttr>(entry);
  if (!list || list.size() % 2 != 0)
    return std::nullopt;
  for (size_t i = 0; i < list.size(); i += 2) {
    auto input = readBelow(list[i], inputs.size());
    auto axis = input ? readBelow(list[i + 1], getRank(inputs[*input])) : input;
    if (!axis)
      return std::nullopt;
    rule.sources.push_back({inputs[*input], *axis});
  }
  return rule;
}

ExtentRules CustomOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules;
  for (Attribute entry : adaptor.getExtents())
    rules.push_back(*readRule(entry, adaptor.getInputs()));
  return rules;
}

LogicalResult CustomOp::verify() {
  if (!isKernelName(getKernel()))
    return emitOpError("needs a kernel name of letters, digits and '_'");
  for (Attribute entry : getExtents())
    if (!readRule(entry, getInputs()))
      return emitOpError("has the extent ")
             << entry << ", which is neither a number nor axes of its operands";
  auto fits = [](Type inner, Type outer) {
    return isa<RankedTensorType>(inner) && areCompatible(inner, outer);
  };
  if (!llvm::equal(getBody()->getArgumentTypes(), getInputs().getTypes(), fits))
    return emitOpError("needs a body whose arguments are its operands");
  if (getBody()->empty() || !isa<CustomReturnOp>(getBody()->back()) ||
      !llvm::equal(getBody()->back().getOperandTypes(),
                   getOperation()->getResultTypes(), fits))
    return emitOpError("needs a body that returns its result's type");
  return success();
}
