//===- LongSumTest.cpp - Tests of sums of millions of terms ---------------===//
//
// Equal terms round the same way at every step, which is the worst case.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

using namespace test;

namespace {
constexpr int64_t length = 3 << 20;

/// A dense tensor whose elements take two values in turn.
struct Long {
  Long(const Shape &shape, float even, float odd) : shape(shape) {
    int64_t count = 1;
    for (int64_t extent : shape)
      count *= extent;
    values.assign(count, even);
    for (int64_t i = 1; i < count; i += 2)
      values[i] = odd;
    record = {values.data(),         QFUSE_F32,          0,
              int64_t(shape.size()), this->shape.data(), nullptr};
  }
  Long(const Shape &shape, float value) : Long(shape, value, value) {}
  operator const qfuse_tensor *() const { return &record; }

  Shape shape;
  std::vector<float> values;
  qfuse_tensor record;
};
} // namespace

TEST(LongSums, InAProduct) {
  Runtime runtime(2);
  constexpr int64_t depth = length / 4;
  Tensor bias({2}), residual({2, 2}), out({2, 2});
  runtime.run(qfuse_matmul, "matmul activation=relu", Long({2, depth}, 0.1f),
              Long({depth, 2}, 0x1p-16f, -0x1p-16f), bias, residual, out);
  runtime.check(
      out,
      [&](Index at) {
        return at[1] ? std::max(0.0, bias[at] + residual[at] - 1.2)
                     : bias[at] + residual[at] + 1.2;
      },
      3e-5);
}

TEST(LongSums, InAWindow) {
  Runtime runtime;
  Tensor out({1, 1, 2});
  Long input({1, length / 2, 2}, 100.1f);
  runtime.run(qfuse_pool, "pool kind=average window=" + join({length / 2}),
              input, out);
  runtime.check(out, [](Index) { return 100.1; });
  runtime.run(qfuse_conv, "conv groups=2", input, Long({2, 1, length / 2}, 1),
              Tensor(), Tensor(), out);
  runtime.check(out, [](Index) { return 100.1 * length / 2; });
}

TEST(LongSums, InARow) {
  Runtime runtime;
  Long input({length}, 100.1f, 102.1f), out({length}, 0);
  runtime.run(qfuse_layer_norm, "layer_norm", input, Tensor(), Tensor(), out);
  EXPECT_NEAR(out.values[0], -1, 1e-4);
  runtime.run(qfuse_softmax, "softmax axis=0", input, nullptr, out);
  EXPECT_NEAR(out.values[1] * length / 2, 1 / (1 + std::exp(-2)), 2e-5);
}

TEST(LongSums, InAttention) {
  Runtime runtime;
  constexpr int64_t keys = length / 4;
  for (int64_t queries : {1, 4}) {
    Tensor out({queries, 1});
    runtime.run(qfuse_attention, "attention", Tensor({queries, 1}),
                Long({keys, 1}, 0, 0.3f), Long({keys, 1}, 100.1f), nullptr,
                out);
    runtime.check(out, [](Index) { return 100.1; }, 3e-5);
  }
}
