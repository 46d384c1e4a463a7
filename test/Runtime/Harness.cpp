//===- Harness.cpp - The driver of the runtime's tests --------------------===//
//
// Usage: qfuse-runtime-test [GoogleTest's flags] [auto|onednn|own]
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

using namespace test;

static uint64_t randomState;
static int32_t kernels = QFUSE_KERNELS_AUTO;

bool test::usingOneDNN() { return kernels == QFUSE_KERNELS_ONEDNN; }

std::vector<std::string>
test::microkernels(std::initializer_list<const char *> prefixes) {
  std::vector<std::string> names;
  for (int index = 0; const char *name = qfuse_microkernel_name(index); ++index)
    for (const char *prefix : prefixes)
      if (std::string_view(name).find(prefix) == 0)
        names.emplace_back(name);
  return names;
}

int64_t test::randomInt(int64_t low, int64_t high) {
  randomState = randomState * 6364136223846793005u + 1442695040888963407u;
  return low + (randomState >> 33) % (high - low + 1);
}

Runtime::Runtime(const qfuse_model_options &options) {
  EXPECT_EQ(qfuse_model_create(&options, &model), QFUSE_OK);
  EXPECT_EQ(qfuse_context_create(model, &context), QFUSE_OK);
}

Runtime::Runtime(int threads, const std::vector<qfuse_weight> &weights)
    : Runtime(qfuse_model_options{sizeof(qfuse_model_options), threads, kernels,
                                  0, 0, weights.data(),
                                  int64_t(weights.size())}) {}

Runtime::~Runtime() {
  qfuse_context_destroy(context);
  qfuse_model_destroy(model);
}

void Runtime::check(const Tensor &out,
                    const std::function<double(Index)> &expected,
                    double tolerance) const {
  if (out.dtype == QFUSE_BF16 && tolerance)
    tolerance += 1.0 / 256;
  std::string where = lastSpec + " into [" + join(out.shape) + "]", wrong;
  forEachIndex(out.shape, [&](Index index) {
    double want = expected(index), got = out[index];
    bool close = std::isfinite(want)
                     ? std::abs(got - want) <= tolerance * (1 + std::abs(want))
                     : got == want || (std::isnan(got) && std::isnan(want));
    if (!close && wrong.empty())
      wrong = " has " + std::to_string(got) + " at [" + join(index) +
              "], not " + std::to_string(want);
  });
  EXPECT_TRUE(wrong.empty()) << where << wrong;
  EXPECT_TRUE(out.gapsAreIntact()) << where << " wrote between the elements";
}

std::vector<qfuse_kernel_record> Runtime::records() const {
  std::vector<qfuse_kernel_record> all;
  qfuse_model_visit_kernels(
      model,
      [](void *list, const qfuse_kernel_record *record) {
        static_cast<decltype(all) *>(list)->push_back(*record);
      },
      &all);
  return all;
}

bool Runtime::ran(const std::string &text) const {
  std::vector<qfuse_kernel_record> all = records();
  return std::any_of(all.begin(), all.end(), [&](auto &record) {
    return std::strstr(record.implementation, text.c_str());
  });
}

const std::vector<Activation> &test::activations() {
  static const std::vector<Activation> all = {
      {" activation=relu", [](double x) { return x < 0 ? 0 : x; }},
      {" activation=clamp,-0.5,2",
       [](double x) { return std::clamp(x, -0.5, 2.0); }},
      {" activation=leaky_relu,0.25",
       [](double x) { return x < 0 ? x / 4 : x; }},
      {" activation=gelu",
       [](double x) { return x / 2 * (1 + std::erf(x / std::sqrt(2))); }},
      {" activation=gelu_tanh",
       [](double x) {
         return x / 2 *
                (1 +
                 std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
       }},
      {" activation=sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {" activation=tanh", [](double x) { return std::tanh(x); }},
      {" activation=silu", [](double x) { return x / (1 + std::exp(-x)); }},
      {" activation=hard_sigmoid,0.25,0.5",
       [](double x) { return std::clamp(x / 4 + 0.5, 0.0, 1.0); }},
      {" activation=hard_swish,0.25,0.5",
       [](double x) { return x * std::clamp(x / 4 + 0.5, 0.0, 1.0); }}};
  return all;
}

const Activation &test::randomActivation() {
  static const Activation none = {"", [](double x) { return x; }};
  return oneIn(3) ? none
                  : activations()[randomInt(0, activations().size() - 1)];
}

namespace {
struct Reseeder : testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo &test) override {
    randomState = std::strlen(test.name());
  }
};
} // namespace

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  std::string choice = argc > 1 ? argv[1] : "auto";
  if (choice == "onednn") {
    kernels = QFUSE_KERNELS_ONEDNN;
  } else if (choice == "own") {
    kernels = QFUSE_KERNELS_OWN;
  } else if (choice != "auto") {
    std::fprintf(stderr, "error: '%s' is not auto, onednn or own\n", argv[1]);
    return 1;
  }
  testing::UnitTest &tests = *testing::UnitTest::GetInstance();
  tests.listeners().Append(new Reseeder);
  // A filter that matches nothing is a mistake.
  return RUN_ALL_TESTS() || !tests.test_to_run_count();
}
