//===- Limits.h - What the importer refuses to go beyond --------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_LIMITS_H
#define QFUSE_LIB_FRONTEND_ONNX_LIMITS_H

#include "mlir/IR/BuiltinTypeInterfaces.h"

namespace mlir::qfuse::onnx_import {

/// The newest opset of the default domain whose meaning the converters know.
constexpr int64_t kMaxOpset = 29;

constexpr int64_t kMaxRank = 12;

/// Of functions and subgraphs within each other.
constexpr int64_t kMaxNesting = 24;

/// Counted after functions are expanded.
constexpr int64_t kMaxNodes = 1'000'000;

/// Of one tensor, with extents of 0 counted as 1.
constexpr int64_t kMaxElements = int64_t(1) << 40;

/// Of a window's extents, strides, dilations and pads, and of like attributes.
constexpr int64_t kMaxWindow = int64_t(1) << 20;

/// Of the tensors in a sequence.
constexpr int64_t kMaxSequence = 1024;

/// Integer tensors of up to this many elements are computed during the import.
constexpr int64_t kMaxFolded = 64;

/// True if the static extents are non-negative and within `kMaxElements`.
inline bool isWithinLimits(ArrayRef<int64_t> shape) {
  int64_t room = kMaxElements;
  for (int64_t extent : shape) {
    if (ShapedType::isDynamic(extent) || extent == 0)
      continue;
    if (extent < 0 || extent > room)
      return false;
    room /= extent;
  }
  return true;
}

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_LIMITS_H
