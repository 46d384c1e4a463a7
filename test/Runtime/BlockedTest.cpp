//===- BlockedTest.cpp - Tests of the kernels for blocked weights ---------===//

#include "Harness.h"
#include "qfuse-c/BlockedKernels.h"

using namespace test;

namespace {

struct Format {
  std::string keys() const {
    return " bits=" + std::to_string(bits) + " block=" + std::to_string(block) +
           " depth=" + std::to_string(depth);
  }
  int64_t bits, block, depth;
};

enum class Zeros { None, Integers, Floats };

/// Random weights in any layout, and the floats that they stand for.
struct Matrix {
  Matrix(const Format &format, int64_t rows, Zeros zeros) : format(format) {
    auto make = [](const Shape &shape, qfuse_dtype type) {
      return (oneIn(4) ? Tensor::strided(shape, type) : Tensor(shape, type))
          .constant(!oneIn(4));
    };
    qfuse_dtype type = oneIn(3) ? QFUSE_I8 : QFUSE_U8;
    int64_t spare = oneIn(2) ? 0 : randomInt(1, 9);
    data = make({rows, (format.depth * format.bits + 7) / 8 + spare}, type);
    Shape blocks = {rows, (format.depth + format.block - 1) / format.block};
    scales = make(blocks, oneIn(5) ? QFUSE_BF16 : QFUSE_F32);
    double unit = (oneIn(2) ? 1 : 1.1) / 128 / (1 << format.bits);
    scales.fill([&](Index) { return randomInt(-127, 127) * unit; });
    if (zeros == Zeros::None)
      return;
    zeroPoints = make(blocks, zeros == Zeros::Floats ? QFUSE_F32 : type);
    zeroPoints.fill([&](Index) {
      return randomInt(0, 2 * half() - 1) - (type == QFUSE_I8 ? half() : 0) +
             (zeros == Zeros::Floats ? 0.3 : 0);
    });
  }

  int64_t half() const { return 1 << (format.bits - 1); }

  std::vector<double> row(int64_t index) const {
    std::vector<double> values;
    bool isSigned = data.dtype == QFUSE_I8;
    for (int64_t k = 0; k < format.depth; ++k) {
      int64_t bit = k * format.bits;
      int64_t integer =
          int64_t(data[{index, bit / 8}]) >> bit % 8 & (2 * half() - 1);
      if (isSigned && integer >= half())
        integer -= 2 * half();
      Shape block = {index, k / format.block};
      double zero = zeroPoints.dtype ? zeroPoints[block]
                    : isSigned       ? 0
                                     : half();
      values.push_back((integer - zero) * scales[block]);
    }
    return values;
  }

  Format format;
  Tensor data, scales, zeroPoints;
};

Format randomFormat() {
  return {pick<int64_t>({2, 4, 4, 4, 8, 8}),
          pick<int64_t>({16, 32, 32, 48, 64, 128, 1001}),
          oneIn(2) ? 32 * randomInt(1, 5) : randomInt(1, 150)};
}

Zeros randomZeros() {
  return pick({Zeros::None, Zeros::None, Zeros::Integers, Zeros::Floats});
}

/// Activations that rounding to 8 bits leaves as they are, with another scale
/// for each row and each 32 of the depth.
Tensor roundable(const Tensor &lhs) {
  return lhs.fill([](Index at) {
    int64_t k = at.back(), steps = k % 16 ? randomInt(-127, 127) : 127;
    return steps / 128.0 / (1 << (at.end()[-2] + k / 32) % 3);
  });
}

struct Layer {
  qfuse_status attempt(Runtime &runtime, const std::string &keys,
                       const Tensor &out) const {
    std::vector<qfuse_tensor> data, scales, zeroPoints;
    for (const Matrix &matrix : matrices) {
      data.push_back(*matrix.data);
      scales.push_back(*matrix.scales);
      if (matrix.zeroPoints.dtype)
        zeroPoints.push_back(*matrix.zeroPoints);
    }
    return runtime.attempt(qfuse_blocked_matmul,
                           "blocked_matmul" + matrices[0].format.keys() + keys +
                               " matrices=" + std::to_string(matrices.size()) +
                               (gated ? " gated=1" : ""),
                           lhs, data.data(), scales.data(),
                           zeroPoints.empty() ? nullptr : zeroPoints.data(),
                           bias, residual, out);
  }

