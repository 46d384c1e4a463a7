//===- Elementwise.cpp - Raises TOSA's elementwise ops --------------------===//

#include "Tosa.h"
#include "qfuse/Conversion/Raising.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::raising;

bool raising::propagatesNaN(Operation *op) {
  auto mode = op->getAttrOfType<tosa::NanPropagationModeAttr>("nan_mode");
  return !mode || mode.getValue() == tosa::NanPropagationMode::PROPAGATE ||
         !isa<FloatType>(getElementTypeOrSelf(op->getOperand(0)));
}

Type raising::getResultElement(Operation *op) {
  Type type = getElementTypeOrSelf(op->getResult(0));
  auto quantized = dyn_cast<quant::QuantizedType>(type);
  if (!quantized)
    return type;
  return IntegerType::get(
      op->getContext(), quantized.getStorageTypeIntegralWidth(),
      quantized.isSigned() ? IntegerType::Signless : IntegerType::Unsigned);
}

Value raising::readZeroPoint(TensorBuilder &b, Value zeroPoint, Type type,
                             bool isUnsigned) {
  zeroPoint = b.read(zeroPoint);
  if (std::optional<double> value = getUniformValue(zeroPoint)) {
    if (isUnsigned && *value < 0)
      *value -= 2 * getLowest(getElementTypeOrSelf(zeroPoint));
    return b.scalar(type, *value);
  }
  zeroPoint = b.toScalar(zeroPoint);
  return b.cast(isUnsigned ? b.asUnsigned(zeroPoint) : zeroPoint, type);
}

Value raising::center(TensorBuilder &b, Value x, Value zeroPoint, Type type,
                      bool isUnsigned) {
  x = b.cast(isUnsigned ? b.asUnsigned(x) : x, type);
  zeroPoint = readZeroPoint(b, zeroPoint, type, isUnsigned);
  return getUniformValue(zeroPoint) == 0 ? x : b.sub(x, zeroPoint);
}

/// Adds a pattern for an op that is `To` on the same operands.
template <typename From, typename To, typename... Leading>
static void addDirect(RewritePatternSet &patterns, Leading... leading) {
  addPattern<From>(patterns, [=](TensorBuilder &b, From op) {
    if (!propagatesNaN(op))
      return Value();
    auto x = llvm::map_to_vector(op->getOperands(),
                                 [&](Value input) { return b.read(input); });
    if constexpr (To::template hasTrait<OpTrait::OneOperand>())
      return b.make<To>(x[0]);
    else if constexpr (std::is_same_v<To, SelectOp>)
      return b.make<To>(x[0], x[1], x[2]);
    else
      return b.make<To>(leading..., x[0], x[1]);
  });
}

/// Adds a pattern for a function of floats that has no primitive of its own.
template <typename From, typename Scalar>
static void addMapped(RewritePatternSet &patterns) {
  addPattern<From>(patterns, [](TensorBuilder &b, From op) {
    if (!isa<FloatType>(getResultElement(op)))
      return Value();
    return b.map<Scalar>(b.read(op->getOperand(0)));
  });
}

static Value raiseMul(TensorBuilder &b, tosa::MulOp op) {
  if (getUniformValue(b.read(op.getShift())) != 0)
    return {};
  Value lhs = b.cast(b.read(op.getInput1()), getResultElement(op));
  return b.mul(lhs, b.cast(b.read(op.getInput2()), getResultElement(op)));
}

static Value raiseNegate(TensorBuilder &b, tosa::NegateOp op) {
  // On integers it saturates.
  if (!isa<FloatType>(getResultElement(op)))
    return {};
  return b.make<NegOp>(b.read(op.getInput1()));
}

static Value raiseClamp(TensorBuilder &b, tosa::ClampOp op) {
  if (!propagatesNaN(op))
    return {};
  Value x = b.read(op.getInput());
  if (auto low = dyn_cast<FloatAttr>(op.getMinVal()))
    return b.clamp(x, low.getValueAsDouble(),
                   cast<FloatAttr>(op.getMaxVal()).getValueAsDouble());
  Type type = getElementTypeOrSelf(x);
  auto bound = [&](Attribute value) {
    APInt bits = cast<IntegerAttr>(value).getValue();
    return IntegerAttr::get(type,
                            bits.sextOrTrunc(type.getIntOrFloatBitWidth()));
  };
  x = b.max(x, b.scalar(bound(op.getMinVal())));
  return b.min(x, b.scalar(bound(op.getMaxVal())));
}

static Value raiseCast(TensorBuilder &b, tosa::CastOp op) {
  Value x = b.read(op.getInput());
  Type type = getResultElement(op);
  if (isa<FloatType>(getElementTypeOrSelf(x)) && type.isInteger() &&
      !type.isInteger(1))
    x = b.map<math::RoundEvenOp>(x);
  return b.cast(x, type);
}

