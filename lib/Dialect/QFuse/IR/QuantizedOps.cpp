//===- QuantizedOps.cpp - Shapes and meaning of the int8 ops --------------===//

#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.h"

#include "OpGroups.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/IR/Verifiers.h"

using namespace mlir;
using namespace mlir::qfuse;

#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.cpp.inc"

void qfuse::registerQuantizedOps(Dialect &dialect) {
  registerOps<
#define GET_OP_LIST
#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.cpp.inc"
      >(dialect);
}

static LogicalResult verifyBothOrNeither(Operation *op, StringRef what,
                                         Value first, Value second) {
  if (!first != !second)
    return op->emitOpError() << "needs both " << what << ", or neither";
  return success();
}

//===----------------------------------------------------------------------===//
// Matmul and convolution
//===----------------------------------------------------------------------===//

Type ProductParts::getResultElement() const {
  if (resultZeroPoint)
    return getElementTypeOrSelf(resultZeroPoint);
  if (lhsScale)
    return getElementTypeOrSelf(lhsScale);
  return IntegerType::get(lhs.getContext(), 32);
}

/// Checks that each of the parts that go together is there.
static LogicalResult verifyPresence(Operation *op, const ProductParts &parts) {
  if (failed(
          verifyBothOrNeither(op, "scales", parts.lhsScale, parts.rhsScale)) ||
      failed(verifyBothOrNeither(op, "parameters of the residual",
                                 parts.residualScale,
                                 parts.residualZeroPoint)) ||
      failed(verifyBothOrNeither(op, "parameters of the result",
                                 parts.resultScale, parts.resultZeroPoint)))
    return failure();
  if (!parts.lhsScale && (parts.hasFloatBias() || parts.residual ||
                          parts.activation || parts.resultScale))
    return op->emitOpError() << "needs scales for an epilogue on floats";
  bool quantizedResidual =
      parts.residual && getElementTypeOrSelf(parts.residual).isInteger();
  if (quantizedResidual != static_cast<bool>(parts.residualScale))
    return op->emitOpError()
           << "takes a residual's parameters for an 8-bit residual, and only "
              "for one";
  for (auto [tensor, zero] :
       {std::pair(parts.lhs, parts.lhsZeroPoint),
        std::pair(parts.rhs, parts.rhsZeroPoint),
        std::pair(parts.residual, parts.residualZeroPoint)})
    if (zero && getElementTypeOrSelf(zero) != getElementTypeOrSelf(tensor))
      return op->emitOpError()
             << "has a zero point of another type than " << tensor.getType();
  return success();
}

/// Checks the parts around a product that has the extents of `rules`.
static LogicalResult verifyParts(Operation *op, const ProductParts &parts,
                                 const ExtentRules &rules, bool takesRows) {
  if (failed(verifyPresence(op, parts)))
    return failure();
  for (Value parameter : {parts.lhsZeroPoint, parts.lhsScale}) {
    if (!parameter || getRank(parameter) == 0)
      continue;
    if (!takesRows)
      return op->emitOpError() << "needs input parameters of rank 0";
    if (getRank(parameter) != getRank(parts.lhs) ||
        getTensorType(parameter).getShape().back() != 1)
      return op->emitOpError() << "needs lhs parameters of rank 0, or with "
                                  "one value for each row";
  }
  if (parts.residual &&
      getRank(parts.residual) != static_cast<int64_t>(rules.size()))
    return op->emitOpError() << "needs a residual of rank " << rules.size();
  for (auto [name, vector] :
       {std::pair("rhs zero point", parts.rhsZeroPoint),
        std::pair("rhs scale", parts.rhsScale), std::pair("bias", parts.bias),
        std::pair("result scale", parts.resultScale),
        std::pair("result zero point", parts.resultZeroPoint)})
    if (vector && getRank(vector) == 1 &&
        getTensorType(vector).getDimSize(0) != 1 &&
        failed(verifyVector(op, name, vector, rules.back().getStaticExtent())))
      return failure();
  return success();
}

/// `input - zeroPoint` in i32.
static Value center(OpBuilder &builder, Location loc, Value input,
                    Value zeroPoint) {
  Type i32 = builder.getI32Type();
  Value wide = createCast(builder, loc, input, i32);
  return SubOp::create(builder, loc, wide,
                       createCast(builder, loc, zeroPoint, i32));
}