  void check(Runtime &runtime, const std::string &keys, const Tensor &out,
             const Activation &activation = {"", [](double x) { return x; }},
             double tolerance = 3e-5) const {
    ASSERT_EQ(attempt(runtime, keys + activation.key, out), QFUSE_OK)
        << runtime.message();
    std::vector<std::vector<double>> weights;
    for (const Matrix &matrix : matrices)
      for (int64_t row = 0; row < matrix.data.shape[0]; ++row)
        weights.push_back(matrix.row(row));
    std::vector<double> left(lhs.shape.back());
    auto product = [&](int64_t column) {
      double sum = bias[Shape{column}];
      for (size_t k = 0; k < left.size(); ++k)
        sum += left[k] * weights[column][k];
      return sum;
    };
    auto expected = [&](Index at) {
      Shape from = at;
      for (size_t k = 0; !at.back() && k < left.size(); ++k) {
        from.back() = k;
        left[k] = lhs[from];
      }
      double value = activation.apply(product(at.back()) + residual[at]);
      return gated ? value * product(at.back() + out.shape.back()) : value;
    };
    runtime.check(out, expected, tolerance);
  }

  Tensor lhs;
  std::vector<Matrix> matrices;
  Tensor bias = {}, residual = {};
  bool gated = false;
};

std::vector<std::string> blockedMicrokernels() {
  std::vector<std::string> names;
  for (int i = 0; const char *name = qfuse_blocked_microkernel_name(i); ++i)
    names.emplace_back(name);
  return names;
}

struct BlockedMicrokernel : testing::TestWithParam<std::string> {
  std::string key() const { return " microkernel=" + GetParam(); }
  bool rounds() const { return GetParam().find("int8") != std::string::npos; }
};

} // namespace

TEST_P(BlockedMicrokernel, Multiplies) {
  for (int round = 0; round < 52; ++round) {
    Runtime runtime;
    Format format = randomFormat();
    int64_t rows = (round % 2 ? 23 : 1) + round % 13,
            columns = randomInt(1, 80);
    Layer layer = {roundable(Tensor({rows, format.depth})),
                   {Matrix(format, columns, randomZeros())}};
    layer.check(runtime, key(), Tensor({rows, columns}));
    EXPECT_TRUE(runtime.ran(GetParam()));
  }
}

TEST_P(BlockedMicrokernel, GivesARowTheSameBitsAloneAsAmongMany) {
  for (int64_t bits : {4, 8}) {
    Runtime runtime;
    Layer many = {Tensor({24, 1100}),
                  {Matrix({bits, 128, 1100}, 20, randomZeros())}};
    Layer one = many;
    one.lhs = Tensor({1, 1100}).fill([&](Index at) { return many.lhs[at]; });
    Tensor together({24, 20}), alone({1, 20});
    ASSERT_EQ(many.attempt(runtime, key(), together), QFUSE_OK);
    ASSERT_EQ(one.attempt(runtime, key(), alone), QFUSE_OK);
    runtime.check(alone, [&](Index at) { return together[at]; }, 0);
  }
}

TEST_P(BlockedMicrokernel, NeverSaturates) {
  for (int64_t bits : {4, 8}) {
    Runtime runtime;
    Matrix matrix({bits, 128, 256}, 5, Zeros::Floats);
    matrix.data =
        Tensor({5, 32 * bits}, QFUSE_U8).fill([](Index) { return 255; });
    matrix.zeroPoints.fill([](Index) { return 0; });
    Tensor lhs({25, 256});
    lhs.fill([](Index at) { return at[0] % 2 ? -1 : 1; });
    Layer{lhs, {matrix}}.check(runtime, key(), Tensor({25, 5}));
  }
}

