//===- MatMulTest.cpp - Tests of qfuse_matmul -----------------------------===//

#include "Harness.h"

using namespace test;

static void checkProduct(Runtime &runtime, const Tensor &lhs, const Tensor &rhs,
                         const Tensor &bias, const Tensor &residual,
                         const Tensor &out, double tolerance = 2e-5) {
  const Activation &activation = randomActivation();
  runtime.run(qfuse_matmul, "matmul" + activation.key, lhs, rhs, bias, residual,
              out);
  runtime.check(
      out,
      [&](Index at) {
        double sum = bias[at] + residual[at];
        Shape left = at, right = at;
        for (int64_t k = 0; k < lhs.shape.back(); ++k) {
          left.back() = right.end()[-2] = k;
          sum += lhs[left] * rhs[right];
        }
        return activation.apply(sum);
      },
      tolerance);
}

TEST(MatMul, OnAnyShapesAndStrides) {
  for (int round = 0; round < 200; ++round) {
    Runtime runtime;
    Shape batch = pick<Shape>({{}, {}, {3}, {2, 3}});
    int64_t m = randomInt(1, 14), k = randomInt(0, 21);
    int64_t n = randomInt(1, batch.empty() ? 140 : 36);
    auto type = [] { return oneIn(10) ? QFUSE_BF16 : QFUSE_F32; };
    Tensor lhs = Tensor::strided(
        withSomeOnes(batch) + Shape{oneIn(9) ? 1 : m, k}, type());
    Shape right =
        (oneIn(2) ? Shape() : withSomeOnes(batch)) + Shape{k, oneIn(9) ? 1 : n};
    Shape result = batch + Shape{m, n};
    checkProduct(
        runtime, lhs, Tensor::strided(right, type()).constant(oneIn(2)),
        oneIn(2) ? Tensor() : Tensor::strided({right.back()}),
        oneIn(2) ? Tensor() : Tensor::strided(withSomeOnes(result), type()),
        Tensor::strided(result, type()));
  }
}

TEST(MatMul, AcrossBlocks) {
  for (Shape size :
       {Shape{7, 4200, 19}, {410, 9, 40}, {1, 1100, 150}, {20, 60, 700}}) {
    Runtime runtime(2);
    int64_t m = size[0], k = size[1], n = size[2];
    checkProduct(runtime, Tensor({m, k}), Tensor({k, n}).constant(),
                 Tensor({n}), Tensor({m, n}), Tensor({m, n}), 2e-4);
  }
}

// Large enough for oneDNN to use AMX where there is any.
TEST(MatMul, InBF16) {
  for (int round = 0; round < 4; ++round) {
    Runtime runtime(2);
    qfuse_dtype result = round % 2 ? QFUSE_BF16 : QFUSE_F32;
    checkProduct(runtime, Tensor({70, 200}, QFUSE_BF16),
                 Tensor({200, 83}, QFUSE_BF16).constant(), Tensor({83}),
                 round < 2 ? Tensor() : Tensor({70, 83}, result),
                 Tensor({70, 83}, result), round % 2 ? 1.0 / 256 : 2e-5);
  }
}

TEST(MatMul, OverItsResidual) {
  Runtime runtime;
  constexpr int64_t depth = 4200;
  auto one = [](Index) { return 1; };
  Tensor lhs({7, depth}), rhs({depth, 70}), out({7, 70});
  out.fill([](Index at) { return at[0] * 100 + at[1]; });
  runtime.run(qfuse_matmul, "matmul", lhs.fill(one), rhs.fill(one), Tensor(),
              out, out);
  runtime.check(out, [](Index at) { return depth + at[0] * 100 + at[1]; }, 0);
}

TEST(MatMul, OfEmptyTensors) {
  Runtime runtime;
  for (Shape size : {Shape{0, 3, 4}, {3, 0, 4}, {3, 4, 0}})
    checkProduct(runtime, Tensor({2, size[0], size[1]}),
                 Tensor({size[1], size[2]}), Tensor({size[2]}), Tensor(),
                 Tensor({2, size[0], size[2]}));
}

TEST(MatMul, SaysHowItDidBF16) {
  Runtime runtime;
  checkProduct(runtime, Tensor({3, 6}, QFUSE_BF16), Tensor({6, 4}, QFUSE_BF16),
               Tensor(), Tensor(), Tensor({3, 4}, QFUSE_BF16));
  qfuse_kernel_record record = runtime.records().at(0);
  EXPECT_TRUE(record.arithmetic == std::string("bf16") ||
              record.reason ==
                  std::string("this processor has no bf16 instructions"));
}
