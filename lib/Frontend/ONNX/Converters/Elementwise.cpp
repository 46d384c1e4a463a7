//===- Elementwise.cpp - Arithmetic, logic, comparisons and casts ---------===//

#include "Frontend/ONNX/FourBits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qfuse::onnx_import {

static bool isFloat(Value tensor) {
  return isa<FloatType>(getElementTypeOrSelf(tensor));
}

template <typename Op>
static Value unary(TensorBuilder &b, Node &n) {
  return b.make<Op>(n[0]);
}

/// Applies a binary op to two or more inputs, from the left.
template <typename Op>
static Value chain(TensorBuilder &b, Node &n) {
  Value result = n[0];
  for (Value input : n.getInputs().drop_front())
    result = b.apply<Op>(result, input);
  return result;
}

template <typename Op>
static Value mapOne(TensorBuilder &b, Node &n) {
  return b.map<Op>(n[0]);
}

template <typename Op>
static Value mapTwo(TensorBuilder &b, Node &n) {
  return b.map<Op>(n[0], n[1]);
}

template <Predicate predicate>
static Value comparison(TensorBuilder &b, Node &n) {
  return b.compare(predicate, n[0], n[1]);
}

static Value convertMean(TensorBuilder &b, Node &n) {
  return b.div(chain<AddOp>(b, n), n.getInputs().size());
}

static Value convertPow(TensorBuilder &b, Node &n) {
  Type type = getElementTypeOrSelf(n[0]);
  if (isFloat(n[0])) {
    // An exponent that the base's type would round could change its parity.
    Value exponent = b.cast(n[1], type);
    if (exponent == n[1] || getConstant(exponent))
      return b.apply<PowOp>(n[0], exponent);
  }
  if (isFloat(n[0]) || isFloat(n[1]))
    return b.round(b.apply<PowOp>(b.cast(n[0], b.getF64Type()),
                                  b.cast(n[1], b.getF64Type())),
                   type);
  // Squaring keeps the bits that a double would lose. Exponents above 63 leave
  // the type's range unless the base is 0 or ±1, for which parity decides.
  Value exponent = b.cast(n[1], b.getI64Type());
  auto bit = [&](int index) {
    Value mask = b.scalar(b.getI64Type(), 1 << index);
    return b.cast(b.map<arith::AndIOp>(exponent, mask), b.getI1Type());
  };
  Value power = n[0], result = b.select(bit(0), power, 1);
  for (int index = 1; index < 6; ++index) {
    power = b.mul(power, power);
    result = b.mul(result, b.select(bit(index), power, 1));
  }
  result = b.select(b.compare(Predicate::Gt, exponent, 63),
                    b.mul(result, b.mul(power, power)), result);
  Value vanishes = b.apply<AndOp>(b.compare(Predicate::Lt, exponent, 0),
                                  b.compare(Predicate::Eq, b.div(1, n[0]), 0));
  return b.select(vanishes, 0, result);
}

static Value convertMod(TensorBuilder &b, Node &n) {
  Value remainder = isFloat(n[0]) ? b.map<arith::RemFOp>(n[0], n[1])
                                  : b.remainder(n[0], n[1]);
  if (n.integer("fmod", 0) || getElementTypeOrSelf(n[0]).isUnsignedInteger())
    return remainder;
  // The result takes the divisor's sign.
  Value isPositive = b.compare(Predicate::Gt, n[1], 0);
  Value differs = b.select(isPositive, b.compare(Predicate::Lt, remainder, 0),
                           b.compare(Predicate::Gt, remainder, 0));
  return b.select(differs, b.add(remainder, n[1]), remainder);
}

static Value convertSign(TensorBuilder &b, Node &n) {
  Value sign = b.select(b.compare(Predicate::Gt, n[0], 0), 1, n[0]);
  if (getElementTypeOrSelf(n[0]).isUnsignedInteger())
    return sign;
  return b.select(b.compare(Predicate::Lt, n[0], 0), -1, sign);
}

static Value convertErf(TensorBuilder &b, Node &n) {
  if (isFloat(n[0]))
    return b.make<ErfOp>(n[0]);
  return b.cast(b.make<ErfOp>(b.cast(n[0], b.getF32Type())),
                getElementTypeOrSelf(n[0]));
}

static Value convertIsInf(TensorBuilder &b, Node &n) {
  Value result = b.broadcast(b.scalar(b.getI1Type(), 0), b.extents(n[0]));
  if (n.integer("detect_positive", 1))
    result = b.compare(Predicate::Eq, n[0], HUGE_VAL);
  if (n.integer("detect_negative", 1))
    result = b.apply<OrOp>(result, b.compare(Predicate::Eq, n[0], -HUGE_VAL));
  return result;
}

static Value convertBitShift(TensorBuilder &b, Node &n) {
  StringRef direction = n.text("direction", "");
  if (direction != "LEFT" && direction != "RIGHT")
    return b.fail("the direction must be LEFT or RIGHT");
  // Shifting by the width or more is undefined in arith.
  Type type = getElementTypeOrSelf(n[0]);
  Value last = b.scalar(type, type.getIntOrFloatBitWidth() - 1);
  Value count = b.map<arith::AndIOp>(n[1], last);
  Value isWithin = b.compare(Predicate::Eq, n[1], count);
  if (direction == "RIGHT" && !type.isUnsignedInteger())
    return b.map<arith::ShRSIOp>(n[0], b.select(isWithin, count, last));
  Value shifted = direction == "LEFT" ? b.map<arith::ShLIOp>(n[0], count)
                                      : b.map<arith::ShRUIOp>(n[0], count);
  return b.select(isWithin, shifted, 0);
}

