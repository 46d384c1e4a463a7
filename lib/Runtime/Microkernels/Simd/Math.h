//===- Math.h - Exponentials and activations on vectors ---------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_MATH_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_MATH_H

#include "Microkernels/Routines.h"
#include "Microkernels/Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {

/// Vectors that go through a long formula side by side. The processor cannot
/// look far enough ahead to overlap them by itself.
template <int Count>
struct Several {
  Floats v[Count];

  /// The results of `function(i)`.
  template <typename Function>
  QFUSE_INLINE Several from(Function function) {
    Several made;
    QFUSE_UNROLL
    for (int i = 0; i < Count; ++i)
      made.v[i] = function(i);
    return made;
  }
  QFUSE_INLINE Several load(const float *row) {
    return from([=](int i) { return loadAs<Floats>(row + i * lanes); });
  }
  __attribute__((always_inline)) void store(float *row) const {
    QFUSE_UNROLL
    for (int i = 0; i < Count; ++i)
      storeAs(row + i * lanes, v[i]);
  }
};

/// The coefficients run from the highest power down.
template <int Count, int Terms>
QFUSE_INLINE Several<Count> polynomial(Several<Count> x,
                                       const float (&coefficients)[Terms]) {
  auto sum = x.from([&](int) { return splat(coefficients[0]); });
  QFUSE_UNROLL
  for (int term = 1; term < Terms; ++term)
    sum = x.from([&](int i) {
      return fma(sum.v[i], x.v[i], splat(coefficients[term]));
    });
  return sum;
}

constexpr float log2e = 1.44269504f;

/// 2^(x * factor) for a product in [-127.4, 128.4]. It is 0 below -126.5, and
/// infinite above 127.5.
template <int Count>
QFUSE_INLINE Several<Count> exp2Product(Several<Count> x, float factor) {
  constexpr float bias = roundingBias + 127;
  auto biased =
      x.from([&](int i) { return fma(x.v[i], splat(factor), splat(bias)); });
  auto fraction = x.from(
      [&](int i) { return fma(x.v[i], splat(factor), bias - biased.v[i]); });
  auto power =
      polynomial(fraction, {0.00132647494f, 0.00967152044f, 0.0555073358f,
                            0.240222424f, 0.693147004f, 1.0f});
  return x.from(
      [&](int i) { return power.v[i] * (Floats)((Bits)biased.v[i] << 23); });
}

/// exp(x) for x <= 0. NaN stays NaN.
template <int Count>
QFUSE_INLINE Several<Count> expNegative(Several<Count> x) {
  return exp2Product(
      x.from([&](int i) { return max(splat(expUnderflow), x.v[i]); }), log2e);
}

QFUSE_INLINE Floats expNegative(Floats x) {
  return expNegative(Several<1>{{x}}).v[0];
}

/// x * sigmoid(gate).
template <int Count>
QFUSE_INLINE Several<Count> gated(Several<Count> x, Several<Count> gate) {
  // At the bounds, the exponential is infinite and 0.
  auto e = exp2Product(gate.from([&](int i) {
    return clamp(gate.v[i], splat(-88.9f), splat(-expUnderflow));
  }),
                       -log2e);
  return x.from([&](int i) { return x.v[i] / (1 + e.v[i]); });
}

template <int Count>
QFUSE_INLINE Several<Count> sigmoid(Several<Count> x) {
  return gated(x.from([](int) { return splat(1); }), x);
}

QFUSE_INLINE Floats tanh(Floats x) {
  // Near 0, the formula with exponentials would cancel.
  Floats square = x * x;
  Floats near =
      fma(x * square,
          polynomial(Several<1>{{square}}, {0.0172568001f, -0.0530528724f,
                                            0.133259863f, -0.333331496f})
              .v[0],
          x);
  Floats e = expNegative(abs(x) * -2);
  Floats far = (Floats)((Ints)((1 - e) / (1 + e)) | ((Ints)x ^ (Ints)abs(x)));
  return square < 0.25f ? near : far;
}

