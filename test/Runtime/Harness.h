//===- Harness.h - Tensors and checks for the runtime's tests ---*- C++ -*-===//

#ifndef QFUSE_TEST_RUNTIME_HARNESS_H
#define QFUSE_TEST_RUNTIME_HARNESS_H

#include "qfuse-c/Kernels.h"
#include "gtest/gtest.h"

#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace test {

using Shape = std::vector<int64_t>;
using Index = const Shape &;

/// Seeded anew for each test, so failures repeat. Both bounds are included.
int64_t randomInt(int64_t low, int64_t high);
inline bool oneIn(int64_t count) { return randomInt(1, count) == 1; }
template <typename T>
T pick(std::initializer_list<T> choices) {
  return choices.begin()[randomInt(0, choices.size() - 1)];
}
/// `shape`, with some extents turned into 1.
Shape withSomeOnes(Shape shape);

void forEachIndex(const Shape &shape, const std::function<void(Index)> &body);
Shape operator+(Shape shape, const Shape &more);
/// Joins with commas.
std::string join(const Shape &values);

/// A view of shared storage. The default one is an absent operand.
class Tensor {
public:
  Tensor() = default;
  /// Dense, with random values: floats in [-1, 1], integers in their range.
  explicit Tensor(const Shape &shape, qfuse_dtype dtype = QFUSE_F32);
  /// The same, in a random layout: permuted, with gaps, or reversed.
  static Tensor strided(const Shape &shape, qfuse_dtype dtype = QFUSE_F32);
  static Tensor of(const Shape &shape, const std::vector<double> &values,
                   qfuse_dtype dtype = QFUSE_F32);

  /// Axes of extent 1 broadcast, and leading indices are ignored.
  double operator[](Index index) const;
  void set(Index index, double value) const;
  const Tensor &fill(const std::function<double(Index)> &value) const;
  /// The view with these axes, of the same storage.
  Tensor permuted(const Shape &order) const;
  Tensor constant(bool is = true) const;

  operator const qfuse_tensor *() const;
  /// Whether the bytes around and between the elements are as they were made.
  bool gapsAreIntact() const;
  bool sameBytesAs(const Tensor &other) const {
    return *storage == *other.storage;
  }

  Shape shape;
  qfuse_dtype dtype = 0;

private:
  void allocate(int64_t elements);
  char *address(Index index) const;

  Shape strides;
  int64_t origin = 0;
  uint32_t flags = 0;
  std::shared_ptr<std::vector<char>> storage;
  mutable qfuse_tensor record = {};
};

/// A model and one context.
class Runtime {
public:
  /// With the driver's choice of kernels.
  explicit Runtime(int threads = 1,
                   const std::vector<qfuse_weight> &weights = {});
  explicit Runtime(const qfuse_model_options &options);
  Runtime(const Runtime &) = delete;
  ~Runtime();

  template <typename Kernel, typename... Operands>
  qfuse_status attempt(Kernel kernel, const std::string &spec,
                       const Operands &...operands) {
    qfuse_context_reset(context);
    lastSpec = spec;
    return kernel(context, qfuse_plan_get(context, spec.c_str()), operands...);
  }
  template <typename Kernel, typename... Operands>
  void run(Kernel kernel, const std::string &spec,
           const Operands &...operands) {
    qfuse_status status = attempt(kernel, spec, operands...);
    EXPECT_EQ(status, QFUSE_OK) << spec << " failed: " << message();
  }
  /// Compares every element of the last result; NaN must match NaN.
  void check(const Tensor &out, const std::function<double(Index)> &expected,
             double tolerance = 2e-5) const;

  std::string message() const { return qfuse_context_message(context); }
  int64_t counter(int32_t which) const {
    return qfuse_model_counter(model, which);
  }
  std::vector<qfuse_kernel_record> records() const;
  /// Whether some implementation that ran has `text` in its name.
  bool ran(const std::string &text) const;

  qfuse_model *model = nullptr;
  qfuse_context *context = nullptr;

private:
  std::string lastSpec;
};

/// Whether the driver was told to test oneDNN's kernels.
bool usingOneDNN();

/// The names of this processor's microkernels that start with one of these.
std::vector<std::string>
microkernels(std::initializer_list<const char *> prefixes);

/// A spec's key and the function that it names.
struct Activation {
  std::string key;
  double (*apply)(double);
};
const std::vector<Activation> &activations();
const Activation &randomActivation();

} // namespace test

#endif // QFUSE_TEST_RUNTIME_HARNESS_H
