//===- Norms.h - Loops of group norms and softmaxes -------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_NORMS_H
#define QFUSE_RUNTIME_MICROKERNELS_NORMS_H

#include "Microkernels/Output.h"

namespace qfuse::rt {

/// The sums of some values' deviations from `center`, and of their squares.
/// The center is near the mean, so that the squares do not cancel.
template <typename T>
struct Deviations {
  T center, sum, squares;
};

/// out = activation((x - mean) * factor * scale + bias).
template <typename T>
struct Standardization {
  T mean, factor, scale, bias;
};

/// Each vector with an element for each column has room for a multiple of 16.
struct NormRoutines {
  Deviations<float> (*measureRun)(const float *in, int64_t count);
  void (*measureColumns)(const float *in, int64_t stride, int64_t rows,
                         int64_t columns, Deviations<float *> results);
  void (*standardizeRun)(const float *in, float *out, int64_t count,
                         Standardization<float>, const Activation &);
  void (*standardizeColumns)(const float *in, int64_t inStride, float *out,
                             int64_t outStride, int64_t rows, int64_t columns,
                             Standardization<float *>, const Activation &);
  /// Each takes one row, which is not empty. `in` may be `out`.
  void (*softmax)(const float *in, float *out, int64_t count);
  void (*logSoftmax)(const float *in, float *out, int64_t count);
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_MICROKERNELS_NORMS_H
