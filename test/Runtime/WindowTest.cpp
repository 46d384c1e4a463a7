//===- WindowTest.cpp - Tests of qfuse_conv and qfuse_pool ----------------===//

#include "Geometry.h"

using namespace test;

static void checkConv(Runtime &runtime, const Geometry &geometry,
                      int64_t groups, const Tensor &input,
                      const Tensor &weights, const Activation &activation,
                      double tolerance = 2e-5) {
  int64_t outputs = weights.shape[0], depth = weights.shape[1];
  Shape shape = geometry.result(input.shape[0], outputs);
  Tensor bias = oneIn(2) ? Tensor() : Tensor::strided({outputs});
  if (shape[0] == 1 && oneIn(6))
    shape[0] = 2;
  Tensor residual =
      oneIn(2) ? Tensor()
               : Tensor::strided(oneIn(2) ? shape : withSomeOnes(shape));
  Tensor out = Tensor::strided(shape);
  runtime.run(qfuse_conv,
              "conv groups=" + std::to_string(groups) + geometry.keys() +
                  activation.key,
              input, weights, bias, residual, out);
  runtime.check(
      out,
      [&](Index at) {
        double sum = bias[at] + residual[at];
        Shape weight = Shape{at.back(), 0} + geometry.window;
        geometry.forEachTap(at, [&](Shape &source, Index tap) {
          std::copy(tap.begin(), tap.end(), weight.begin() + 2);
          for (weight[1] = 0; weight[1] < depth; ++weight[1]) {
            source.back() = at.back() / (outputs / groups) * depth + weight[1];
            sum += input[source] * weights[weight];
          }
        });
        return activation.apply(sum);
      },
      tolerance);
}

TEST(Conv, OnAnyGeometry) {
  for (int round = 0; round < 120; ++round) {
    Runtime runtime;
    Geometry geometry = Geometry::random();
    Shape sizes = pick<Shape>({{1, 3, 21},
                               {1, 17, 5},
                               {1, 1, 1},
                               {3, 2, 5},
                               {4, 1, 2},
                               {randomInt(2, 150), 1, 1},
                               {1, 0, 3}});
    int64_t groups = sizes[0];
    Tensor input = Tensor::strided(Shape{randomInt(1, 2)} + geometry.input +
                                       Shape{groups * sizes[1]},
                                   oneIn(10) ? QFUSE_BF16 : QFUSE_F32);
    Tensor weights =
        Tensor::strided(Shape{groups * sizes[2], sizes[1]} + geometry.window);
    checkConv(runtime, geometry, groups, input, weights.constant(oneIn(2)),
              randomActivation());
  }
}

TEST(Conv, AcrossBlocks) {
  Runtime runtime(2);
  Tensor deep({3, 2100, 2, 2}), wide({5, 300, 3, 3}), pointwise({40, 18, 1, 1});
  checkConv(runtime, Geometry::square({3, 3}, 2, 1), 1, Tensor({1, 3, 3, 2100}),
            deep.constant(), randomActivation(), 2e-4);
  checkConv(runtime, Geometry::square({3, 3}, 3, 1), 1, Tensor({1, 3, 3, 300}),
            wide.constant(), randomActivation(), 2e-4);
  checkConv(runtime, Geometry::square({15, 17}, 1, 0), 1,
            Tensor({2, 15, 17, 18}), pointwise.constant(), randomActivation());
}

TEST(Conv, DepthwiseOnNeighbours) {
  for (int round = 0; round < 80; ++round) {
    Runtime runtime;
    int64_t side = pick({3, 3, 5, 7});
    Geometry geometry =
        Geometry::square({side + randomInt(0, 1), side + randomInt(0, 27)},
                         side, randomInt(0, side - 1));
    geometry.high[1] = randomInt(0, side - 1);
    geometry.strides = Shape(2, randomInt(1, 2));
    int64_t channels = pick({16, 16, 24, 19});
    checkConv(runtime, geometry, channels,
              Tensor::strided(Shape{1} + geometry.input + Shape{channels}),
              Tensor({channels, 1, side, side}), randomActivation());
  }
}