/// Applies the steps that follow the integer sum.
static Value finishProduct(OpBuilder &builder, Location loc, Value sum,
                           const ProductParts &parts) {
  int64_t rank = getRank(sum);
  if (parts.bias && !parts.hasFloatBias())
    sum = AddOp::create(builder, loc, sum,
                        raiseRank(builder, loc, parts.bias, rank));
  if (!parts.lhsScale)
    return sum;
  Value real = createCast(builder, loc, sum, builder.getF32Type());
  Value scale = MulOp::create(builder, loc, parts.lhsScale,
                              raiseRank(builder, loc, parts.rhsScale, rank));
  real = MulOp::create(builder, loc, real, scale);
  Value residual = parts.residual;
  if (parts.residualScale)
    residual = DequantizeOp::create(builder, loc, residual, parts.residualScale,
                                    parts.residualZeroPoint);
  real = buildEpilogue(builder, loc, real,
                       parts.hasFloatBias() ? parts.bias : Value(), residual,
                       parts.activation);
  if (!parts.resultScale)
    return real;
  return QuantizeOp::create(builder, loc, real, parts.resultScale,
                            parts.resultZeroPoint, rank - 1);
}

ExtentRules QuantizedMatMulOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules = matmulRules(adaptor.getLhs(), adaptor.getRhs());
  broadcastWith(rules, adaptor.getResidual());
  return rules;
}

LogicalResult QuantizedMatMulOp::verify() {
  if (failed(verifyMatMul(*this, getLhs(), getRhs())))
    return failure();
  return verifyParts(*this, getParts(), matmulRules(getLhs(), getRhs()),
                     /*takesRows=*/true);
}

ProductParts QuantizedMatMulOp::getParts() { return ProductParts::of(*this); }

Value QuantizedMatMulOp::rebuild(OpBuilder &builder,
                                 const ProductParts &parts) {
  return parts.create<QuantizedMatMulOp>(builder, getLoc());
}

Value QuantizedMatMulOp::decompose(OpBuilder &builder) {
  Location loc = getLoc();
  Value lhs = center(builder, loc, getLhs(), getLhsZeroPoint());
  Value rhs =
      center(builder, loc, getRhs(),
             raiseRank(builder, loc, getRhsZeroPoint(), getRank(getRhs())));
  return finishProduct(builder, loc, MatMulOp::create(builder, loc, lhs, rhs),
                       getParts());
}

template <typename Op>
static ExtentRules convRulesOf(Op op) {
  return convRules(op.getLhs(), op.getRhs(), op.getStrides(), op.getDilations(),
                   op.getPadding());
}

ExtentRules QuantizedConvOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules = convRulesOf(adaptor);
  broadcastWith(rules, adaptor.getResidual());
  return rules;
}

LogicalResult QuantizedConvOp::verify() {
  if (failed(verifyConv(*this, getLhs(), getRhs(), getStrides(), getDilations(),
                        getPadding(), getGroups())))
    return failure();
  return verifyParts(*this, getParts(), convRulesOf(*this),
                     /*takesRows=*/false);
}

ProductParts QuantizedConvOp::getParts() { return ProductParts::of(*this); }

Value QuantizedConvOp::rebuild(OpBuilder &builder, const ProductParts &parts) {
  return parts.create<QuantizedConvOp>(builder, getLoc(), getStrides(),
                                       getDilations(), getPadding(),
                                       getGroups());
}

Value QuantizedConvOp::decompose(OpBuilder &builder) {
  Location loc = getLoc();
  Value input = center(builder, loc, getLhs(), getLhsZeroPoint());
  Value weights =
      center(builder, loc, getRhs(),
             alongAxis(builder, loc, getRhsZeroPoint(), 0, getRank(getRhs())));
  Value sum = ConvOp::create(builder, loc, input, weights, getStrides(),
                             getDilations(), getPadding(), getGroups());
  return finishProduct(builder, loc, sum, getParts());
}

//===----------------------------------------------------------------------===//
// Add and multiply
//===----------------------------------------------------------------------===//

template <typename Op>
static LogicalResult verifyBinary(Op op) {
  return success(
      succeeded(verifyBroadcastRanks(op, {op.getLhs(), op.getRhs()},
                                     getRank(op.getResult()))) &&
      succeeded(verifyQuantization(op, op.getLhs(), op.getLhsScale(),
                                   op.getLhsZeroPoint(), op.getLhsAxis())) &&
      succeeded(verifyQuantization(op, op.getRhs(), op.getRhsScale(),
                                   op.getRhsZeroPoint(), op.getRhsAxis())) &&
      succeeded(verifyQuantization(op, op.getResult(), op.getScale(),
                                   op.getZeroPoint(), op.getAxis())));
}

