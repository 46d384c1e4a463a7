//===- LayerTest.cpp - Tests of the kernels in LayerKernels.h -------------===//

#include "Harness.h"
#include "qfuse-c/LayerKernels.h"

#include <array>
#include <complex>
#include <map>

using namespace test;

TEST(Layers, GroupNormTakesAnyStrides) {
  Runtime runtime(2);
  for (int round = 0; round < 40; ++round) {
    int64_t groups = randomInt(1, 3), size = pick({1, 2, 7});
    int64_t axis = randomInt(1, 3);
    Shape shape = {randomInt(1, 2), pick({1, 5, 61}), pick({1, 9})};
    shape.insert(shape.begin() + axis, groups * size);
    Tensor input = oneIn(2) ? Tensor(shape) : Tensor::strided(shape);
    Tensor out = oneIn(2) ? Tensor(shape) : Tensor::strided(shape);
    Tensor scale = Tensor::strided(withSomeOnes({shape[0], shape[axis]}));
    Tensor bias = Tensor::strided({1, shape[axis]});
    const Activation &activation = randomActivation();
    runtime.run(qfuse_group_norm,
                "group_norm epsilon=0.25 axis=" + join({axis}) +
                    " groups=" + join({groups}) + activation.key,
                input, scale, bias, out);

    std::map<Shape, std::array<double, 3>> powers;
    forEachIndex(shape, [&](Index at) {
      for (int power = 0; power < 3; ++power)
        powers[{at[0], at[axis] / size}][power] += std::pow(input[at], power);
    });
    runtime.check(out, [&](Index at) {
      auto [count, sum, squares] = powers[{at[0], at[axis] / size}];
      double mean = sum / count, variance = squares / count - mean * mean;
      Shape own = {at[0], at[axis]};
      return activation.apply((input[at] - mean) / std::sqrt(variance + 0.25) *
                                  scale[own] +
                              bias[own]);
    });
  }
}

TEST(Layers, RecurrentTakesAnyStrides) {
  Runtime runtime(2);
  for (auto [batch, units] : {std::pair<int64_t, int64_t>{1, 3}, {9, 130}}) {
    const int64_t steps = 3;
    Tensor input = Tensor::strided({steps, batch, 4 * units});
    Tensor weights = Tensor::strided({1, 4 * units, units});
    Tensor memory = Tensor::strided({1, batch, units});
    Tensor out = Tensor::strided({steps + 2, batch, 1, units});
    runtime.run(qfuse_recurrent,
                "recurrent cell=lstm gate_activation=sigmoid "
                "candidate_activation=tanh",
                input, weights, nullptr, nullptr, memory, nullptr, out);

    // Each step is checked from the kernel's own state before it.
    auto sum = [&, units = units](int64_t t, Index at, int64_t gate) {
      int64_t row = gate * units + at[3];
      double total = input[{t, at[1], row}];
      for (int64_t k = 0; t && k < units; ++k)
        total += out[{t - 1, at[1], 0, k}] * weights[{0, row, k}];
      return gate < 3 ? 1 / (1 + std::exp(-total)) : std::tanh(total);
    };
    runtime.check(out, [&](Index at) {
      int64_t last = std::min(at[0], steps - 1);
      double cell = memory[{0, at[1], at[3]}];
      for (int64_t t = 0; t <= last; ++t)
        cell = sum(t, at, 2) * cell + sum(t, at, 0) * sum(t, at, 3);
      return at[0] > steps ? cell : sum(last, at, 1) * cell;
    });
  }
}

TEST(Layers, DFTTakesAnyLength) {
  Runtime runtime(2);
  for (int64_t length : {1, 2, 4, 7, 14, 30, 45}) {
    for (int64_t parts : {1, 2}) {
      Tensor input = Tensor::strided({2, length, 3, parts});
      Tensor out = Tensor::strided({2, length, 3, 2});
      runtime.run(qfuse_dft, "dft", input, out);
      runtime.check(out, [&](Index at) {
        std::complex<double> total;
        forEachIndex({length, parts}, [&](Index term) {
          double turns = term[1] / 4.0 - double(term[0] * at[1]) / length;
          total += input[{at[0], term[0], at[2], term[1]}] *
                   std::polar(1.0, 2 * M_PI * turns);
        });
        return at[3] ? total.imag() : total.real();
      });
    }
  }
}

