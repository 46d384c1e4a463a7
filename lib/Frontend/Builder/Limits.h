//===- Limits.h - The sizes that no frontend goes beyond --------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_BUILDER_LIMITS_H
#define QFUSE_LIB_FRONTEND_BUILDER_LIMITS_H

#include "mlir/IR/BuiltinTypeInterfaces.h"

namespace mlir::qfuse {

/// Of one tensor, with extents of 0 counted as 1.
constexpr int64_t kMaxElements = int64_t(1) << 40;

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

} // namespace mlir::qfuse

#endif // QFUSE_LIB_FRONTEND_BUILDER_LIMITS_H
