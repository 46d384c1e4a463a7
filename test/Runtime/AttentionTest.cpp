//===- AttentionTest.cpp - Tests of attention and softmax -----------------===//

#include "Harness.h"

#include <algorithm>
#include <cfloat>

using namespace test;

namespace {
/// Score steps, and the softmax that they define.
struct Steps {
  struct Step {
    std::string kind;
    Tensor operand;
    float fill = 0;
  };
  std::vector<Step> list;
  std::string flag = "";

  static Steps random(const Shape &scores) {
    Steps steps = {{}, pick({"", "", "nan_to_zero", "masked_to_zero"})};
    for (int64_t count = randomInt(0, 3); count; --count) {
      std::string kind =
          pick({"scale", "add", "add", "keep", "causal", "tanh"});
      Shape shape = oneIn(4) ? Shape() : withSomeOnes(scores);
      float fill = pick({-INFINITY, -FLT_MAX, -3.0f});
      qfuse_dtype type = QFUSE_F32;
      if (kind == "keep")
        type = pick({QFUSE_BOOL, QFUSE_I32, QFUSE_I64});
      Tensor operand = Tensor::strided(shape, type);
      int64_t kept = randomInt(0, scores.back());
      auto padding = [&](Index at) { return !at.empty() && at.back() >= kept; };
      if (kind == "keep")
        operand.fill([&](Index at) { return padding(at) || oneIn(5) ? 0 : 1; });
      if (kind == "add" && fill != -FLT_MAX)
        operand.fill(
            [&](Index at) { return padding(at) ? fill : operand[at]; });
      if (kind == "causal")
        operand = Tensor::of({}, {double(randomInt(-2, 5))}, QFUSE_I64);
      // A sum with the lowest float would amplify rounding beyond any
      // tolerance.
      if (count > 1 && fill == -FLT_MAX)
        fill = -INFINITY;
      if (kind != "causal" || scores.size() > 1)
        steps.list.push_back({kind, operand, fill});
    }
    return steps;
  }

  std::string keys() const {
    std::string text = " steps=";
    for (const Step &step : list)
      text += step.kind + ":" + std::to_string(step.fill) + ",";
    return flag.empty() ? text : text + " " + flag + "=1";
  }

  std::vector<qfuse_tensor> operands() const {
    std::vector<qfuse_tensor> records;
    for (const Step &step : list)
      records.push_back(*step.operand);
    return records;
  }

  double apply(double score, Index at) const {
    for (const Step &step : list) {
      double t = step.operand[at];
      if (step.kind == "scale")
        score *= t;
      else if (step.kind == "add")
        score += t;
      else if (step.kind == "tanh")
        score = std::tanh(score) * t;
      else if (step.kind == "round")
        score = t * std::clamp<double>(std::nearbyint(score / t), step.fill,
                                       step.fill + 255);
      else if (step.kind == "keep" ? !t : at.back() > at.end()[-2] + t)
        score = step.fill;
    }
    return score;
  }

  Tensor softmax(const Shape &shape, int axis,
                 const std::function<double(Index)> &raw) const {
    Tensor result(shape);
    Shape rows = shape;
    rows[axis] = 1;
    forEachIndex(rows, [&](Shape at) {
      std::vector<double> scores;
      double largest = -INFINITY, sum = 0;
      for (at[axis] = 0; at[axis] < shape[axis]; ++at[axis])
        largest = std::max(largest, scores.emplace_back(apply(raw(at), at)));
      for (double score : scores)
        sum += std::exp(score - largest);
      bool masked =
          std::count(scores.begin(), scores.end(), -INFINITY) == shape[axis];
      bool zero =
          flag == "nan_to_zero" ? std::isnan(sum) : !flag.empty() && masked;
      for (at[axis] = 0; at[axis] < shape[axis]; ++at[axis])
        result.set(at, zero ? 0 : std::exp(scores[at[axis]] - largest) / sum);
    });
    return result;
  }
};
} // namespace

