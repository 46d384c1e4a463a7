//===- MicrokernelTest.cpp - Every row of the table against a plain loop --===//

#include "Quantized.h"
#include "qfuse-c/Int8Kernels.h"

using namespace test;

namespace {
struct Row : testing::TestWithParam<std::string> {
  std::string key() const { return " microkernel=" + GetParam(); }
  /// Every height of strip, with whole, half and ragged panels.
  static std::vector<Shape> tiles() {
    std::vector<Shape> all = {{1, 290}, {2, 150}, {3, 130}, {29, 96}, {17, 70}};
    for (int64_t rows = 1; rows <= 13; ++rows)
      all.push_back({rows, pick({5, 8, 24, 32, 43, 64, 100})});
    // The same for AMX's squares, and the bands that they are finished in.
    for (int64_t rows : {16, 22, 28, 32, 37, 49, 70})
      all.push_back({rows, pick({9, 16, 24, 48, 64, 100})});
    return all;
  }
  /// In words: part of a tile, whole steps of two sizes, and some with a rest.
  static int64_t someDepth() { return pick({1, 5, 9, 16, 32, 36, 37, 50}); }
  /// Now and then its lines are whole tiles.
  static Geometry someGeometry() {
    Geometry geometry = Geometry::random();
    if (geometry.input.size() < 3 && oneIn(2))
      geometry.input.back() +=
          (pick({14, 16, 20, 26}) - geometry.result(1, 1).end()[-2]) *
          geometry.strides.back();
    return geometry;
  }
};
struct FloatMicrokernel : Row {};
struct IntegerMicrokernel : Row {};

auto nameOf = [](const auto &info) { return info.param; };
} // namespace

INSTANTIATE_TEST_SUITE_P(Rows, FloatMicrokernel,
                         testing::ValuesIn(microkernels({"f32", "bf16"})),
                         nameOf);
INSTANTIATE_TEST_SUITE_P(Rows, IntegerMicrokernel,
                         testing::ValuesIn(microkernels({"int8"})), nameOf);

TEST_P(FloatMicrokernel, Multiplies) {
  for (const Shape &tile : tiles()) {
    Runtime runtime;
    int64_t depth = 2 * someDepth();
    auto type = [] { return pick({QFUSE_F32, QFUSE_BF16}); };
    // Operands that bf16 holds have the same products in either arithmetic.
    Tensor lhs({tile[0], depth}, QFUSE_BF16), bias({tile[1]});
    Tensor rhs = Tensor::strided({depth, tile[1]}, QFUSE_BF16);
    Tensor residual = oneIn(2) ? Tensor() : Tensor(tile, type()),
           out(tile, type());
    const Activation &activation = randomActivation();
    runtime.run(qfuse_matmul, "matmul" + key() + activation.key, lhs, rhs, bias,
                residual, out);
    runtime.check(out, [&](Index at) {
      double sum = bias[at] + residual[at];
      for (int64_t k = 0; k < depth; ++k)
        sum += lhs[{at[0], k}] * rhs[{k, at[1]}];
      return activation.apply(sum);
    });
    EXPECT_TRUE(runtime.ran(GetParam()));
  }
}

TEST_P(FloatMicrokernel, Convolves) {
  for (int round = 0; round < 16; ++round) {
    Runtime runtime;
    Geometry geometry = someGeometry();
    int64_t inputs = pick({3, 4, 18, 32, 32}), outputs = pick({7, 33});
    Tensor input(Shape{1} + geometry.input + Shape{inputs}, QFUSE_BF16);
    Tensor weights(Shape{outputs, inputs} + geometry.window, QFUSE_BF16);
    Tensor out(geometry.result(1, outputs));
    runtime.run(qfuse_conv, "conv" + key() + geometry.keys(), input, weights,
                Tensor(), Tensor(), out);
    runtime.check(out, [&](Index at) {
      double sum = 0;
      geometry.forEachTap(at, [&](Shape &source, Index tap) {
        Shape weight = Shape{at.back(), 0} + tap;
        for (source.back() = 0; weight[1] < inputs; source.back() = ++weight[1])
          sum += input[source] * weights[weight];
      });
      return sum;
    });
    EXPECT_TRUE(runtime.ran(GetParam()));
  }
}

