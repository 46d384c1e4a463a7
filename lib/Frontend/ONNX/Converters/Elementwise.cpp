//===- Elementwise.cpp - Arithmetic, comparisons and activations ----------===//

#include "Frontend/ONNX/Converter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

namespace mlir::qfuse::onnx_import {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

static bool isFloat(Value tensor) {
  return isa<FloatType>(getElementTypeOrSelf(tensor));
}

template <typename Op>
static Value unary(Emitter &b, Node &n) {
  return b.apply<Op>(n[0]);
}

/// Applies a binary op to two or more inputs, from the left.
template <typename Op>
static Value chain(Emitter &b, Node &n) {
  Value result = n[0];
  for (Value input : n.getInputs().drop_front())
    result = b.apply<Op>(result, input);
  return result;
}

template <typename Op>
static Value mapOne(Emitter &b, Node &n) {
  return b.map<Op>(n[0]);
}

template <typename Op>
static Value mapTwo(Emitter &b, Node &n) {
  return b.map<Op>(n[0], n[1]);
}

template <Predicate predicate>
static Value comparison(Emitter &b, Node &n) {
  return b.compare(predicate, n[0], n[1]);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

static Value convertMean(Emitter &b, Node &n) {
  return b.div(chain<AddOp>(b, n), n.getInputs().size());
}

static Value convertPow(Emitter &b, Node &n) {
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

static Value convertMod(Emitter &b, Node &n) {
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

static Value convertSign(Emitter &b, Node &n) {
  Value sign = b.select(b.compare(Predicate::Gt, n[0], 0), 1, n[0]);
  if (getElementTypeOrSelf(n[0]).isUnsignedInteger())
    return sign;
  return b.select(b.compare(Predicate::Lt, n[0], 0), -1, sign);
}

static Value convertErf(Emitter &b, Node &n) {
  if (isFloat(n[0]))
    return b.apply<ErfOp>(n[0]);
  return b.cast(b.apply<ErfOp>(b.cast(n[0], b.getF32Type())),
                getElementTypeOrSelf(n[0]));
}

static Value convertIsInf(Emitter &b, Node &n) {
  Value result = b.broadcast(b.scalar(b.getI1Type(), 0), b.extents(n[0]));
  if (n.integer("detect_positive", 1))
    result = b.compare(Predicate::Eq, n[0], kInfinity);
  if (n.integer("detect_negative", 1))
    result = b.apply<OrOp>(result, b.compare(Predicate::Eq, n[0], -kInfinity));
  return result;
}

static Value convertBitShift(Emitter &b, Node &n) {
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

static Value convertBitwiseNot(Emitter &b, Node &n) {
  return b.sub(b.apply<NegOp>(n[0]), 1);
}

static Value convertCast(Emitter &b, Node &n) {
  // These are for casts to floats of 8 bits.
  n.ignore({"round_mode", "saturate"});
  Type type = n[1] ? getElementTypeOrSelf(n[1]) : n.elementType("to");
  return type ? b.cast(n[0], type) : nullptr;
}

static Value convertBitCast(Emitter &b, Node &n) {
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

//===----------------------------------------------------------------------===//
// Activations
//===----------------------------------------------------------------------===//

/// Rounding keeps the order of numbers, so a clamp can go before it, where it
/// fuses with a layer that was computed in f32.
static Value buildClamp(Emitter &b, Value x, double low, double high) {
  Type type = getElementTypeOrSelf(x);
  auto cast = x.getDefiningOp<CastOp>();
  if (cast && isHalf(type) && getElementTypeOrSelf(cast.getInput()).isF32())
    x = cast.getInput();
  return b.cast(ClampOp::create(b, x, low, high), type);
}

static Value convertRelu(Emitter &b, Node &n) {
  return isFloat(n[0]) ? buildClamp(b, n[0], 0, kInfinity) : b.max(n[0], 0);
}

static Value convertClip(Emitter &b, Node &n) {
  auto bound = [&](size_t input, StringRef name, double fallback) {
    if (!n[input])
      return std::optional(n.number(name, fallback));
    return getTensorType(n[input]).hasStaticShape() &&
                   getTensorType(n[input]).getNumElements() == 1
               ? getUniformValue(n[input])
               : std::nullopt;
  };
  // The defaults of the attributes are finite. An absent input is no bound.
  double limit = n.opset >= 6 && n.opset < 11
                     ? std::numeric_limits<float>::max()
                     : kInfinity;
  std::optional<double> low = bound(1, "min", -limit);
  std::optional<double> high = bound(2, "max", limit);
  if (isFloat(n[0]) && low && high && *low <= *high)
    return buildClamp(b, n[0], *low, *high);
  Value result = n[0];
  if (n[1] || n.has("min"))
    result = b.max(result, n[1] ? Operand(b.toScalar(n[1])) : *low);
  if (n[2] || n.has("max"))
    result = b.min(result, n[2] ? Operand(b.toScalar(n[2])) : *high);
  return result;
}

static Value convertGelu(Emitter &b, Node &n) {
  StringRef form = n.text("approximate", "none");
  if (form != "none" && form != "tanh")
    return b.fail("the approximation '" + form + "' is unknown");
  return b.activation(n[0], form == "tanh" ? ActivationKind::GeluTanh
                                           : ActivationKind::Gelu);
}

static Value convertLeakyRelu(Emitter &b, Node &n) {
  return b.activation(n[0], ActivationKind::LeakyRelu, n.number("alpha", 0.01));
}

static Value convertHardSigmoid(Emitter &b, Node &n) {
  return b.activation(n[0], ActivationKind::HardSigmoid, n.number("alpha", 0.2),
                      n.number("beta", 0.5));
}

static Value convertHardSwish(Emitter &b, Node &n) {
  return b.activation(n[0], ActivationKind::HardSwish, 1.0f / 6, 0.5);
}

static Value convertSwish(Emitter &b, Node &n) {
  double alpha = n.number("alpha", 1);
  if (alpha == 1)
    return b.activation(n[0], ActivationKind::Silu);
  return b.mul(n[0], b.apply<SigmoidOp>(b.mul(n[0], alpha)));
}

static Value convertPRelu(Emitter &b, Node &n) {
  return b.select(b.compare(Predicate::Lt, n[0], 0), b.mul(n[0], n[1]), n[0]);
}

/// x where it is positive, else alpha * (exp(x / width) - 1).
static Value buildElu(Emitter &b, Value x, double alpha, double width = 1) {
  Value negative = b.map<math::ExpM1Op>(width == 1 ? x : b.div(x, width));
  return b.select(b.compare(Predicate::Gt, x, 0), x, b.mul(negative, alpha));
}

static Value convertElu(Emitter &b, Node &n) {
  return buildElu(b, n[0], n.number("alpha", 1));
}

static Value convertCelu(Emitter &b, Node &n) {
  return buildElu(b, n[0], n.number("alpha", 1), n.number("alpha", 1));
}

static Value convertSelu(Emitter &b, Node &n) {
  return b.mul(buildElu(b, n[0], n.number("alpha", 1.6732632423543772)),
               n.number("gamma", 1.0507009873554805));
}

static Value convertSoftplus(Emitter &b, Node &n) {
  Value tail = b.apply<ExpOp>(b.apply<NegOp>(b.abs(n[0])));
  return b.add(b.max(n[0], 0), b.map<math::Log1pOp>(tail));
}

static Value convertSoftsign(Emitter &b, Node &n) {
  return b.div(n[0], b.add(b.abs(n[0]), 1));
}

static Value convertMish(Emitter &b, Node &n) {
  return b.mul(n[0], b.apply<TanhOp>(convertSoftplus(b, n)));
}

static Value convertThresholdedRelu(Emitter &b, Node &n) {
  return b.select(b.compare(Predicate::Gt, n[0], n.number("alpha", 1)), n[0],
                  0);
}

static Value convertShrink(Emitter &b, Node &n) {
  double bias = n.number("bias", 0), limit = n.number("lambd", 0.5);
  Value high =
      b.select(b.compare(Predicate::Gt, n[0], limit), b.sub(n[0], bias), 0);
  return b.select(b.compare(Predicate::Lt, n[0], -limit), b.add(n[0], bias),
                  high);
}

static Value convertDropout(Emitter &b, Node &n) {
  // Outside training nothing is dropped.
  n.ignore({"ratio", "seed"});
  Value ratio = n[1];
  if (n[2] && (!ratio || getUniformValue(ratio) != 0.0))
    b.require(equal(b.element(n[2]), 0), "training mode is not supported");
  Type maskType = n.opset < 10 ? getElementTypeOrSelf(n[0]) : b.getI1Type();
  if (n.wants(1))
    n.set(1, b.broadcast(b.scalar(maskType, 1), b.extents(n[0])));
  return n[0];
}

ArrayRef<Converter> getElementwiseConverters() {
  static const Converter table[] = {
      {"Abs", "n", [](Emitter &b, Node &n) { return b.abs(n[0]); }},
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
      {"Celu", "f", convertCelu},
      {"Clip", "N N? N?", convertClip},
      {"Cos", "f", mapOne<math::CosOp>},
      {"Cosh", "f", mapOne<math::CoshOp>},
      {"Div", "N N", chain<DivOp>, "", 7},
      {"Dropout", "f f? b?", convertDropout, "not in training mode", 7},
      {"Elu", "f", convertElu},
      {"Equal", "T T", comparison<Predicate::Eq>, "", 7},
      {"Erf", "n", convertErf},
      {"Exp", "f", unary<ExpOp>},
      {"Floor", "f", mapOne<math::FloorOp>},
      {"Gelu", "f", convertGelu},
      {"Greater", "N N", comparison<Predicate::Gt>, "", 7},
      {"GreaterOrEqual", "N N", comparison<Predicate::Ge>},
      {"HardSigmoid", "f", convertHardSigmoid},
      {"HardSwish", "f", convertHardSwish},
      {"IsInf", "f", convertIsInf},
      {"IsNaN", "f", unary<IsNaNOp>},
      {"LeakyRelu", "f", convertLeakyRelu},
      {"Less", "N N", comparison<Predicate::Lt>, "", 7},
      {"LessOrEqual", "N N", comparison<Predicate::Le>},
      {"Log", "f", mapOne<math::LogOp>},
      {"Max", "N*", chain<MaxOp>},
      {"Mean", "F*", convertMean},
      {"Min", "N*", chain<MinOp>},
      {"Mish", "f", convertMish},
      {"Mod", "N N", convertMod},
      {"Mul", "N N", chain<MulOp>, "", 7},
      {"Neg", "n", unary<NegOp>},
      {"Not", "b", unary<NotOp>},
      {"Or", "b b", chain<OrOp>, "", 7},
      {"Pow", "n n", convertPow, "", 7},
      {"PRelu", "N N", convertPRelu, "", 7},
      {"Reciprocal", "f", [](Emitter &b, Node &n) { return b.div(1, n[0]); }},
      {"Relu", "n", convertRelu},
      {"Round", "f", mapOne<math::RoundEvenOp>},
      {"Selu", "f", convertSelu, "", 6},
      {"Shrink", "f", convertShrink, "floats only"},
      {"Sigmoid", "f", unary<SigmoidOp>},
      {"Sign", "n", convertSign},
      {"Sin", "f", mapOne<math::SinOp>},
      {"Sinh", "f", mapOne<math::SinhOp>},
      {"Softplus", "f", convertSoftplus},
      {"Softsign", "f", convertSoftsign},
      {"Sqrt", "f", unary<SqrtOp>},
      {"Sub", "N N", chain<SubOp>, "", 7},
      {"Sum", "F*", chain<AddOp>},
      {"Swish", "f", convertSwish},
      {"Tan", "f", mapOne<math::TanOp>},
      {"Tanh", "f", unary<TanhOp>},
      {"ThresholdedRelu", "f", convertThresholdedRelu},
      {"Where", "b T T",
       [](Emitter &b, Node &n) { return b.select(n[0], n[1], n[2]); }},
      {"Xor", "b b", comparison<Predicate::Ne>, "", 7},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