TEST(Conv, ByWinograd) {
  Runtime runtime(2);
  Tensor narrow({16, 16, 3, 3}), wide({48, 16, 3, 3});
  for (Shape size :
       {Shape{2, 7, 8, 1}, {1, 15, 14, 1}, {1, 25, 23, 0}, {1, 3, 9, 2}})
    checkConv(runtime, Geometry::square({size[1], size[2]}, 3, size[3]), 1,
              Tensor::strided({size[0], size[1], size[2], 16}),
              (size[1] < 10 ? wide : narrow).constant(), randomActivation(),
              5e-5);
  EXPECT_TRUE(usingOneDNN() ||
              (runtime.ran("winograd2x2") && runtime.ran("winograd4x4")));
}

TEST(Conv, KeepsNaNWithinItsWindow) {
  Runtime runtime;
  Tensor input({1, 14, 14, 16}), weights({16, 16, 3, 3});
  input.set({0, 5, 6, 3}, NAN);
  checkConv(runtime, Geometry::square({14, 14}, 3, 1), 1, input,
            weights.constant(), {"", [](double x) { return x; }});
}

TEST(Conv, KeepsNaNThroughEveryActivation) {
  // Depthwise, groups narrower than a vector, and one group.
  for (Shape size : {Shape{8, 1, 1}, {4, 2, 2}, {1, 8, 8}})
    for (const Activation &activation : activations()) {
      Runtime runtime;
      Tensor input({1, 5, 5, 8}), weights({size[0] * size[2], size[1], 3, 3});
      input.set({0, 1, 1, 3}, NAN);
      checkConv(runtime, Geometry::square({5, 5}, 3, 1), size[0], input,
                weights.constant(), activation);
    }
}

TEST(Conv, KeepsAHugePixelWithinItsWindow) {
  for (int64_t side : {8, 16})
    for (double huge : {1e5, 1e30}) {
      Runtime runtime(2);
      Tensor input({1, side, side, 16}), weights({16, 16, 3, 3});
      input.set({0, 5, 6, 3}, huge);
      // Another channel is as large throughout, but counts for little.
      input.fill([&](Index at) { return input[at] * (at[3] == 7 ? huge : 1); });
      weights.fill(
          [&](Index at) { return weights[at] / (at[1] == 7 ? huge : 1); });
      checkConv(runtime, Geometry::square({side, side}, 3, 1), 1, input,
                weights.constant(), {"", [](double x) { return x; }}, 1e-4);
    }
}

TEST(Pool, KeepsNaNAnywhereInItsWindow) {
  for (int round = 0; round < 12; ++round) {
    Runtime runtime;
    qfuse_dtype type = round % 2 ? QFUSE_F32 : QFUSE_BF16;
    Tensor input({1, 3, 51}, type), out({1, 1, 51}, type);
    input.fill([&](Index at) {
      if (at[1] == round % 3 && at[2] % 2)
        return round < 6 ? NAN : -NAN;
      return at[2] % 4 == 3 ? INFINITY : float(at[1]);
    });
    runtime.run(qfuse_pool, "pool kind=max window=3", input, out);
    runtime.check(out, [](Index at) { return at[2] % 2 ? NAN : 2; }, 0);
  }
}

TEST(Pool, OnAnyGeometry) {
  for (int round = 0; round < 150; ++round) {
    Runtime runtime;
    Geometry geometry = Geometry::random();
    std::string kind = pick({"max", "average", "average_with_padding"});
    qfuse_dtype type = kind == "max"
                           ? pick({QFUSE_F32, QFUSE_BF16, QFUSE_I8, QFUSE_U8})
                           : pick({QFUSE_F32, QFUSE_F32, QFUSE_BF16});
    int64_t batch = randomInt(0, 2), channels = pick({1, 7, 35, 131});
    Tensor input =
        Tensor::strided(Shape{batch} + geometry.input + Shape{channels}, type);
    Tensor out = Tensor::strided(geometry.result(batch, channels), type);
    runtime.run(qfuse_pool,
                "pool kind=" + kind + " window=" + join(geometry.window) +
                    geometry.keys(),
                input, out);
    double taps = 1;
    for (int64_t extent : geometry.window)
      taps *= extent;
    runtime.check(out, [&](Index at) {
      double largest = type == QFUSE_I8   ? -128
                       : type == QFUSE_U8 ? 0
                                          : -INFINITY;
      double sum = 0, count = 0;
      geometry.forEachTap(at, [&](Shape &source, Index) {
        largest = std::max(largest, input[source]);
        sum += input[source];
        ++count;
      });
      return kind == "max" ? largest : sum / (kind == "average" ? count : taps);
    });
  }
}
