//===- QuantizedTest.cpp - Tests of the 8-bit kernels, as they are chosen -===//

#include "Quantized.h"
#include "qfuse-c/Int8Kernels.h"

#include <algorithm>

using namespace test;

/// Half of these have weights that oneDNN takes even without VNNI.
static ProductCase usualCase() { return {"", pick({64, 128}), /*usual=*/true}; }

TEST(Quantized, MatMulOnAnyShapesAndStrides) {
  for (int round = 0; round < 100; ++round) {
    Runtime runtime;
    checkQuantizedMatMul(runtime, {"", pick({5, 64, 128})},
                         pick<Shape>({{}, {}, {2}, {2, 2}}), randomInt(1, 9),
                         randomInt(0, 21), randomInt(1, 40));
  }
}

TEST(Quantized, MatMulOfUsualLayers) {
  bool ranOneDNN = false;
  for (int round = 0; round < 40; ++round) {
    Runtime runtime(2);
    checkQuantizedMatMul(runtime, usualCase(), {},
                         pick({1, 1, 7, 128, 128, 150}), pick({16, 30}),
                         pick({16, 35}));
    ranOneDNN |= runtime.ran("onednn:");
  }
  EXPECT_TRUE(ranOneDNN || !usingOneDNN());
  Runtime runtime(2);
  checkQuantizedMatMul(runtime, usualCase(), {}, 660, 8, 5);
  checkQuantizedMatMul(runtime, usualCase(), {}, 33, 200, 70);
}

TEST(Quantized, ConvOnAnyGeometry) {
  for (int round = 0; round < 80; ++round) {
    Runtime runtime;
    Shape sizes = pick<Shape>({{1, 3, 21},
                               {1, 16, 5},
                               {3, 2, 5},
                               {2, 16, 3},
                               {randomInt(2, 70), 1, 1},
                               {1, 0, 3}});
    checkQuantizedConv(runtime, {"", pick({5, 64, 128})}, Geometry::random(),
                       sizes[0], sizes[1], sizes[2]);
  }
}

TEST(Quantized, ConvOfUsualLayers) {
  bool ranOneDNN = false;
  for (int round = 0; round < 50; ++round) {
    Runtime runtime(2);
    int64_t side = pick({1, 3});
    Geometry geometry = Geometry::square({5, 7}, side, side / 2);
    geometry.strides = Shape(2, randomInt(1, 2));
    checkQuantizedConv(runtime, usualCase(), geometry, 1, pick({3, 16}),
                       pick({16, 19}));
    ranOneDNN |= runtime.ran("onednn:");
  }
  EXPECT_TRUE(ranOneDNN || !usingOneDNN());
}

TEST(Quantized, ConvThatSuitsWinograd) {
  for (int64_t channels : {32, 33}) {
    Runtime runtime(2);
    checkQuantizedConv(runtime, usualCase(), Geometry::square({12, 13}, 3, 1),
                       1, channels, channels + 2);
  }
}

TEST(Quantized, NewLengthsNeedFewPrimitives) {
  Runtime runtime;
  Tensor weights({32, 16}, QFUSE_I8), zero = Tensor::of({}, {0}, QFUSE_I8);
  weights.fill([&](Index at) { return int(weights[at]) / 2; });
  for (int64_t rows = 1; rows <= 200; ++rows)
    runtime.run(qfuse_quantized_matmul, "quantized_matmul",
                Tensor({rows, 32}, QFUSE_I8), zero, weights.constant(),
                zero.constant(), Tensor(), Tensor(), Tensor(), Tensor(),
                Tensor(), Tensor(), Tensor(), Tensor(),
                Tensor({rows, 16}, QFUSE_I32));
  EXPECT_LE(runtime.counter(QFUSE_COUNTER_PRIMITIVES_CREATED), 13);
}

TEST(Quantized, NewImageSizesNeedFewPrimitives) {
  Runtime runtime;
  Tensor weights({16, 16, 3, 3}, QFUSE_I8),
      zero = Tensor::of({}, {0}, QFUSE_I8);
  weights.fill([](Index) { return 2; });
  for (int64_t side = 3; side <= 12; ++side) {
    Tensor out({1, side - 2, 1, 16}, QFUSE_I32);
    runtime.run(
        qfuse_quantized_conv, "quantized_conv",
        Tensor({1, side, 3, 16}, QFUSE_I8).fill([&](Index) { return side; }),
        zero, weights.constant(), zero.constant(), Tensor(), Tensor(), Tensor(),
        Tensor(), Tensor(), Tensor(), Tensor(), Tensor(), out);
    runtime.check(out, [&](Index) { return 2 * 9 * 16 * side; }, 0);
  }
  // The probe may make two.
  EXPECT_LE(runtime.counter(QFUSE_COUNTER_PRIMITIVES_CREATED), 5);
  EXPECT_TRUE(runtime.ran("qfuse:exact"));
}

