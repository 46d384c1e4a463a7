//===- MapTest.cpp - Tests of norms, copies and quantization --------------===//

#include "Harness.h"

#include <algorithm>

using namespace test;

/// Shapes that reach every tile and every kind of transpose.
static Shape randomShape() {
  return pick<Shape>({{},
                      {37},
                      {3, 700},
                      {700, 3},
                      {2, 99},
                      {99, 4},
                      {150, 131},
                      {2, 3, 17, 20},
                      {2, 18, 19, 3},
                      {5, 1, 33, 2},
                      {2, 0, 3},
                      {9001}});
}

TEST(Map, CopiesAnyStrides) {
  Runtime runtime(2);
  for (int round = 0; round < 120; ++round) {
    Shape shape = randomShape();
    qfuse_dtype type =
        pick({QFUSE_U8, QFUSE_I16, QFUSE_F32, QFUSE_I64, QFUSE_BF16});
    Tensor input =
        Tensor::strided(oneIn(4) ? withSomeOnes(shape) : shape, type);
    Tensor out = Tensor::strided(
        shape, type == QFUSE_BF16 ? qfuse_dtype(QFUSE_F32) : type);
    runtime.run(qfuse_copy, "copy", input, out);
    runtime.check(out, [&](Index at) { return input[at]; }, 0);
  }
}

TEST(Map, RoundsToEvenBF16) {
  Runtime runtime;
  double step = 1.0 / 128;
  Tensor out({5}, QFUSE_BF16);
  Tensor expected =
      Tensor::of({5}, {1, 1 + 2 * step, 1 + step, NAN, -INFINITY});
  runtime.run(qfuse_copy, "copy",
              Tensor::of({5}, {1 + step / 2, 1 + 1.5 * step, 1 + 0.6 * step,
                               NAN, -3.4e38}),
              out);
  runtime.check(out, [&](Index at) { return expected[at]; }, 0);
}

TEST(Map, QuantizesBitForBit) {
  Runtime runtime;
  for (int round = 0; round < 120; ++round) {
    Shape shape = randomShape();
    int axis = shape.empty() ? 0 : randomInt(0, shape.size() - 1);
    auto parameter = [&] {
      return shape.empty() || oneIn(2) ? Shape() : Shape{shape[axis]};
    };
    qfuse_dtype type = pick({QFUSE_I8, QFUSE_U8});
    Tensor scale = Tensor::strided(parameter());
    scale.fill([](Index) { return pick({0.25, 0.1, 0.003, -0.7}); });
    Tensor zero = oneIn(4) ? Tensor() : Tensor::strided(parameter(), type);
    auto along = [&](const Tensor &vector, Index at) {
      return float(vector[at.empty() ? at : Shape{at[axis]}]);
    };
    // Half of the values lie on ties, or as near to them as floats do.
    Tensor input = Tensor::strided(shape), out = Tensor::strided(shape, type);
    input.fill([&](Index at) {
      return oneIn(50) ? pick({NAN, INFINITY, -INFINITY, 3e9f})
                       : randomInt(-600, 600) / 2.0f * along(scale, at);
    });
    std::string key = " axis=" + std::to_string(axis);
    runtime.run(qfuse_quantize, "quantize" + key, input, scale, zero, out);
    float low = type == QFUSE_I8 ? -128 : 0;
    runtime.check(
        out,
        [&](Index at) {
          float sum = std::nearbyint(float(input[at]) / along(scale, at)) +
                      along(zero, at);
          return std::isnan(sum) ? low : std::clamp(sum, low, low + 255);
        },
        0);

    runtime.run(qfuse_dequantize, "dequantize" + key, out, scale, zero, input);
    runtime.check(
        input,
        [&](Index at) {
          return (float(out[at]) - along(zero, at)) * along(scale, at);
        },
        0);
  }
}

TEST(Map, TransposesTensorsBeyondTheCaches) {
  // Such results are streamed past the caches, in whole lines where they can
  // be.
  constexpr int64_t rows = 192, columns = 40003;
  Runtime runtime(2);
  int64_t extents[] = {columns, rows}, strides[] = {1, columns};
  qfuse_tensor floats = {}, bytes = {};
  qfuse_output_alloc(runtime.context, QFUSE_F32, 2, extents, &floats);
  qfuse_output_alloc(runtime.context, QFUSE_U8, 2, extents, &bytes);
  floats.strides = strides;
  auto *values = static_cast<float *>(floats.data);
  auto *codes = static_cast<uint8_t *>(bytes.data);
  for (int64_t i = 0; i < rows * columns; ++i)
    values[i] = i % 251 * 0.5f;
  runtime.run(qfuse_quantize, "quantize", &floats, Tensor::of({}, {0.5}),
              nullptr, &bytes);
  runtime.run(qfuse_dequantize, "dequantize", &bytes, Tensor::of({}, {2}),
              nullptr, &floats);
  int64_t wrong = 0;
  for (int64_t i = 0; i < rows * columns; ++i)
    wrong += codes[i % columns * rows + i / columns] != i % 251 ||
             values[i] != i % 251 * 2;
  EXPECT_TRUE(wrong == 0);
  qfuse_output_free(&floats);
  qfuse_output_free(&bytes);
}