template <typename Primitive, typename Op>
static Value decomposeBinary(OpBuilder &builder, Op op) {
  Location loc = op.getLoc();
  Value lhs = DequantizeOp::create(builder, loc, op.getLhs(), op.getLhsScale(),
                                   op.getLhsZeroPoint(), op.getLhsAxis());
  Value rhs = DequantizeOp::create(builder, loc, op.getRhs(), op.getRhsScale(),
                                   op.getRhsZeroPoint(), op.getRhsAxis());
  Value real =
      buildEpilogue(builder, loc, Primitive::create(builder, loc, lhs, rhs), {},
                    {}, op.getActivationAttr());
  return QuantizeOp::create(builder, loc, real, op.getScale(),
                            op.getZeroPoint(), op.getAxis());
}

ExtentRules QuantizedAddOp::inferExtents(Adaptor adaptor) {
  return broadcastRules({adaptor.getLhs(), adaptor.getRhs()});
}

LogicalResult QuantizedAddOp::verify() { return verifyBinary(*this); }

Value QuantizedAddOp::decompose(OpBuilder &builder) {
  return decomposeBinary<AddOp>(builder, *this);
}

ExtentRules QuantizedMulOp::inferExtents(Adaptor adaptor) {
  return broadcastRules({adaptor.getLhs(), adaptor.getRhs()});
}

LogicalResult QuantizedMulOp::verify() { return verifyBinary(*this); }

Value QuantizedMulOp::decompose(OpBuilder &builder) {
  return decomposeBinary<MulOp>(builder, *this);
}

//===----------------------------------------------------------------------===//
// Attention
//===----------------------------------------------------------------------===//

ExtentRules QuantizedAttentionOp::inferExtents(Adaptor adaptor) {
  return attentionRules(adaptor.getQuery(), adaptor.getKey(),
                        adaptor.getValue(), adaptor.getStepOperands());
}

LogicalResult QuantizedAttentionOp::verify() {
  for (auto step : getRoundings().getAsRange<ScoreStepAttr>())
    if (step.getKind() != ScoreStepKind::Round)
      return emitOpError() << "takes only 'round' steps on the probabilities";
  if (getByRow() && !getRoundings().empty())
    return emitOpError() << "cannot round probabilities that it scales by row";
  int64_t rank = getRank(getQuery());
  Type f32 = Float32Type::get(getContext());
  return success(
      succeeded(verifyBothOrNeither(*this, "parameters of the result",
                                    getResultScale(), getResultZeroPoint())) &&
      succeeded(verifyAttention(*this, getQuery(), getKey(), getValue())) &&
      succeeded(
          verifyScoreSteps(*this, getSteps(), getStepOperands(), rank, f32)) &&
      succeeded(verifyScoreSteps(*this, getRoundings(), getRoundingOperands(),
                                 rank, f32)));
}

StringRef QuantizedAttentionOp::getFusionName() { return "attention"; }

Value QuantizedAttentionOp::decompose(OpBuilder &builder) {
  Location loc = getLoc();
  int64_t rank = getRank(getQuery());
  Value key = TransposeOp::create(
      builder, loc, repeatHeads(builder, loc, getQuery(), getKey()),
      swapLastAxes(rank));
  ProductParts first{getQuery(),        getQueryZeroPoint(), key,
                     getKeyZeroPoint(), getQueryScale(),     getKeyScale()};
  Value probabilities = buildMaskedSoftmax(
      builder, *this, first.create<QuantizedMatMulOp>(builder, loc), rank - 1);
  for (auto [step, scale] : llvm::zip_equal(
           getRoundings().getAsRange<ScoreStepAttr>(), getRoundingOperands())) {
    Value zero = createScalar(builder, loc, builder.getIntegerType(8, false),
                              -step.getFill());
    Value integers =
        QuantizeOp::create(builder, loc, probabilities, scale, zero);
    probabilities = DequantizeOp::create(builder, loc, integers, scale, zero);
  }

  Value largest;
  if (getByRow()) {
    largest = ReduceOp::create(builder, loc, ReduceKind::Max, probabilities,
                               ArrayRef(rank - 1));
    probabilities = DivOp::create(builder, loc, probabilities, largest);
  }
  ProductParts second{QuantizeOp::create(builder, loc, probabilities,
                                         getProbabilityScale(),
                                         getProbabilityZeroPoint()),
                      getProbabilityZeroPoint(),
                      repeatHeads(builder, loc, getQuery(), getValue()),
                      getValueZeroPoint(),
                      getProbabilityScale(),
                      getValueScale()};
  Value result = second.create<QuantizedMatMulOp>(builder, loc);
  if (largest)
    result = MulOp::create(builder, loc, result, largest);
  if (!getResultScale())
    return result;
  return QuantizeOp::create(builder, loc, result, getResultScale(),
                            getResultZeroPoint());
}