static void checkAttention(Runtime &runtime, const Tensor &query,
                           const Tensor &key, const Tensor &value,
                           const Steps &steps, const Tensor &out) {
  // Products in bf16 round the probabilities too.
  bool rounds = query.dtype == QFUSE_BF16 && key.dtype == QFUSE_BF16 &&
                value.dtype == QFUSE_BF16;
  runtime.run(qfuse_attention, "attention" + steps.keys(), query, key, value,
              steps.operands().data(), out);
  int last = out.shape.size() - 1;
  auto headOf = [&](const Tensor &tensor, Shape at) {
    if (last > 1)
      at[last - 2] /= out.shape[last - 2] / tensor.shape[last - 2];
    return at;
  };
  Shape scores = out.shape;
  scores[last] = value.shape[last - 1];
  Tensor probabilities = steps.softmax(scores, last, [&](Shape q) {
    Shape k = headOf(key, q);
    k[last - 1] = q[last];
    double sum = 0;
    for (q[last] = k[last] = 0; q[last] < query.shape[last];
         k[last] = ++q[last])
      sum += query[q] * key[k];
    return sum;
  });
  runtime.check(
      out,
      [&](Shape p) {
        Shape v = headOf(value, p);
        double sum = 0;
        for (p[last] = v[last - 1] = 0; p[last] < scores[last];
             v[last - 1] = ++p[last])
          sum += probabilities[p] * value[v];
        return sum;
      },
      rounds ? 1.0 / 256 : 2e-5);
}

TEST(Attention, OnAnyShapesAndSteps) {
  for (int round = 0; round < 200; ++round) {
    Runtime runtime;
    Shape batch = pick<Shape>({{}, {}, {4}, {2, 2}, {2, 1, 2}});
    auto grouped = [&] {
      return batch == Shape{4} && oneIn(2) ? Shape{2} : withSomeOnes(batch);
    };
    int64_t queries = pick({1, 2, 5, 13}), keys = pick({0, 1, 7, 16, 37, 75});
    int64_t depth = pick({0, 1, 8, 19}), size = pick({1, 16, 21, 67});
    auto type = [] { return oneIn(15) ? QFUSE_BF16 : QFUSE_F32; };
    checkAttention(
        runtime,
        Tensor::strided(
            withSomeOnes(batch) + Shape{oneIn(9) ? 1 : queries, depth}, type()),
        Tensor::strided(grouped() + Shape{oneIn(9) ? 1 : keys, depth}, type()),
        Tensor::strided(grouped() + Shape{keys, size}, type()),
        Steps::random(batch + Shape{queries, keys}),
        Tensor::strided(batch + Shape{queries, size}, type()));
  }
}

TEST(Attention, InBF16) {
  Runtime runtime(2);
  for (int round = 0; round < 30; ++round) {
    int64_t queries = pick({5, 13, 55}), keys = pick({1, 37, 64, 131});
    int64_t depth = pick({2, 8, 20}), size = pick({1, 32, 67});
    checkAttention(
        runtime, Tensor::strided({2, queries, depth}, QFUSE_BF16),
        Tensor::strided({2, keys, depth}, QFUSE_BF16),
        Tensor::strided({2, keys, size}, QFUSE_BF16),
        Steps::random({2, queries, keys}),
        Tensor::strided({2, queries, size}, pick({QFUSE_BF16, QFUSE_F32})));
  }
  EXPECT_EQ(runtime.ran("attention:bf16"),
            !usingOneDNN() && !microkernels({"bf16"}).empty());
}

TEST(Attention, AcrossBlocks) {
  Runtime runtime(2);
  for (double offset : {0, 500, 600})
    checkAttention(
        runtime, Tensor({2, 55, 5}), Tensor({1, 600, 5}), Tensor({1, 600, 3}),
        {{{"causal", Tensor::of({}, {offset}, QFUSE_I64), -INFINITY}}},
        Tensor({2, 55, 3}));
}

// Keys before a mask's first effect, and after its last open key, take shorter
// ways. A row that is masked throughout still weighs every key.
TEST(Attention, WithLongMasks) {
  constexpr int64_t queries = 55, keys = 150;
  for (int round = 0; round < 40; ++round) {
    Runtime runtime;
    Steps steps = {{}, pick({"", "nan_to_zero", "masked_to_zero"})};
    for (int64_t count = randomInt(1, 2); count; --count) {
      int64_t open = pick({0, 40, 70, 150}), slope = randomInt(0, 1);
      int64_t hole = pick({0, 67, 999});
      auto isKept = [=](Index at) {
        return at[1] < open + slope * at[0] && at[1] != hole;
      };
      Shape shape = {slope ? queries : 1, keys};
      float fill = pick({-INFINITY, -INFINITY, -2.0f, -100.0f});
      auto added = [&](Index at) { return isKept(at) ? 0 : fill; };
      steps.list.push_back(pick<Steps::Step>(
          {{"add", Tensor(shape).fill(added)},
           {"keep", Tensor(shape, QFUSE_BOOL).fill(isKept), fill},
           {"causal", Tensor::of({}, {open - 1.0}, QFUSE_I64), fill}}));
    }
    if (!oneIn(4))
      steps.list.insert(oneIn(4) ? steps.list.end() : steps.list.begin(),
                        {"scale", Tensor::of({}, {pick({0.3, 0.3, -0.3})})});
    checkAttention(runtime, Tensor({2, queries, 5}), Tensor({2, keys, 5}),
                   Tensor({2, keys, 3}), steps, Tensor({2, queries, 3}));
  }
}