TEST_P(BlockedMicrokernel, RoundsToTheNearestStepAtAnyMagnitude) {
  for (double magnitude : {0.0, 1e-36, 1e-20, 1.0, 1e30}) {
    Runtime runtime;
    // The identity, so that the result shows each activation by itself.
    Matrix identity({8, 32, 64}, 64, Zeros::None);
    identity.data = Tensor({64, 64}, QFUSE_U8).fill([](Index at) {
      return 128 + (at[0] == at[1]);
    });
    identity.scales.fill([](Index) { return 1; });
    auto largest = [&](Index at) { return magnitude * (at[1] < 32 ? 1 : 9); };
    Tensor lhs({7, 64}), out({7, 64});
    lhs.fill(
        [&](Index at) { return largest(at) * randomInt(-999, 999) / 999; });
    ASSERT_EQ((Layer{lhs, {identity}}.attempt(runtime, key(), out)), QFUSE_OK);
    forEachIndex(out.shape, [&](Index at) {
      double halfStep = largest(at) / 254;
      ASSERT_NEAR(out[at], lhs[at], rounds() ? 1.2 * halfStep : 0) << join(at);
    });
  }
}

TEST_P(BlockedMicrokernel, ShowsWhatIsNotFinite) {
  for (double special : {NAN, INFINITY, -INFINITY})
    for (int64_t row : {2, 25}) {
      Runtime runtime;
      Format format = {pick<int64_t>({4, 8}), 32, 70};
      Layer layer = {Tensor({26, 70}), {Matrix(format, 20, randomZeros())}};
      layer.lhs.set({row, randomInt(0, 69)}, special);
      Tensor out({26, 20});
      ASSERT_EQ(layer.attempt(runtime, key(), out), QFUSE_OK);
      forEachIndex(out.shape, [&](Index at) {
        ASSERT_EQ(std::isfinite(out[at]), at[0] != row) << join(at);
      });
    }
}

INSTANTIATE_TEST_SUITE_P(Rows, BlockedMicrokernel,
                         testing::ValuesIn(blockedMicrokernels()),
                         [](const auto &info) { return info.param; });

TEST(Blocked, WithAnyEpilogueAndStrides) {
  for (int round = 0; round < 100; ++round) {
    Runtime runtime;
    Format format = randomFormat();
    Zeros zeros = randomZeros();
    Shape rows = pick<Shape>({{}, {2}}) + Shape{randomInt(1, 8)};
    Layer layer;
    layer.gated = oneIn(3);
    int64_t width = randomInt(1, 90), columns = 0;
    for (int64_t count = layer.gated ? 2 : randomInt(1, 3); count; --count) {
      columns += width = layer.gated ? width : randomInt(1, 70);
      layer.matrices.emplace_back(format, width, zeros);
    }
    Shape result = rows + Shape{layer.gated ? width : columns};
    layer.lhs = roundable(Tensor::strided(
        (layer.gated ? rows : withSomeOnes(rows)) + Shape{format.depth},
        oneIn(9) ? QFUSE_BF16 : QFUSE_F32));
    if (oneIn(2))
      layer.bias = Tensor::strided({columns});
    if (!layer.gated && oneIn(2))
      layer.residual = Tensor::strided(withSomeOnes(result));
    layer.check(runtime, oneIn(2) ? " int8=1" : "",
                Tensor::strided(result, oneIn(9) ? QFUSE_BF16 : QFUSE_F32),
                randomActivation(), 1e-4);
  }
}

TEST(Blocked, AcrossChunksAndThreads) {
  for (Shape size : {Shape{407, 40, 70}, {1, 300, 700}, {25, 4200, 19}})
    for (const char *keys : {"", " int8=1"}) {
      Runtime runtime(2);
      Layer layer = {roundable(Tensor({size[0], size[1]})),
                     {Matrix({4, 32, size[1]}, size[2], Zeros::None)}};
      layer.residual = Tensor({size[0], size[2]});
      layer.check(runtime, keys, Tensor({size[0], size[2]}));
    }
}