TEST(Map, QuantizesLargeImagesInEitherLayout) {
  // Parts of a large tile take turns, each with its own scale.
  Runtime runtime(2);
  for (int64_t channels : {3, 13, 70})
    for (bool last : {false, true})
      for (bool perChannel : {false, true}) {
        int64_t pixels = 1000003 / channels, count = channels * pixels;
        auto scaleOf = [=](int64_t c) { return perChannel ? 1 + c % 5 : 2; };
        int64_t extents[] = {channels, pixels};
        int64_t planar[] = {pixels, 1}, mixed[] = {1, channels};
        std::vector<float> values(count);
        std::vector<uint8_t> codes(count);
        qfuse_tensor from = {values.data(), QFUSE_F32, 0, 2, extents, planar};
        qfuse_tensor to = {codes.data(), QFUSE_U8, 0, 2, extents, planar};
        (last ? from : to).strides = mixed;
        auto at = [=](const qfuse_tensor &tensor, int64_t i) {
          return i / pixels * tensor.strides[0] +
                 i % pixels * tensor.strides[1];
        };
        for (int64_t i = 0; i < count; ++i)
          values[at(from, i)] = i % 251 * scaleOf(i / pixels);
        Tensor scale({perChannel ? channels : 1});
        scale.fill([&](Index c) { return scaleOf(c[0]); });
        runtime.run(qfuse_quantize, "quantize axis=0", &from, scale, nullptr,
                    &to);
        int64_t wrong = 0;
        for (int64_t i = 0; i < count; ++i)
          wrong += codes[at(to, i)] != i % 251;
        EXPECT_TRUE(wrong == 0);
      }
}

TEST(Map, QuantizesNearTiesAsDivisionDoes) {
  Runtime runtime;
  // Each row has one value that is a few floats from a tie, so that no other
  // value sends it down the slow path.
  Tensor scale({6000}), input({6000, 64}), out({6000, 64}, QFUSE_I8);
  scale.fill([](Index) { return randomInt(1, 1000000) / 77777.0; });
  input.fill([&](Index at) {
    double step = scale[Shape{at[0]}],
           tie = (randomInt(-128, 126) + 0.5) * step;
    return at[1] ? step * at[1] : tie * (1 + randomInt(-8, 8) * 0x1p-24);
  });
  runtime.run(qfuse_quantize, "quantize", input, scale, nullptr, out);
  runtime.check(
      out,
      [&](Index at) {
        return std::nearbyint(float(input[at]) / float(scale[Shape{at[0]}]));
      },
      0);
}

TEST(Map, BatchNormKeepsNaN) {
  Runtime runtime;
  for (int round = 0; round < 80; ++round) {
    Shape shape = randomShape();
    if (shape.empty())
      continue;
    int axis = randomInt(0, shape.size() - 1);
    bool relu = oneIn(2);
    auto vector = [&] { return Tensor::strided({shape[axis]}); };
    Tensor scale = vector(), bias = vector(), mean = vector(),
           variance = vector();
    Tensor input = Tensor::strided(shape, oneIn(8) ? QFUSE_BF16 : QFUSE_F32);
    input.fill([&](Index at) { return oneIn(30) ? NAN : input[at]; });
    Tensor expected = Tensor(shape).fill([&](Index at) {
      Shape c = {at[axis]};
      double y =
          (input[at] - mean[c]) * scale[c] / std::sqrt(variance[c] + 1.5) +
          bias[c];
      return relu && y < 0 ? 0 : y;
    });
    Tensor out = oneIn(4) ? input : Tensor::strided(shape);
    runtime.run(qfuse_batch_norm,
                "batch_norm epsilon=1.5 axis=" + std::to_string(axis) +
                    (relu ? " relu=1" : ""),
                input, scale, bias, mean, variance, out);
    runtime.check(out, [&](Index at) { return expected[at]; }, 1e-6);
  }
}

TEST(Map, ActivationsAreAccurate) {
  Runtime runtime;
  Tensor sweep =
      Tensor({6001}).fill([](Index at) { return (at[0] - 3000) / 150.0; });
  Tensor extremes = Tensor::of(
      {8}, {NAN, INFINITY, -INFINITY, 1e30, -1e30, 1e-30, 100, -100});
  for (const Activation &activation : activations()) {
    for (const Tensor &input : {sweep, extremes}) {
      Tensor out = Tensor::strided(input.shape);
      runtime.run(qfuse_activation, "activation" + activation.key, input, out);
      runtime.check(
          out, [&](Index at) { return activation.apply(input[at]); }, 3e-7);
    }
  }
}

TEST(LayerNorm, OnAnyStrides) {
  Runtime runtime;
  for (int round = 0; round < 60; ++round) {
    Shape shape = pick<Shape>({{1}, {5, 7}, {2, 3, 70}, {3, 128}, {0, 4}});
    int64_t length = shape.back();
    bool rms = oneIn(3);
    auto vector = [&] {
      return oneIn(3) ? Tensor() : Tensor::strided({length});
    };
    Tensor scale = vector(), bias = vector();
    Tensor input = Tensor::strided(shape), out = Tensor::strided(shape);
    // A large mean defeats the one-pass formula for the variance.
    input.fill([&](Index at) { return input[at] + 100; });
    runtime.run(qfuse_layer_norm,
                std::string("layer_norm epsilon=0.01") + (rms ? " rms=1" : ""),
                input, scale, bias, out);
    runtime.check(
        out,
        [&](Index at) {
          double mean = 0, variance = 0;
          Shape other = at;
          for (other.back() = 0; !rms && other.back() < length; ++other.back())
            mean += input[other] / length;
          for (other.back() = 0; other.back() < length; ++other.back())
            variance += std::pow(input[other] - mean, 2) / length;
          return (input[at] - mean) / std::sqrt(variance + 0.01) *
                     (scale.dtype ? scale[at] : 1) +
                 bias[at];
        },
        1e-4);
  }
}