// Skipping masked keys must not hide what the unfused ops would show.
TEST(Attention, KeepsNonFiniteValues) {
  Runtime runtime;
  Tensor zero = Tensor::of({}, {0}, QFUSE_I64);
  auto maskFrom = [](int64_t key) {
    return Tensor({1, 40}).fill(
        [=](Index at) { return at[1] < key ? 0 : -INFINITY; });
  };
  // The operand and the row of the bad value: an open one, or a masked one.
  const std::pair<int, int64_t> places[] = {
      {0, 1}, {1, 1}, {1, 39}, {2, 1}, {2, 39}};
  for (const char *flag : {"", "nan_to_zero", "masked_to_zero"})
    for (double bad : {NAN, INFINITY})
      for (int64_t queries : {2, 8})
        for (auto [operand, row] : places)
          for (Steps::Step step : {Steps::Step{"causal", zero, -INFINITY},
                                   {"add", maskFrom(4)},
                                   {"add", maskFrom(20)}}) {
            Tensor operands[] = {Tensor({queries, 4}), Tensor({40, 4}),
                                 Tensor({40, 3})};
            operands[operand].set({row, 2}, bad);
            checkAttention(runtime, operands[0], operands[1], operands[2],
                           {{step}, flag}, Tensor({queries, 3}));
          }
}

TEST(Attention, OfHugeValuesDoesNotOverflow) {
  Runtime runtime;
  checkAttention(runtime, Tensor({8, 4}), Tensor({40, 4}),
                 Tensor({40, 3}).fill([](Index) { return 2e38; }), {},
                 Tensor({8, 3}));
}

TEST(Attention, OverVeryManyKeys) {
  // So long that the threads share one packed head.
  constexpr int64_t keys = 70000;
  Runtime runtime(2);
  Tensor query({2, 30, 16}), key({1, keys, 16}), value({2, keys, 1}),
      out({2, 30, 1});
  query.fill([](Index) { return 0; });
  value.fill([](Index at) { return at[0] + at[1] % 2; });
  runtime.run(qfuse_attention, "attention", query, key, value, nullptr, out);
  runtime.check(out, [](Index at) { return at[0] + 0.5; }, 1e-3);
  EXPECT_TRUE(runtime.counter(QFUSE_COUNTER_TEMPORARY_BYTES) <= 64 << 20);
}

TEST(Softmax, OnAnyAxis) {
  for (int round = 0; round < 200; ++round) {
    Runtime runtime;
    Shape shape =
        pick<Shape>({{70}, {19, 33}, {2, 3, 41}, {2, 9, 1, 8}, {3, 0}});
    int axis = oneIn(2) ? shape.size() - 1 : randomInt(0, shape.size() - 1);
    Steps steps = Steps::random(shape);
    if (oneIn(5))
      steps.list.insert(steps.list.begin(),
                        {"round", Tensor::of({}, {1.0 / 256}), -100});
    Tensor input = Tensor::strided(oneIn(4) ? withSomeOnes(shape) : shape);
    if (shape[0] == 19 && (steps.list.empty() || steps.list[0].kind != "round"))
      input.set({3, 5}, pick({NAN, INFINITY, -INFINITY, 1e4f}));
    Tensor expected =
        steps.softmax(shape, axis, [&](Index at) { return input[at]; });
    Tensor out =
        input.shape == shape && oneIn(3) ? input : Tensor::strided(shape);
    runtime.run(qfuse_softmax,
                "softmax axis=" + std::to_string(axis) + steps.keys(), input,
                steps.operands().data(), out);
    runtime.check(out, [&](Index at) { return expected[at]; }, 1e-6);
  }
}