TEST_P(IntegerMicrokernel, Multiplies) {
  for (const Shape &tile : tiles()) {
    for (int round = 0; round < 3; ++round) {
      Runtime runtime;
      checkQuantizedMatMul(runtime, {key(), pick({5, 20, 128}), oneIn(2)}, {},
                           tile[0], 4 * someDepth() - pick({0, 0, 1, 3}),
                           tile[1]);
      EXPECT_TRUE(runtime.ran(GetParam()));
    }
  }
}

/// Each column has a scale, and each row a residual that is a few floats from a
/// tie or far out of range.
TEST_P(IntegerMicrokernel, RequantizesAsDivisionDoes) {
  for (double unit : {1.0, 1e-15, 1e15, 1e-30, -1.0}) {
    Runtime runtime;
    const Shape shape = {48, 96};
    Tensor lhs({48, 40}, QFUSE_I8), rhs({40, 96}, QFUSE_I8), none;
    lhs.fill([](Index) { return 0; });
    Tensor zero = Tensor::of({}, {0}, QFUSE_I8), one = Tensor::of({}, {1});
    Tensor scale({96}), outZero({96}, QFUSE_I8), residual(shape),
        out(shape, QFUSE_I8);
    scale.fill([&](Index) { return unit * randomInt(1, 1000000) / 77777; });
    residual.fill([&](Index at) {
      if (oneIn(10))
        return pick<double>({INFINITY, -INFINITY, NAN, 3e38, -3e38, 1e-44});
      return (randomInt(-255, 255) + 0.5) * scale[at] *
             (1 + randomInt(-3, 3) * 0x1p-24);
    });
    runtime.run(qfuse_quantized_matmul, "quantized_matmul" + key(), lhs, zero,
                rhs, zero, one, one, none, residual, none, none, scale, outZero,
                out);
    runtime.check(
        out,
        [&](Index at) {
          return quantize(residual[at], scale[at], outZero[at], QFUSE_I8);
        },
        0);
  }
}

/// The quotients of these sums are on either side of what an i32 holds.
TEST_P(IntegerMicrokernel, SaturatesHugeSums) {
  for (double scale : {1000.0, 2.1, 1.0, 0.3, 1e-5}) {
    Runtime runtime;
    Tensor lhs({16, 40}, QFUSE_I8), rhs({40, 64}, QFUSE_I8), none;
    lhs.fill([](Index) { return 0; });
    Tensor zero = Tensor::of({}, {0}, QFUSE_I8), one = Tensor::of({}, {1});
    Tensor bias({64}, QFUSE_I32), out({16, 64}, QFUSE_I8);
    bias.fill([](Index at) { return at[0] % 2 ? INT32_MAX : INT32_MIN; });
    runtime.run(qfuse_quantized_matmul, "quantized_matmul" + key(), lhs, zero,
                rhs, zero, one, one, bias, none, none, none,
                Tensor::of({}, {scale}), zero, out);
    runtime.check(out, [](Index at) { return at[1] % 2 ? 127 : -128; }, 0);
  }
}

TEST_P(IntegerMicrokernel, Convolves) {
  for (int round = 0; round < 20; ++round) {
    Runtime runtime;
    checkQuantizedConv(runtime, {key(), 128, !oneIn(3)}, someGeometry(),
                       pick({1, 1, 2}), pick({3, 16, 20, 32, 64}),
                       pick({7, 16, 32}));
    EXPECT_TRUE(runtime.ran(GetParam()));
  }
}

TEST_P(IntegerMicrokernel, ConvolvesDepthwise) {
  for (int round = 0; round < 25; ++round) {
    Runtime runtime;
    int64_t side = pick({1, 2, 3, 3, 5});
    Geometry geometry = Geometry::square({side, side + pick({0, 6, 13, 60})},
                                         side, randomInt(0, side / 2));
    geometry.strides = Shape(2, randomInt(1, 2));
    checkQuantizedConv(runtime, {key(), 128, !oneIn(4)}, geometry,
                       pick({5, 32, 51}), 1, 1);
    EXPECT_TRUE(runtime.ran("depthwise"));
  }
}

TEST(Failure, OfAMicrokernelThatDoesNotFit) {
  Runtime runtime;
  Tensor x({2, 2}), none;
  EXPECT_EQ(runtime.attempt(qfuse_matmul, "matmul microkernel=f64", x, x, none,
                            none, x),
            QFUSE_UNSUPPORTED);
  EXPECT_EQ(runtime.attempt(qfuse_matmul,
                            "matmul microkernel=int8_widened_portable", x, x,
                            none, none, x),
            QFUSE_INVALID_ARGUMENT);
}
