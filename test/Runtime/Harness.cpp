//===- Harness.cpp - The driver of the runtime's tests --------------------===//
//
// Usage: qfuse-runtime-test PREFIX [onednn]
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>

using namespace test;

static std::map<std::string, void (*)()> &tests() {
  static std::map<std::string, void (*)()> all;
  return all;
}

static uint64_t randomState;
static int failures = 0;
static bool oneDNN = false;

bool test::addTest(const char *name, void (*body)()) {
  return tests().emplace(name, body).second;
}

bool test::usingOneDNN() { return oneDNN; }

void test::expect(bool holds, const std::string &what, int line) {
  constexpr int mostShown = 20;
  if (!holds && ++failures <= mostShown)
    std::printf("  FAILED: %s%s\n", what.c_str(),
                line ? (" on line " + std::to_string(line)).c_str() : "");
}

int64_t test::randomInt(int64_t low, int64_t high) {
  randomState = randomState * 6364136223846793005u + 1442695040888963407u;
  return low + (randomState >> 33) % (high - low + 1);
}

Runtime::Runtime(const qfuse_model_options &options) {
  EXPECT(qfuse_model_create(&options, &model) == QFUSE_OK);
  EXPECT(qfuse_context_create(model, &context) == QFUSE_OK);
}

Runtime::Runtime(int threads, const std::vector<qfuse_weight> &weights)
    : Runtime(qfuse_model_options{sizeof(qfuse_model_options), threads, oneDNN,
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
  expect(wrong.empty(), where + wrong);
  expect(out.gapsAreIntact(), where + " wrote between the elements");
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

int main(int argc, char **argv) {
  std::string prefix = argc > 1 ? argv[1] : "";
  oneDNN = argc > 2 && !std::strcmp(argv[2], "onednn");
  int ran = 0;
  for (auto &[name, body] : tests()) {
    if (name.compare(0, prefix.size(), prefix))
      continue;
    std::printf("%s (%s)\n", name.c_str(), oneDNN ? "onednn" : qfuse_isa());
    std::fflush(stdout);
    randomState = name.size();
    body();
    ++ran;
  }
  std::printf("%d tests, %d failures\n", ran, failures);
  return failures || !ran;
}
