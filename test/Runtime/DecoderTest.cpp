//===- DecoderTest.cpp - Tests of the kernels of DecoderKernels.h ---------===//

#include "Harness.h"
#include "qfuse-c/DecoderKernels.h"

#include <algorithm>

using namespace test;

static qfuse_dtype randomFloat() { return oneIn(8) ? QFUSE_BF16 : QFUSE_F32; }

static Shape withLast(Shape index, int64_t last) {
  index.back() = last;
  return index;
}

TEST(Decoder, Appends) {
  Runtime runtime;
  for (int round = 0; round < 100; ++round) {
    qfuse_dtype type = pick({QFUSE_F32, QFUSE_I8, QFUSE_I32, QFUSE_BF16});
    int64_t old = randomInt(0, 6), count = randomInt(0, 3);
    int64_t length = count + randomInt(0, 7);
    bool inPlace = oneIn(3) && old >= count, truncates = oneIn(2);
    length = inPlace ? old : length;
    Tensor past = Tensor::strided({2, 3, old, 5}, type);
    Tensor update = Tensor::strided({2, 3, count, 5}, type);
    Tensor starts = Tensor::strided({pick({1, 2})}, QFUSE_I64);
    starts.fill([&](Index) { return randomInt(0, length - count); });
    Tensor before(past.shape, type);
    before.fill([&](Index at) { return past[at]; });
    Tensor out = inPlace ? past : Tensor::strided({2, 3, length, 5}, type);
    runtime.run(qfuse_append, "append axis=2 truncates=" + join({truncates}),
                past, update, starts, out);
    runtime.check(out, [&](Shape at) {
      int64_t row = at[2] - starts[Shape{at[0]}];
      if (row >= 0 && row < count)
        return update[{at[0], at[1], row, at[3]}];
      bool cleared = at[2] >= old || (row >= 0 && truncates && !inPlace);
      return cleared ? 0 : before[at];
    });
  }
  for (double start : {-1, 3})
    EXPECT_EQ(runtime.attempt(
                  qfuse_append, "append axis=1", Tensor({1, 4}), Tensor({1, 2}),
                  Tensor::of({1}, {start}, QFUSE_I64), Tensor({1, 4})),
              QFUSE_INVALID_ARGUMENT);
}

TEST(Decoder, AttendsToTheUsedKeys) {
  for (int round = 0; round < 60; ++round) {
    Runtime runtime(pick({1, 3}));
    int64_t shared = pick({1, 2}), heads = shared * pick({1, 2, 4});
    int64_t queries = pick({1, 1, 3, 7}), keys = pick({9, 70, 530});
    int64_t depth = pick({8, 19}), size = pick({5, 70});
    int64_t window = pick({-1, -1, 0, 5, 100});
    double cap = pick({0.0, 2.0});
    bool bidirectional = oneIn(4);
    Tensor query = Tensor::strided({2, heads, queries, depth});
    Tensor key({2, shared, keys, depth}), value({2, shared, keys, size});
    Tensor lengths({2}, QFUSE_I64), offsets({2}, QFUSE_I64);
    lengths.fill([&](Index) { return randomInt(0, keys); });
    offsets.fill([&](Index at) { return lengths[at] - randomInt(0, queries); });
    for (const Tensor *cache : {&key, &value})
      cache->fill([&](Index at) {
        return at[2] < lengths[Shape{at[0]}] ? (*cache)[at] : NAN;
      });
    Tensor bias =
        oneIn(3) ? Tensor(withSomeOnes({2, heads, queries, keys})) : Tensor();
    Tensor sinks = oneIn(3) ? Tensor({heads}) : Tensor();
    Tensor out = Tensor::strided({2, heads, queries, size});
    runtime.run(qfuse_cached_attention,
                "cached_attention scale=0.5 softcap=" + std::to_string(cap) +
                    " window=" + join({window}) +
                    " bidirectional=" + join({bidirectional}),
                query, key, value, offsets, lengths, bias, sinks, out);

    Tensor expected(out.shape);
    forEachIndex({2, heads, queries}, [&](Index row) {
      int64_t b = row[0], head = row[1] / (heads / shared);
      int64_t position = offsets[Shape{b}] + row[2];
      double total = sinks.dtype ? std::exp(sinks[Shape{row[1]}]) : 0;
      std::vector<double> sums(size);
      for (int64_t k = 0; k < lengths[Shape{b}]; ++k) {
        if ((k > position && !bidirectional) ||
            (window >= 0 && k <= position - window))
          continue;
        double score = 0;
        for (int64_t d = 0; d < depth; ++d)
          score += 0.5 * query[row + Shape{d}] * key[{b, head, k, d}];
        score = cap ? cap * std::tanh(score / cap) : score;
        double weight =
            std::exp(score + (bias.dtype ? bias[row + Shape{k}] : 0));
        total += weight;
        for (int64_t v = 0; v < size; ++v)
          sums[v] += weight * value[{b, head, k, v}];
      }
      for (int64_t v = 0; v < size; ++v)
        expected.set(row + Shape{v}, total ? sums[v] / total : 0);
    });
    runtime.check(out, [&](Index at) { return expected[at]; });
  }
}