TEST(Layers, LogSoftmaxKeepsSmallResults) {
  Runtime runtime(2);
  for (int64_t length : {1, 7, 64, 4133}) {
    Tensor input = Tensor::strided({2, 3, length}), out({2, 3, length});
    input.set({0, 0, length / 2}, 30);
    input.set({0, 1, 0}, NAN);
    input.set({0, 2, length - 1}, -INFINITY);
    runtime.run(qfuse_log_softmax, "log_softmax", input, out);
    std::map<Shape, double> sums;
    forEachIndex(input.shape, [&](Index at) {
      sums[{at[0], at[1]}] += std::exp(input[at]);
    });
    runtime.check(out, [&](Index at) {
      return input[at] - std::log(sums[{at[0], at[1]}]);
    });
    EXPECT_EQ((out[{0, 0, length / 2}] < 0), length > 1);
  }
}

TEST(Layers, GatherTakesAnyStridesAndIndices) {
  Runtime runtime(2);
  for (int round = 0; round < 80; ++round) {
    Shape from = {pick({1, 3}), pick({1, 70}), pick({2, 9, 40})}, to = from;
    Shape axes = pick<Shape>({{2}, {2, 1}, {0, 1}, {0, 2}});
    std::vector<Tensor> vectors;
    std::vector<qfuse_tensor> records;
    for (int64_t axis : axes) {
      int64_t extent = from[axis], spread = pick({0, 1, 40});
      to[axis] = pick({1, 16, 53});
      vectors.push_back(
          Tensor::strided({to[axis]}, pick({QFUSE_I32, QFUSE_I64}))
              .fill([&](Index at) {
                return (at[0] / 2 + randomInt(0, spread)) % extent -
                       extent * oneIn(2);
              }));
    }
    for (const qfuse_tensor *record : vectors)
      records.push_back(*record);
    qfuse_dtype type = pick({QFUSE_F32, QFUSE_F32, QFUSE_U8, QFUSE_I64});
    Tensor input = oneIn(3) ? Tensor::strided(from, type) : Tensor(from, type);
    Tensor out = oneIn(3) ? Tensor::strided(to, type) : Tensor(to, type);
    std::string spec = "gather axes=" + join(axes);
    runtime.run(qfuse_gather, spec, input, records.data(), out);
    runtime.check(
        out,
        [&](Shape at) {
          for (size_t i = 0; i < axes.size(); ++i) {
            int64_t axis = axes[i], index = vectors[i][Shape{at[axis]}];
            at[axis] = (index + from[axis]) % from[axis];
          }
          return input[at];
        },
        0);
    vectors[0].set({0}, from[axes[0]]);
    EXPECT_EQ(runtime.attempt(qfuse_gather, spec, input, records.data(), out),
              QFUSE_INVALID_ARGUMENT);
  }
}

TEST(Layers, RefuseOperandsThatDoNotFit) {
  Runtime runtime;
  Tensor x({2, 3, 4}), r({1, 4, 4}), signal({1, 4, 1, 2});
  EXPECT_EQ(runtime.attempt(qfuse_group_norm, "group_norm axis=1 groups=2", x,
                            nullptr, nullptr, x),
            QFUSE_INVALID_ARGUMENT);
  EXPECT_EQ(runtime.attempt(qfuse_recurrent, "recurrent cell=rnn", x, r,
                            nullptr, nullptr, nullptr, nullptr,
                            Tensor({2, 3, 1, 4})),
            QFUSE_INVALID_ARGUMENT);
  EXPECT_EQ(runtime.attempt(qfuse_dft, "dft", signal, Tensor({1, 5, 1, 2})),
            QFUSE_INVALID_ARGUMENT);
}