static Value convertBitwiseNot(TensorBuilder &b, Node &n) {
  return b.sub(b.make<NegOp>(n[0]), 1);
}

static Value convertCast(TensorBuilder &b, Node &n) {
  // These are for casts to floats of 8 bits.
  n.ignore({"round_mode", "saturate"});
  Type type =
      n[1] ? getElementTypeOrSelf(n[1]) : readTypeOfAnyWidth(b, n, "to");
  if (!type)
    return nullptr;
  Value x = asBytes(b, n[0]);
  return type.isInteger(4) ? castToFourBits(b, x, type) : b.cast(x, type);
}

static Value convertBitCast(TensorBuilder &b, Node &n) {
  Type from = getElementTypeOrSelf(n[0]), to = n.elementType("to");
  if (!to || getElementBytes(from) != getElementBytes(to))
    return b.fail("the two types differ in width");
  if (from.isInteger() && to.isInteger())
    return b.cast(n[0], to);
  return MapOp::create(
      b, n[0], to,
      [&](OpBuilder &builder, Location loc, ValueRange element) -> Value {
        return arith::BitcastOp::create(builder, loc, getSignless(to),
                                        element[0]);
      });
}

ArrayRef<Converter> getElementwiseConverters() {
  static const Converter table[] = {
      {"Abs", "n", [](TensorBuilder &b, Node &n) { return b.abs(n[0]); }},
      {"Acos", "f", mapOne<math::AcosOp>},
      {"Acosh", "f", mapOne<math::AcoshOp>},
      {"Add", "N N", chain<AddOp>, "", 7},
      {"And", "b b", chain<AndOp>, "", 7},
      {"Asin", "f", mapOne<math::AsinOp>},
      {"Asinh", "f", mapOne<math::AsinhOp>},
      {"Atan", "f", mapOne<math::AtanOp>},
      {"Atanh", "f", mapOne<math::AtanhOp>},
      {"BitCast", "t", convertBitCast},
      {"BitShift", "Q Q", convertBitShift},
      {"BitwiseAnd", "Q Q", mapTwo<arith::AndIOp>},
      {"BitwiseNot", "q", convertBitwiseNot},
      {"BitwiseOr", "Q Q", mapTwo<arith::OrIOp>},
      {"BitwiseXor", "Q Q", mapTwo<arith::XOrIOp>},
      {"Cast", "t", convertCast, "", 6},
      {"CastLike", "t t", convertCast},
      {"Ceil", "f", mapOne<math::CeilOp>},
      {"Cos", "f", mapOne<math::CosOp>},
      {"Cosh", "f", mapOne<math::CoshOp>},
      {"Div", "N N", chain<DivOp>, "", 7},
      {"Equal", "T T", comparison<Predicate::Eq>, "", 7},
      {"Erf", "n", convertErf},
      {"Exp", "f", unary<ExpOp>},
      {"Expm1", "f", mapOne<math::ExpM1Op>},
      {"Floor", "f", mapOne<math::FloorOp>},
      {"Greater", "N N", comparison<Predicate::Gt>, "", 7},
      {"GreaterOrEqual", "N N", comparison<Predicate::Ge>},
      {"IsInf", "f", convertIsInf},
      {"IsNaN", "f", unary<IsNaNOp>},
      {"Less", "N N", comparison<Predicate::Lt>, "", 7},
      {"LessOrEqual", "N N", comparison<Predicate::Le>},
      {"Log", "f", mapOne<math::LogOp>},
      {"Log1p", "f", mapOne<math::Log1pOp>},
      {"Max", "N*", chain<MaxOp>},
      {"Mean", "F*", convertMean},
      {"Min", "N*", chain<MinOp>},
      {"Mod", "N N", convertMod},
      {"Mul", "N N", chain<MulOp>, "", 7},
      {"Neg", "n", unary<NegOp>},
      {"Not", "b", unary<NotOp>},
      {"Or", "b b", chain<OrOp>, "", 7},
      {"Pow", "n n", convertPow, "", 7},
      {"Reciprocal", "f",
       [](TensorBuilder &b, Node &n) { return b.div(1, n[0]); }},
      {"Round", "f", mapOne<math::RoundEvenOp>},
      {"Sign", "n", convertSign},
      {"Sin", "f", mapOne<math::SinOp>},
      {"Sinh", "f", mapOne<math::SinhOp>},
      {"Sqrt", "f", unary<SqrtOp>},
      {"Sub", "N N", chain<SubOp>, "", 7},
      {"Sum", "F*", chain<AddOp>},
      {"Tan", "f", mapOne<math::TanOp>},
      {"Tanh", "f", unary<TanhOp>},
      {"Where", "b T T",
       [](TensorBuilder &b, Node &n) { return b.select(n[0], n[1], n[2]); }},
      {"Xor", "b b", comparison<Predicate::Ne>, "", 7},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