template <int Count>
QFUSE_INLINE Several<Count> gelu(Several<Count> x) {
  // The normal distribution's tail beyond t is 2^P(t). P reaches -127, which
  // gives 0, where t is cut off.
  auto t = x.from([&](int i) { return min(splat(14.0f), abs(x.v[i])); });
  auto tail = exp2Product(
      polynomial(t, {2.74464455e-05f, -0.000713318354f, 0.00788031518f,
                     -0.0530853644f, -0.459017664f, -1.15112484f, -1.0f}),
      1);
  return x.from(
      [&](int i) { return x.v[i] * (x.v[i] < 0 ? tail.v[i] : 1 - tail.v[i]); });
}

template <int Count>
QFUSE_INLINE Several<Count> geluTanh(Several<Count> x) {
  constexpr float linear = 2 * 0.7978845608f, cubic = linear * 0.044715f;
  return gated(x, x.from([&](int i) {
    return x.v[i] * fma(x.v[i] * x.v[i], splat(cubic), splat(linear));
  }));
}

/// Calls `body` with the activation as a function on Several vectors.
template <typename Body>
QFUSE_INLINE void withActivation(const Activation &activation, Body body) {
  Floats alpha = splat(activation.alpha), beta = splat(activation.beta);
  auto hardSigmoid = [=](Floats x) {
    return clamp(fma(alpha, x, beta), splat(0), splat(1));
  };
  auto oneByOne = [&](auto function) QFUSE_INLINE_LAMBDA {
    body([=](auto x) QFUSE_INLINE_LAMBDA {
      return x.from([&](int i)
                        QFUSE_INLINE_LAMBDA { return function(x.v[i]); });
    });
  };
  switch (activation.kind) {
  case ActivationKind::None:
    return oneByOne([](Floats x) { return x; });
  case ActivationKind::Relu:
    return oneByOne([](Floats x) { return max(splat(0), x); });
  case ActivationKind::Clamp:
    return oneByOne([=](Floats x) { return clamp(x, alpha, beta); });
  case ActivationKind::LeakyRelu:
    return oneByOne([=](Floats x) { return x < 0 ? alpha * x : x; });
  case ActivationKind::Gelu:
    return body([](auto x) QFUSE_INLINE_LAMBDA { return gelu(x); });
  case ActivationKind::GeluTanh:
    return body([](auto x) QFUSE_INLINE_LAMBDA { return geluTanh(x); });
  case ActivationKind::Sigmoid:
    return body([](auto x) QFUSE_INLINE_LAMBDA { return sigmoid(x); });
  case ActivationKind::Tanh:
    return oneByOne([](Floats x) QFUSE_INLINE_LAMBDA { return tanh(x); });
  case ActivationKind::Silu:
    return body([](auto x) QFUSE_INLINE_LAMBDA { return gated(x, x); });
  case ActivationKind::HardSigmoid:
    return oneByOne(hardSigmoid);
  case ActivationKind::HardSwish:
    return oneByOne([=](Floats x) { return x * hardSigmoid(x); });
  }
}

/// An activation split into a clamp, which is cheap enough to apply to results
/// in registers, and the rest, which is a pass over them once they are stored.
struct Bounds {
  explicit Bounds(const Activation &activation)
      : clamps(activation.kind == ActivationKind::Relu ||
               activation.kind == ActivationKind::Clamp),
        needsPass(!clamps && activation.kind != ActivationKind::None) {
    if (activation.kind == ActivationKind::Relu) {
      low = 0;
    } else if (clamps) {
      low = activation.alpha;
      high = activation.beta;
    }
  }

  bool clamps, needsPass;
  float low = -infinity, high = infinity;
};

/// Applies an activation to `rows` rows, `stride` apart in both `in` and `out`.
void activateRows(const float *in, float *out, int64_t rows, int64_t columns,
                  int64_t stride, const Activation &activation);

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_MATH_H
