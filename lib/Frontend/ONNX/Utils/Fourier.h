//===- Fourier.h - The fast Fourier transform -------------------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_FOURIER_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_FOURIER_H

#include "Frontend/ONNX/Utils/ScalarLoops.h"

namespace mlir::qfuse::onnx_import {

/// Two scalars of f64.
struct Complex {
  Value real, imaginary;
};

/// The transforms of `outer` by `inner` signals.
struct Transforms {
  Index outer, inner;
  /// The length of a transform, which is positive, and how many of its first
  /// samples are read. The others are 0.
  Index length, samples;
  /// How many of the first bins are wanted, and 1 or 2 parts of each.
  Index bins;
  int64_t parts;
  bool isInverse;
  /// f32 or f64.
  Type resultType;
};

/// Gives a tensor with the axes outer, bin, inner and part, in O(n log n) for
/// any length. `read` takes an outer position, a sample and an inner position.
Value buildTransforms(TensorBuilder &b, const Transforms &transforms,
                      function_ref<Complex(Index, Index, Index)> read);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_FOURIER_H