/// The specification's `apply_scale`: `value * multiplier / 2^shift`, in fixed
/// point, with ties rounded up.
static Value applyScale(ImplicitLocOpBuilder b, ValueRange x,
                        bool roundsTwice) {
  Type i64 = b.getI64Type();
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, i64, value);
  };
  Value value = arith::ExtSIOp::create(b, i64, x[0]);
  Value multiplier = arith::ExtSIOp::create(b, i64, x[1]);
  Value shift = arith::ExtUIOp::create(b, i64, x[2]);
  Value one = number(1);
  Value half =
      arith::ShRUIOp::create(b, arith::ShLIOp::create(b, one, shift), one);
  Value sum = arith::AddIOp::create(
      b, arith::MulIOp::create(b, value, multiplier), half);
  if (roundsTwice) {
    Value zero = number(0), up = number(1 << 30), down = number(-(1 << 30));
    Value nudge = arith::SelectOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::sge, value, zero), up,
        down);
    Value far =
        arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, shift, number(31));
    sum = arith::AddIOp::create(b, sum,
                                arith::SelectOp::create(b, far, nudge, zero));
  }
  return arith::TruncIOp::create(b, b.getI32Type(),
                                 arith::ShRSIOp::create(b, sum, shift));
}

static Value raiseRescale(TensorBuilder &b, tosa::RescaleOp op) {
  if (op.getRoundingMode() == tosa::RoundingMode::INEXACT_ROUND)
    return {};
  Type i32 = b.getI32Type(), type = getResultElement(op);
  Value x = center(b, b.read(op.getInput()), op.getInputZp(), i32,
                   op.getInputUnsigned());
  auto parameter = [&](Value vector) {
    vector = b.read(vector);
    if (!op.getPerChannel() || getRank(x) == 0)
      return b.toScalar(vector);
    return b.alongAxis(vector, getRank(x) - 1, getRank(x));
  };
  SmallVector<Value> inputs = {x, parameter(op.getMultiplier()),
                               parameter(op.getShift())};
  bool roundsTwice = op.getRoundingMode() == tosa::RoundingMode::DOUBLE_ROUND;
  x = b.make<MapOp>(inputs, i32,
                    [&](OpBuilder &inner, Location loc, ValueRange elements) {
                      return applyScale({loc, inner}, elements, roundsTwice);
                    });
  Value zeroPoint =
      readZeroPoint(b, op.getOutputZp(), i32, op.getOutputUnsigned());
  if (getUniformValue(zeroPoint) != 0)
    x = b.add(x, zeroPoint);
  Type range = op.getOutputUnsigned()
                   ? b.getIntegerType(type.getIntOrFloatBitWidth(), false)
                   : getSignless(type);
  return b.cast(b.clamp(x, getLowest(range), getHighest(range)), type);
}

void qfuse::populateTosaToQFusePatterns(RewritePatternSet &patterns) {
  addDirect<tosa::AddOp, AddOp>(patterns);
  addDirect<tosa::SubOp, SubOp>(patterns);
  addDirect<tosa::IntDivOp, DivOp>(patterns);
  addDirect<tosa::MaximumOp, MaxOp>(patterns);
  addDirect<tosa::MinimumOp, MinOp>(patterns);
  addDirect<tosa::PowOp, PowOp>(patterns);
  addDirect<tosa::ExpOp, ExpOp>(patterns);
  addDirect<tosa::ErfOp, ErfOp>(patterns);
  addDirect<tosa::TanhOp, TanhOp>(patterns);
  addDirect<tosa::SigmoidOp, SigmoidOp>(patterns);
  addDirect<tosa::LogicalAndOp, AndOp>(patterns);
  addDirect<tosa::LogicalOrOp, OrOp>(patterns);
  addDirect<tosa::LogicalNotOp, NotOp>(patterns);
  addDirect<tosa::LogicalXorOp, CompareOp>(patterns, Predicate::Ne);
  addDirect<tosa::EqualOp, CompareOp>(patterns, Predicate::Eq);
  addDirect<tosa::GreaterOp, CompareOp>(patterns, Predicate::Gt);
  addDirect<tosa::GreaterEqualOp, CompareOp>(patterns, Predicate::Ge);
  addDirect<tosa::SelectOp, SelectOp>(patterns);
  addMapped<tosa::AbsOp, math::AbsFOp>(patterns);
  addMapped<tosa::CeilOp, math::CeilOp>(patterns);
  addMapped<tosa::FloorOp, math::FloorOp>(patterns);
  addMapped<tosa::LogOp, math::LogOp>(patterns);
  addMapped<tosa::SinOp, math::SinOp>(patterns);
  addMapped<tosa::CosOp, math::CosOp>(patterns);
  addPattern<tosa::ReciprocalOp>(patterns, [](TensorBuilder &b, auto op) {
    return b.div(1, b.read(op.getInput1()));
  });
  addPattern<tosa::RsqrtOp>(patterns, [](TensorBuilder &b, auto op) {
    return b.div(1, b.make<SqrtOp>(b.read(op.getInput1())));
  });
  addPattern<tosa::MulOp>(patterns, raiseMul);
  addPattern<tosa::NegateOp>(patterns, raiseNegate);
  addPattern<tosa::ClampOp>(patterns, raiseClamp);
  addPattern<tosa::CastOp>(patterns, raiseCast);
  addPattern<tosa::RescaleOp>(patterns, raiseRescale);
  populateTosaLayerPatterns(patterns);
  populateTosaMovementPatterns(patterns);
}
