//===- MicrokernelTest.cpp - Every row of the table against a plain loop --===//

#include "Quantized.h"

using namespace test;

namespace {
struct Row : testing::TestWithParam<std::string> {
  std::string key() const { return " microkernel=" + GetParam(); }
  /// Every height of strip, with whole, half and ragged panels.
  static std::vector<Shape> tiles() {
    std::vector<Shape> all = {{1, 290}, {2, 150}, {3, 130}, {29, 96}, {17, 70}};
    for (int64_t rows = 1; rows <= 13; ++rows)
      all.push_back({rows, pick({5, 8, 24, 32, 43, 64, 100})});
    return all;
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
    int64_t depth = 2 * randomInt(1, 13);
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
  for (int round = 0; round < 10; ++round) {
    Runtime runtime;
    Geometry geometry = Geometry::random();
    int64_t inputs = pick({4, 18}), outputs = pick({7, 33});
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
                           tile[0], pick({1, 7, 32, 36, 67}), tile[1]);
      EXPECT_TRUE(runtime.ran(GetParam()));
    }
  }
}

TEST_P(IntegerMicrokernel, Convolves) {
  for (int round = 0; round < 20; ++round) {
    Runtime runtime;
    checkQuantizedConv(runtime, {key(), 128, !oneIn(3)}, Geometry::random(),
                       pick({1, 1, 2}), pick({3, 16, 20}), pick({7, 16}));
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
