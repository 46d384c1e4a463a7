//===- View.h - A checked, strided view of a tensor -------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_VIEW_H
#define QFUSE_RUNTIME_CORE_VIEW_H

#include "Core/Support.h"

#include <array>

namespace qfuse::rt {

/// Extents or strides.
class Dims {
public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> list) {
    for (int64_t value : list)
      append(value);
  }
  Dims(int size, int64_t value) : length(size) { values.fill(value); }

  int size() const { return length; }
  /// A negative index counts from the end.
  int64_t &operator[](int i) { return values[i < 0 ? i + length : i]; }
  int64_t operator[](int i) const { return values[i < 0 ? i + length : i]; }
  const int64_t *begin() const { return values.data(); }
  const int64_t *end() const { return values.data() + length; }

  void append(int64_t value) { values[length++] = value; }
  void insert(int index, int64_t value);
  void erase(int index);
  /// The product of the values in [first, last).
  int64_t product(int first, int last) const;

  bool operator==(const Dims &other) const;
  bool operator!=(const Dims &other) const { return !(*this == other); }

private:
  // Kernels may add two axes of their own.
  std::array<int64_t, QFUSE_MAX_RANK + 2> values{};
  int length = 0;
};

/// As in "[2, 3]".
std::string toString(const Dims &dims);
const char *dtypeName(qfuse_dtype dtype);

struct View {
  void *data = nullptr;
  /// 0 for an optional operand that is absent.
  qfuse_dtype dtype = 0;
  bool constant = false;
  Dims extents, strides;
  /// The operand's name, for messages.
  const char *name = "a temporary";

  /// Checks a record that came through the C interface.
  static View of(const qfuse_tensor *tensor, const char *name);
  static View ofOptional(const qfuse_tensor *tensor, const char *name) {
    return tensor ? of(tensor, name) : View();
  }
  static View dense(void *data, qfuse_dtype dtype, const Dims &extents);

  explicit operator bool() const { return dtype != 0; }
  template <typename T>
  T *as() const {
    return static_cast<T *>(data);
  }
  int rank() const { return extents.size(); }
  int64_t count() const { return extents.product(0, rank()); }
  int64_t elementSize() const { return qfuse_dtype_size(dtype); }
  int64_t bytes() const { return count() * elementSize(); }
  bool isFloat() const { return dtype == QFUSE_F32 || dtype == QFUSE_BF16; }

  /// Whether it is row-major with no gaps.
  bool isDense() const;
  /// Whether the elements along the last axis are adjacent.
  bool hasDenseRows() const { return extents[-1] <= 1 || strides[-1] == 1; }
  /// Whether the axes in [first, last) step through memory as one axis would;
  /// if so, `stride` is that axis's.
  bool collapses(int first, int last, int64_t &stride) const;
  /// The offset in elements of the `index`th position of the first `axes` axes.
  int64_t offsetOf(int64_t index, int axes) const;

  /// Repeats axes of extent 1, and adds leading ones, to reach `target`.
  View broadcastTo(const Dims &target) const;
  /// Gives extent 1 to the axes of stride 0.
  View withoutRepeats() const;
  /// Axis i of the result is axis `order[i]` of this.
  View permuted(const Dims &order) const;
  /// Adds an axis of extent 1.
  View withAxis(int axis) const;
  /// Keeps `count` positions of `axis`, from `first`.
  View sliced(int axis, int64_t first, int64_t count) const;

  void requireType(std::initializer_list<qfuse_dtype> allowed) const;
  void requireFloat() const { requireType({QFUSE_F32, QFUSE_BF16}); }
  void requireRank(int lowest, int highest = QFUSE_MAX_RANK) const;
  void requireExtents(const Dims &expected) const;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_VIEW_H