TEST(Quantized, Binary) {
  for (int round = 0; round < 30; ++round) {
    Runtime runtime;
    Shape shape = {2, randomInt(1, 150)};
    bool multiplies = oneIn(2), rectifies = oneIn(2);
    Tensor a = Tensor::strided(shape, anyByte()),
           out = Tensor::strided(shape, anyByte());
    Tensor b = Tensor::strided(withSomeOnes(shape), anyByte());
    Tensor aZero({}, a.dtype), bZero({}, b.dtype), outZero({}, out.dtype);
    Tensor scale = Tensor::of({}, {0.03}), outScale = Tensor::of({}, {0.06});
    runtime.run(qfuse_quantized_binary,
                std::string("quantized_binary kind=") +
                    (multiplies ? "mul" : "add") +
                    (rectifies ? " activation=relu" : ""),
                a, scale, aZero, b, scale, bZero, outScale, outZero, out);
    runtime.check(
        out,
        [&](Index at) {
          float x = float(a[at] - aZero[at]) * 0.03f,
                y = float(b[at] - bZero[at]) * 0.03f;
          float real = multiplies ? x * y : x + y;
          return quantize(rectifies ? std::max(real, 0.0f) : real, 0.06f,
                          outZero[at], out.dtype);
        },
        0);
  }
}

TEST(Quantized, SumsOfAllPairsRoundAsTheFormulaDoes) {
  for (int round = 0; round < 24; ++round) {
    Runtime runtime;
    Shape shape = {256, 256};
    Tensor a(shape, anyByte()), b(shape, anyByte()), out(shape, anyByte());
    a.fill([&](Index at) { return at[0] - 128 * (a.dtype == QFUSE_I8); });
    b.fill([&](Index at) { return at[1] - 128 * (b.dtype == QFUSE_I8); });
    // Round numbers give ties and near ties.
    auto anyScale = [&] {
      return round % 2 ? 0.01f * pick({1, 2, 5, 6, 10})
                       : 1e-5f * randomInt(1000, 10000);
    };
    float left = anyScale(), right = anyScale(), step = anyScale();
    Tensor aZero({}, a.dtype), bZero({}, b.dtype), outZero({}, out.dtype);
    bool clamps = oneIn(2);
    runtime.run(qfuse_quantized_binary,
                std::string("quantized_binary kind=add") +
                    (clamps ? " activation=clamp,-0.25,1.5" : ""),
                a, Tensor::of({}, {left}), aZero, b, Tensor::of({}, {right}),
                bZero, Tensor::of({}, {step}), outZero, out);
    runtime.check(
        out,
        [&](Index at) {
          float x = float(a[at] - aZero[at]) * left,
                y = float(b[at] - bZero[at]) * right;
          return quantize(clamps ? std::clamp(x + y, -0.25f, 1.5f) : x + y,
                          step, outZero[at], out.dtype);
        },
        0);
  }
}

TEST(Quantized, Lookup) {
  for (int round = 0; round < 20; ++round) {
    Runtime runtime(2);
    int64_t rows = pick({0, 1, 40}), columns = pick({1, 31, 32, 333});
    Tensor x = Tensor::strided({rows, columns}, anyByte());
    Tensor table = Tensor::strided({256}, anyByte());
    Tensor out = Tensor::strided({rows, columns}, table.dtype);
    runtime.run(qfuse_quantized_lookup, "quantized_lookup", x, table, out);
    runtime.check(
        out, [&](Index at) { return table[Shape{int64_t(x[at]) & 255}]; }, 0);
  }
}

TEST(Quantized, Attention) {
  for (int round = 0; round < 20; ++round) {
    Runtime runtime(2);
    int64_t queries = pick({1, 7, 55}), keys = pick({1, 18, 71});
    int64_t depth = pick({3, 16, 70}), size = pick({1, 32, 67});
    Tensor q = Tensor::strided({2, queries, depth}, anyByte());
    Tensor k = Tensor::strided({2, keys, depth}, anyByte());
    Tensor v = Tensor::strided({2, keys, size}, anyByte());
    Tensor qZero({}, q.dtype), kZero({}, k.dtype), vZero({}, v.dtype);
    Tensor scale = Tensor::of({}, {0x1p-8}),
           zero = Tensor::of({}, {-125}, QFUSE_I8);
    Tensor out = Tensor::strided({2, queries, size});
    runtime.run(qfuse_quantized_attention, "quantized_attention", q, scale,
                qZero, k, scale, kZero, v, scale, vZero, nullptr, nullptr,
                scale, zero, nullptr, nullptr, out);

    forEachIndex({2, queries}, [&](Index at) {
      std::vector<double> weights(keys);
      double total = 0;
      for (int64_t key = 0; key < keys; ++key) {
        double score = 0;
        Shape left = at + Shape{0}, right = {at[0], key, 0};
        for (; left[2] < depth; right[2] = ++left[2])
          score += (q[left] - qZero[at]) * (k[right] - kZero[at]);
        total += weights[key] = std::exp(score * 0x1p-16);
      }
      for (int64_t column = 0; column < size; ++column) {
        double sum = 0, doubt = 1e-6;
        for (int64_t key = 0; key < keys; ++key) {
          double steps = weights[key] / total * 256;
          double value = (v[{at[0], key, column}] - vZero[at]) * 0x1p-16;
          sum += std::min(std::nearbyint(steps), 252.0) * value;
          // A probability so near a tie may round either way.
          if (std::abs(steps - std::floor(steps) - 0.5) < 1e-3)
            doubt += std::abs(value);
        }
        ASSERT_NEAR(out[at + Shape{column}], sum, doubt);
      }
    });
  }
}
