//===- Operands.h - Checks 8-bit tensors and their parameters ---*- C++ -*-===//

#ifndef QFUSE_RUNTIME_INT8_OPERANDS_H
#define QFUSE_RUNTIME_INT8_OPERANDS_H

#include "Core/Call.h"
#include "Int8/Simd/Int8Routines.h"

#include <cstring>

namespace qfuse::rt::int8 {

/// The longest sum of 8-bit products that cannot overflow an i32.
constexpr int64_t kLongestExactDepth = 33025;

/// Checks that `view` is i8 or u8, and gives its flip.
uint8_t flipOf(const View &view);

/// Checks that `zeroPoint` has the type of `tensor`, and gives their flip.
uint8_t flipOf(const View &tensor, const View &zeroPoint);

/// Whether all of a parameter's elements are one in memory.
bool isScalar(const View &parameter);

/// Reads an element, which a mapped weight need not have aligned.
template <typename T>
T elementAt(const View &view, int64_t offset) {
  T value;
  std::memcpy(&value, view.as<char>() + offset * int64_t(sizeof(T)), sizeof(T));
  return value;
}

/// Reads parameters of one element each.
Grid readGrid(const View &scale, const View &zeroPoint);

/// An 8-bit tensor with one scale and one zero point.
struct GridTensor {
  GridTensor(Call &call, const qfuse_tensor *tensor, const qfuse_tensor *scale,
             const qfuse_tensor *zeroPoint, const char *name);

  View view;
  Grid grid;
};

/// `count` copies of `value`, that last for the call.
template <typename T>
T *allocateFilled(Call &call, int64_t count, T value) {
  T *values = call.allocate<T>(count);
  for (int64_t index = 0; index < count; ++index)
    values[index] = value;
  return values;
}

} // namespace qfuse::rt::int8

#endif // QFUSE_RUNTIME_INT8_OPERANDS_H