TEST(Decoder, Rotates) {
  Runtime runtime(2);
  for (int round = 0; round < 60; ++round) {
    int64_t pairs = pick({1, 8, 21}), size = 2 * pairs + pick({0, 3});
    bool interleaved = oneIn(2), perPair = oneIn(2);
    Shape rows = pick<Shape>({{}, {3, 1}, {2, 3, 40}});
    Shape columns = {perPair ? pairs : 2 * pairs};
    Tensor x = Tensor::strided(withSomeOnes(rows) + Shape{size}, randomFloat());
    Tensor cosine = Tensor::strided(withSomeOnes(rows) + columns);
    Tensor sine = Tensor::strided(withSomeOnes(rows) + columns);
    Tensor out = Tensor::strided(rows + Shape{size}, randomFloat());
    runtime.run(qfuse_rotary,
                "rotary interleaved=" + join({interleaved}) +
                    " per_pair=" + join({perPair}),
                x, cosine, sine, out);
    runtime.check(out, [&](Index at) {
      int64_t i = at.back(), distance = interleaved ? 1 : pairs;
      if (i >= 2 * pairs)
        return x[at];
      bool second = i / distance % 2;
      Shape angle =
          perPair ? withLast(at, interleaved ? i / 2 : i % pairs) : at;
      double other = x[withLast(at, second ? i - distance : i + distance)];
      return x[at] * cosine[angle] + (second ? other : -other) * sine[angle];
    });
  }
}

TEST(Decoder, GatesAndNormalizes) {
  Runtime runtime(2);
  for (int round = 0; round < 30; ++round) {
    int64_t length = pick({1, 16, 77});
    Shape shape = pick<Shape>({{}, {0}, {3, 1}, {2, 9}}) + Shape{length};
    Tensor a = Tensor::strided(shape, randomFloat()),
           b = Tensor::strided(shape);
    Tensor out = Tensor::strided(shape, randomFloat());
    const Activation &activation = randomActivation();
    runtime.run(qfuse_gated, "gated" + activation.key, a, b, out);
    runtime.check(out,
                  [&](Index at) { return activation.apply(a[at]) * b[at]; });

    Tensor scale({length}), both = Tensor::strided(Shape{2} + shape);
    runtime.run(qfuse_residual_norm, "residual_norm epsilon=0.25", a, b, scale,
                both);
    runtime.check(both, [&](Index at) {
      double squares = 0, sum = a[at] + b[at];
      for (int64_t i = 0; i < length; ++i)
        squares += std::pow(a[withLast(at, i)] + b[withLast(at, i)], 2);
      return at[0] ? sum / std::sqrt(squares / length + 0.25) * scale[at] : sum;
    });
  }
}
