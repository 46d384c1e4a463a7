//===- Operands.h - Checks 8-bit tensors and their parameters ---*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_QUANTIZED_OPERANDS_H
#define QFUSE_RUNTIME_KERNELS_QUANTIZED_OPERANDS_H

#include "Microkernels/Routines.h"
#include "Operands/Staging.h"

#include <algorithm>
#include <cstring>

namespace qfuse::rt::int8 {

/// The longest sum of 8-bit products that cannot overflow an i32.
constexpr int64_t longestExactDepth = 33025;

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

/// `convert` of each element of `parameter`, broadcast to `extents`.
template <typename Stored, typename Convert>
auto *expand(Call &call, const View &parameter, const Dims &extents,
             Convert convert) {
  View all = parameter.broadcastTo(extents);
  int64_t count = all.count(), stride = 0;
  auto *values = call.allocate<decltype(convert(Stored()))>(count);
  auto fill = [&, all](auto offsetOf) {
    for (int64_t index = 0; index < count; ++index)
      values[index] = convert(elementAt<Stored>(all, offsetOf(index)));
  };
  // The usual strides get loops of their own, which are vectorized.
  if (!all.collapses(0, all.rank(), stride) || (stride != 0 && stride != 1))
    fill([&](int64_t index) { return all.offsetOf(index, all.rank()); });
  else if (stride)
    fill([](int64_t index) { return index; });
  else if (count)
    std::fill_n(values, count, convert(elementAt<Stored>(all, 0)));
  return values;
}

/// Copies rows of `depth` bytes, and flips them.
void copyUnsigned(const uint8_t *from, int64_t fromStride, uint8_t *to,
                  int64_t toStride, int64_t rows, int64_t depth, uint8_t flip);

/// `view` if it is u8, or else a dense copy that is flipped.
View stageUnsigned(Call &call, const View &view);

/// Reads parameters of one element each.
Quantization readQuantization(const View &scale, const View &zeroPoint);

/// An 8-bit tensor with one scale and one zero point.
struct QuantizedTensor {
  QuantizedTensor(Call &call, const qfuse_tensor *tensor,
                  const qfuse_tensor *scale, const qfuse_tensor *zeroPoint,
                  const char *name);

  View view;
  Quantization quantization;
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

#endif // QFUSE_RUNTIME_KERNELS_QUANTIZED_OPERANDS_H
