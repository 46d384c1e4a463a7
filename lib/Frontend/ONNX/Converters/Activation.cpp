//===- Activation.cpp - Activation functions, and Dropout -----------------===//

#include "Frontend/ONNX/Converters/Layers.h"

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

Value buildSwish(TensorBuilder &b, Value x, double alpha) {
  if (alpha == 1)
    return b.activation(x, ActivationKind::Silu);
  return b.mul(x, b.make<SigmoidOp>(b.mul(x, alpha)));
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

static Value buildSoftplus(TensorBuilder &b, Value x) {
  Value tail = b.make<ExpOp>(b.make<NegOp>(b.abs(x)));
  return b.add(b.max(x, 0), b.map<math::Log1pOp>(tail));
}

Value buildActivation(TensorBuilder &b, StringRef name, Value x,
                      function_ref<double(StringRef, float)> parameter) {
  if (name == "Celu") {
    double alpha = parameter("alpha", 1);
    return buildElu(b, x, alpha, alpha);
  }
  if (name == "Clip") {
    double low = parameter("min", -HUGE_VALF);
    return buildClamp(b, x, low, parameter("max", HUGE_VALF));
  }
  if (name == "Elu")
    return buildElu(b, x, parameter("alpha", 1));
  if (name == "HardSigmoid") {
    double alpha = parameter("alpha", 0.2);
    return b.activation(x, ActivationKind::HardSigmoid, alpha,
                        parameter("beta", 0.5));
  }
  if (name == "HardSwish")
    return b.activation(x, ActivationKind::HardSwish, 1.0f / 6, 0.5);
  if (name == "LeakyRelu")
    return b.activation(x, ActivationKind::LeakyRelu, parameter("alpha", 0.01));
  if (name == "Relu")
    return buildClamp(b, x, 0, HUGE_VAL);
  if (name == "Selu") {
    Value elu = buildElu(b, x, parameter("alpha", 1.6732632423543772));
    return b.mul(elu, parameter("gamma", 1.0507009873554805));
  }
  if (name == "Sigmoid")
    return b.make<SigmoidOp>(x);
  if (name == "Silu")
    return buildSwish(b, x, 1);
  if (name == "Softplus")
    return buildSoftplus(b, x);
  if (name == "Softsign")
    return b.div(x, b.add(b.abs(x), 1));
  if (name == "Tanh")
    return b.make<TanhOp>(x);
  if (name == "ThresholdedRelu")
    return b.select(b.compare(Predicate::Gt, x, parameter("alpha", 1)), x, 0);
  return b.fail("the activation '" + name + "' is not supported");
}

/// An activation that is a node of its own.
static Value activate(TensorBuilder &b, Node &n, StringRef name) {
  return buildActivation(b, name, n[0], [&](StringRef key, float fallback) {
    return n.number(key, fallback);
  });
}

static Value convertSwish(TensorBuilder &b, Node &n) {
  return buildSwish(b, n[0], n.number("alpha", 1));
}

static Value convertMish(TensorBuilder &b, Node &n) {
  return b.mul(n[0], b.make<TanhOp>(buildSoftplus(b, n[0])));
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
      {"Celu", "f",
       [](TensorBuilder &b, Node &n) { return activate(b, n, "Celu"); }},
      {"Clip", "N N? N?", convertClip},
      {"Dropout", "f f? b?", convertDropout, "not in training mode", 7},
      {"Elu", "f",
       [](TensorBuilder &b, Node &n) { return activate(b, n, "Elu"); }},
      {"Gelu", "f", convertGelu},
      {"HardSigmoid", "f",
       [](TensorBuilder &b, Node &n) { return activate(b, n, "HardSigmoid"); }},
      {"HardSwish", "f",
       [](TensorBuilder &b, Node &n) { return activate(b, n, "HardSwish"); }},
      {"LeakyRelu", "f",
       [](TensorBuilder &b, Node &n) { return activate(b, n, "LeakyRelu"); }},
      {"Mish", "f", convertMish},
      {"PRelu", "N N", convertPRelu, "", 7},
      {"Relu", "n", convertRelu},
      {"Selu", "f",
       [](TensorBuilder &b, Node &n) { return activate(b, n, "Selu"); }, "", 6},
      {"Shrink", "f", convertShrink, "floats only"},
      {"Sigmoid", "f",
       [](TensorBuilder &b, Node &n) { return b.make<SigmoidOp>(n[0]); }},
      {"Softplus", "f",
       [](TensorBuilder &b, Node &n) { return activate(b, n, "Softplus"); }},
      {"Softsign", "f",
       [](TensorBuilder &b, Node &n) { return activate(b, n, "Softsign"); }},
      {"Swish", "f", convertSwish},
      {"ThresholdedRelu", "f",
       [](TensorBuilder &b, Node &n) {
         return activate(b, n, "ThresholdedRelu");
       }},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
