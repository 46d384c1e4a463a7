//===- ExtremaTest.cpp - Tests of the kernels that give a range -----------===//

#include "Harness.h"
#include "qfuse-c/Int8Kernels.h"

using namespace test;

static void checkRange(const Runtime &runtime, const Tensor &values,
                       const Tensor &least, const Tensor &greatest) {
  double low = INFINITY, high = -INFINITY;
  bool hasNaN = false;
  forEachIndex(values.shape, [&](Index at) {
    low = std::fmin(low, values[at]);
    high = std::fmax(high, values[at]);
    hasNaN |= std::isnan(values[at]);
  });
  runtime.check(least, [&](Index) { return hasNaN ? NAN : low; }, 0);
  runtime.check(greatest, [&](Index) { return hasNaN ? NAN : high; }, 0);
}

/// Half of these get one special value, anywhere.
static void spoil(const Tensor &values) {
  Shape at;
  for (int64_t extent : values.shape) {
    if (!extent)
      return;
    at.push_back(pick({int64_t(0), extent - 1, randomInt(0, extent - 1)}));
  }
  if (oneIn(2))
    values.set(at, pick<double>({NAN, -NAN, INFINITY, -INFINITY, 1e6, -1e6}));
}

TEST(Extrema, OfAnyTensor) {
  for (int round = 0; round < 100; ++round) {
    Runtime runtime(randomInt(1, 3));
    Tensor values = Tensor::strided(
        pick<Shape>({{}, {0, 3}, {5}, {3, 37}, {2, 2, 64}, {210, 131}}));
    // The lanes past a row's end must not count as 0.
    values.fill(
        [&, shift = pick({-5, 0, 5})](Index at) { return values[at] + shift; });
    spoil(values);
    Tensor least({1, 1}), greatest(Shape{});
    runtime.run(qfuse_extrema, "extrema", values, least, greatest);
    checkRange(runtime, values, least, greatest);
  }
}

TEST(Extrema, OfALayerNorm) {
  for (int round = 0; round < 30; ++round) {
    Runtime runtime(2);
    Shape shape = pick<Shape>({{0, 4}, {5, 7}, {150, 131}});
    Tensor input(shape), bias({shape[1]}), none, least({1}), greatest({1});
    Tensor plain(shape), out = Tensor::strided(shape);
    spoil(input);
    runtime.run(qfuse_layer_norm, "layer_norm epsilon=0.01", input, none, bias,
                plain);
    runtime.run(qfuse_layer_norm_with_extrema,
                "layer_norm_with_extrema epsilon=0.01", input, none, bias, out,
                least, greatest);
    runtime.check(out, [&](Index at) { return plain[at]; });
    checkRange(runtime, out, least, greatest);
    for (const qfuse_kernel_record &record : runtime.records())
      EXPECT_STREQ(record.op, "layer_norm");
  }
}

TEST(Extrema, OfAQuantizedMatMul) {
  for (int round = 0; round < 30; ++round) {
    Runtime runtime(2);
    Shape shape = pick<Shape>({{0, 4}, {5, 7}, {150, 131}, {40, 300}});
    Tensor lhs({shape[0], 40}, QFUSE_U8), zero({1}, QFUSE_U8), none;
    Tensor rhs = Tensor({40, shape[1]}, QFUSE_I8).constant();
    Tensor rhsZero = Tensor::of({1}, {0}, QFUSE_I8).constant();
    // The square of the second underflows, which takes another path.
    Tensor scale = Tensor::of({1}, {pick({0.01, 0.01, 1e-21})});
    Tensor residual(shape), plain(shape), out = Tensor::strided(shape);
    Tensor least({1}), greatest({1});
    spoil(residual);
    auto run = [&](auto kernel, const char *spec, const auto &...results) {
      runtime.run(kernel, spec, lhs, zero, rhs, rhsZero, scale, scale, none,
                  residual, none, none, none, none, results...);
    };
    run(qfuse_quantized_matmul, "quantized_matmul", plain);
    run(qfuse_quantized_matmul_with_extrema, "quantized_matmul_with_extrema",
        out, least, greatest);
    runtime.check(out, [&](Index at) { return plain[at]; }, 0);
    checkRange(runtime, out, least, greatest);
  }
}

TEST(Extrema, NeedOneFloatEach) {
  Runtime runtime;
  Tensor values({4}), one({1}), bytes({1}, QFUSE_U8);
  auto attempt = [&](const auto &...operands) {
    return runtime.attempt(qfuse_extrema, "extrema", operands...);
  };
  EXPECT_EQ(attempt(values, values, one), QFUSE_INVALID_ARGUMENT);
  EXPECT_EQ(attempt(values, one, bytes), QFUSE_INVALID_ARGUMENT);
  EXPECT_EQ(attempt(bytes, one, one), QFUSE_INVALID_ARGUMENT);
}
