//===- SplitTest.cpp - Tests of f32 products on AMX -----------------------===//

#include "Geometry.h"

using namespace test;

namespace {
struct Split : testing::Test {
  void SetUp() override {
    if (microkernels({"f32_amx"}).empty())
      GTEST_SKIP() << "this processor has no AMX";
  }
};
} // namespace

/// Floats that use all their 24 bits.
static Tensor fullFloats(const Shape &shape) {
  return Tensor(shape).fill(
      [](Index) { return randomInt(-(1 << 24), 1 << 24) * 0x1p-24; });
}

static double productAt(const Tensor &lhs, const Tensor &rhs, Index at) {
  double sum = 0;
  for (int64_t k = 0; k < rhs.shape[0]; ++k)
    sum += lhs[{at[0], k}] * rhs[{k, at[1]}];
  return sum;
}

/// With one term in each sum, a product of parts that was lost would show.
TEST_F(Split, LosesNoBitsOfAProduct) {
  Runtime runtime;
  constexpr int64_t side = 70;
  Tensor full = fullFloats({side, side}), diagonal = fullFloats({side, side});
  Tensor identity({side, side}), out({side, side}), none;
  identity.fill([](Index at) { return at[0] == at[1]; });
  diagonal.fill([&](Index at) { return diagonal[at] * identity[at]; });
  const std::string spec = "matmul microkernel=f32_amx";
  runtime.run(qfuse_matmul, spec, full, identity, none, none, out);
  runtime.check(out, [&](Index at) { return full[at]; }, 0);
  runtime.run(qfuse_matmul, spec, identity, full, none, none, out);
  runtime.check(out, [&](Index at) { return full[at]; }, 0);
  runtime.run(qfuse_matmul, spec, full, diagonal, none, none, out);
  forEachIndex(out.shape, [&](Index at) {
    double want = productAt(full, diagonal, at);
    ASSERT_LE(std::abs(out[at] - want), 0x1p-21 * std::abs(want));
  });
}

TEST_F(Split, SumsAsAccuratelyAsVectorsDo) {
  // Terms of one sign show a bias, and this depth takes several slices.
  Tensor lhs = fullFloats({20, 1700}), rhs = fullFloats({1700, 40}), none;
  for (const Tensor *operand : {&lhs, &rhs})
    operand->fill([&](Index at) { return std::abs((*operand)[at]); });
  auto errorOf = [&](const std::string &name) {
    Runtime runtime;
    Tensor out({20, 40});
    runtime.run(qfuse_matmul, "matmul microkernel=" + name, lhs, rhs, none,
                none, out);
    double squares = 0;
    forEachIndex(out.shape, [&](Index at) {
      squares += std::pow(out[at] - productAt(lhs, rhs, at), 2);
    });
    return std::sqrt(squares);
  };
  EXPECT_LT(errorOf("f32_amx"), errorOf("f32_avx512"));
}

/// Each result is judged beside the size of its own row and column.
TEST_F(Split, KeepsExtremeRowsAndColumns) {
  for (double extreme :
       {1e-38, 1e-33, 1e-20, 1e20, 1e36, 0.0, double(INFINITY), double(NAN)}) {
    for (bool inRows : {true, false}) {
      Runtime runtime;
      Tensor lhs = fullFloats({40, 36}), rhs = fullFloats({36, 130}), none;
      auto sizeAt = [&](int64_t index) {
        return index % 19 == 1 || index == 39 ? extreme : 1;
      };
      const Tensor &changed = inRows ? lhs : rhs;
      changed.fill([&](Index at) {
        bool isSpared = !std::isfinite(extreme) && at[inRows] != 35;
        return changed[at] * (isSpared ? 1 : sizeAt(at[!inRows]));
      });
      // What is computed twice would be added twice.
      Tensor out({40, 130});
      out.fill([&](Index at) { return sizeAt(at[!inRows]) == 1; });
      runtime.run(qfuse_matmul, "matmul microkernel=f32_amx", lhs, rhs, none,
                  out, out);
      runtime.check(
          out,
          [&](Index at) {
            double size = sizeAt(at[!inRows]);
            double want = productAt(lhs, rhs, at) + (size == 1);
            return std::abs(out[at] - want) < 1e-5 * size ? out[at] : want;
          },
          0);
    }
  }
}

TEST_F(Split, KeepsAnInfinityWithinItsWindows) {
  Runtime runtime(2);
  Geometry geometry = Geometry::square({9, 11}, 3, 1);
  Tensor input = fullFloats({1, 9, 11, 64}),
         weights = fullFloats({40, 32, 3, 3});
  input.set({0, 4, 7, 33}, INFINITY);
  Tensor out(geometry.result(1, 40)), none;
  runtime.run(qfuse_conv, "conv microkernel=f32_amx groups=2" + geometry.keys(),
              input, weights, none, none, out);
  runtime.check(out, [&](Index at) {
    double sum = 0;
    geometry.forEachTap(at, [&](Shape &source, Index tap) {
      for (int64_t c = 0; c < 32; ++c) {
        source.back() = at.back() / 20 * 32 + c;
        sum += input[source] * weights[Shape{at.back(), c} + tap];
      }
    });
    return sum;
  });
}

TEST_F(Split, IsChosenBySizeAndNotByThreads) {
  Tensor lhs = fullFloats({208, 640}), rhs = fullFloats({640, 400}).constant();
  lhs.set({77, 5}, 1e30);
  rhs.set({9, 300}, 1e-30);
  Tensor first({208, 400}), none;
  for (int threads : {1, 2, 5}) {
    Runtime runtime(qfuse_model_options{sizeof(qfuse_model_options), threads});
    Tensor out({208, 400}), few({4, 400});
    runtime.run(qfuse_matmul, "matmul", Tensor({4, 640}), rhs, none, none, few);
    EXPECT_FALSE(runtime.ran("amx"));
    runtime.run(qfuse_matmul, "matmul", lhs, rhs, none, none,
                threads == 1 ? first : out);
    EXPECT_TRUE(runtime.ran("f32_amx"));
    EXPECT_EQ(runtime.counter(QFUSE_COUNTER_WEIGHTS_PACKED), 1);
    if (threads > 1)
      runtime.check(out, [&](Index at) { return first[at]; }, 0);
    else
      runtime.check(first, [&](Index at) {
        return at[0] % 20 ? first[at] : productAt(lhs, rhs, at);
      });
  }
}
