//===- Activation.cpp - Activation functions, and Dropout -----------------===//

#include "Frontend/ONNX/Converter.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qfuse::onnx_import {

/// Rounding keeps the order of numbers, so a clamp can go before it, where it
/// fuses with a layer that was computed in f32.
static Value buildClamp(TensorBuilder &b, Value x, double low, double high) {
  Type type = getElementTypeOrSelf(x);
  auto cast = x.getDefiningOp<CastOp>();
  if (cast && isHalf(type) && getElementTypeOrSelf(cast.getInput()).isF32())
    x = cast.getInput();
  return b.cast(b.clamp(x, low, high), type);
}

static Value convertRelu(TensorBuilder &b, Node &n) {
  return isa<FloatType>(getElementTypeOrSelf(n[0]))
             ? buildClamp(b, n[0], 0, HUGE_VAL)
             : b.max(n[0], 0);
}

static Value convertClip(TensorBuilder &b, Node &n) {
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
                     : HUGE_VAL;
  std::optional<double> low = bound(1, "min", -limit);
  std::optional<double> high = bound(2, "max", limit);
  if (isa<FloatType>(getElementTypeOrSelf(n[0])) && low && high &&
      *low <= *high)
    return buildClamp(b, n[0], *low, *high);
  Value result = n[0];
  if (n[1] || n.has("min"))
    result = b.max(result, n[1] ? TensorOrNumber(b.toScalar(n[1])) : *low);
  if (n[2] || n.has("max"))
    result = b.min(result, n[2] ? TensorOrNumber(b.toScalar(n[2])) : *high);
  return result;
}

static Value convertGelu(TensorBuilder &b, Node &n) {
  StringRef form = n.text("approximate", "none");
  if (form != "none" && form != "tanh")
    return b.fail("the approximation '" + form + "' is unknown");
  return b.activation(n[0], form == "tanh" ? ActivationKind::GeluTanh
                                           : ActivationKind::Gelu);
}

static Value convertLeakyRelu(TensorBuilder &b, Node &n) {
  return b.activation(n[0], ActivationKind::LeakyRelu, n.number("alpha", 0.01));
}

static Value convertHardSigmoid(TensorBuilder &b, Node &n) {
  return b.activation(n[0], ActivationKind::HardSigmoid, n.number("alpha", 0.2),
                      n.number("beta", 0.5));
}

static Value convertHardSwish(TensorBuilder &b, Node &n) {
  return b.activation(n[0], ActivationKind::HardSwish, 1.0f / 6, 0.5);
}

static Value convertSwish(TensorBuilder &b, Node &n) {
  double alpha = n.number("alpha", 1);
  if (alpha == 1)
    return b.activation(n[0], ActivationKind::Silu);
  return b.mul(n[0], b.make<SigmoidOp>(b.mul(n[0], alpha)));
}

static Value convertPRelu(TensorBuilder &b, Node &n) {
  return b.select(b.compare(Predicate::Lt, n[0], 0), b.mul(n[0], n[1]), n[0]);
}

/// x where it is positive, else alpha * (exp(x / width) - 1).
static Value buildElu(TensorBuilder &b, Value x, double alpha,
                      double width = 1) {
  Value negative = b.map<math::ExpM1Op>(width == 1 ? x : b.div(x, width));
  return b.select(b.compare(Predicate::Gt, x, 0), x, b.mul(negative, alpha));
}

static Value convertElu(TensorBuilder &b, Node &n) {
  return buildElu(b, n[0], n.number("alpha", 1));
}

static Value convertCelu(TensorBuilder &b, Node &n) {
  return buildElu(b, n[0], n.number("alpha", 1), n.number("alpha", 1));
}

static Value convertSelu(TensorBuilder &b, Node &n) {
  return b.mul(buildElu(b, n[0], n.number("alpha", 1.6732632423543772)),
               n.number("gamma", 1.0507009873554805));
}

static Value convertSoftplus(TensorBuilder &b, Node &n) {
  Value tail = b.make<ExpOp>(b.make<NegOp>(b.abs(n[0])));
  return b.add(b.max(n[0], 0), b.map<math::Log1pOp>(tail));
}

static Value convertSoftsign(TensorBuilder &b, Node &n) {
  return b.div(n[0], b.add(b.abs(n[0]), 1));
}

static Value convertMish(TensorBuilder &b, Node &n) {
  return b.mul(n[0], b.make<TanhOp>(convertSoftplus(b, n)));
}

static Value convertThresholdedRelu(TensorBuilder &b, Node &n) {
  return b.select(b.compare(Predicate::Gt, n[0], n.number("alpha", 1)), n[0],
                  0);
}

static Value convertShrink(TensorBuilder &b, Node &n) {
  double bias = n.number("bias", 0), limit = n.number("lambd", 0.5);
  Value high =
      b.select(b.compare(Predicate::Gt, n[0], limit), b.sub(n[0], bias), 0);
  return b.select(b.compare(Predicate::Lt, n[0], -limit), b.add(n[0], bias),
                  high);
}

static Value convertDropout(TensorBuilder &b, Node &n) {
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

ArrayRef<Converter> getActivationConverters() {
  static const Converter table[] = {
      {"Celu", "f", convertCelu},
      {"Clip", "N N? N?", convertClip},
      {"Dropout", "f f? b?", convertDropout, "not in training mode", 7},
      {"Elu", "f", convertElu},
      {"Gelu", "f", convertGelu},
      {"HardSigmoid", "f", convertHardSigmoid},
      {"HardSwish", "f", convertHardSwish},
      {"LeakyRelu", "f", convertLeakyRelu},
      {"Mish", "f", convertMish},
      {"PRelu", "N N", convertPRelu, "", 7},
      {"Relu", "n", convertRelu},
      {"Selu", "f", convertSelu, "", 6},
      {"Shrink", "f", convertShrink, "floats only"},
      {"Sigmoid", "f",
       [](TensorBuilder &b, Node &n) { return b.make<SigmoidOp>(n[0]); }},
      {"Softplus", "f", convertSoftplus},
      {"Softsign", "f", convertSoftsign},
      {"Swish", "f", convertSwish},
      {"ThresholdedRelu", "f", convertThresholdedRelu},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
