//===- Extrema.h - The least and greatest of a kernel's results -*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_EXTREMA_H
#define QFUSE_RUNTIME_KERNELS_EXTREMA_H

#include "Core/Call.h"

namespace qfuse::rt {

/// Finds the range that dynamic quantization needs. A kernel shows it each part
/// of the result while that is still in the cache of the thread that wrote it.
class Extrema {
public:
  Extrema(Call &call, const qfuse_tensor *least, const qfuse_tensor *greatest);

  void include(const float *values, int64_t rows, int64_t columns,
               int64_t stride, int thread) const;
  /// Writes the extrema of `whole`, and reads it first unless all of it has
  /// been included.
  void commit(const View &whole) const;

private:
  struct Part {
    float bounds[2];
    int64_t count;
  };

  Call &call;
  View least, greatest;
  PerThread<Part> parts{call, 1};
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_EXTREMA_H