TEST(Blocked, RoundsOnlyWhereAllowed) {
  Layer layer = {Tensor({3, 64}), {Matrix({4, 32, 64}, 9, Zeros::None)}};
  Runtime exact;
  layer.check(exact, "", Tensor({3, 9}));
  EXPECT_TRUE(exact.ran("blocked_f32"));
  qfuse_model_options options = {sizeof(options), 1, 0, 0, 0, nullptr, 0};
  options.precision = QFUSE_PRECISION_INT8;
  Runtime asked(options);
  ASSERT_EQ(layer.attempt(asked, "", Tensor({3, 9})), QFUSE_OK);
  EXPECT_TRUE(asked.ran("blocked_int8"));
}

TEST(Blocked, Gathers) {
  for (int round = 0; round < 100; ++round) {
    Runtime runtime;
    Format format = randomFormat();
    int64_t rows = randomInt(1, 70);
    Matrix table(format, rows, randomZeros());
    Tensor indices = Tensor::strided(pick<Shape>({{}, {0}, {3}, {2, 2}}),
                                     pick<qfuse_dtype>({QFUSE_I32, QFUSE_I64}));
    indices.fill([&](Index) { return randomInt(-rows, rows - 1); });
    Tensor out = Tensor::strided(indices.shape + Shape{format.depth});
    runtime.run(qfuse_blocked_gather,
                "blocked_gather" + format.keys() + (oneIn(2) ? " tied=1" : ""),
                indices, table.data, table.scales, table.zeroPoints, out);
    std::vector<double> row;
    runtime.check(out, [&](Index at) {
      int64_t index = indices[Shape(at.begin(), at.end() - 1)];
      if (!at.back())
        row = table.row((index + rows) % rows);
      return row[at.back()];
    });
  }
}

TEST(Blocked, HoldsATiedTableOnceAndNoLargerThanGiven) {
  Runtime runtime;
  Matrix table({4, 32, 256}, 64, Zeros::None);
  table.data = Tensor({64, 128}, QFUSE_U8).constant();
  table.scales = Tensor({64, 8}).constant();
  Layer{roundable(Tensor({1, 256})), {table}}.check(
      runtime, " int8=1", Tensor({1, 64}), randomActivation(), 1e-3);
  runtime.run(qfuse_blocked_gather,
              "blocked_gather tied=1" + table.format.keys(),
              Tensor::of({1}, {5}, QFUSE_I64), table.data, table.scales,
              Tensor(), Tensor({1, 256}));
  EXPECT_NEAR(runtime.counter(QFUSE_COUNTER_PACKED_BYTES), 64 * (128 + 8 * 4),
              64);
}

TEST(Blocked, RefusesWhatDoesNotFit) {
  Runtime runtime;
  Tensor data({4, 32}, QFUSE_U8), scales({4, 2}), out({1, 64});
  auto gather = [&](const char *keys, double index) {
    EXPECT_EQ(runtime.attempt(qfuse_blocked_gather,
                              std::string("blocked_gather ") + keys,
                              Tensor::of({1}, {index}, QFUSE_I64), data, scales,
                              Tensor(), out),
              QFUSE_INVALID_ARGUMENT);
    return runtime.message();
  };
  auto says = [](const std::string &message, const char *part) {
    EXPECT_NE(message.find(part), message.npos) << message;
  };
  says(gather("bits=4 block=32 depth=64", 4), "index 4 is out of range");
  says(gather("bits=4 block=32 depth=64", -5), "index -5 is out of range");
  says(gather("bits=3 block=32 depth=64", 0), "no format of 3 bits");
  says(gather("bits=8 block=32 depth=64", 0), "cannot hold 64 integers");
  says(gather("bits=4 block=24 depth=64", 0), "no multiple of 16");
  says(gather("bits=4 block=16 depth=64", 0), "scales");
  Layer layer = {Tensor({1, 63}), {Matrix({4, 32, 64}, 4, Zeros::None)}};
  EXPECT_EQ(layer.attempt(runtime, "", Tensor({1, 4})), QFUSE_INVALID_ARGUMENT);
  says(runtime.message(), "weights of depth 64");
}
