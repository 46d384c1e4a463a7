//===- Contract.h - The error bounds of docs/numerics.md --------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_DRIVER_CONTRACT_H
#define QFUSE_LIB_ENGINE_DRIVER_CONTRACT_H

#include "Engine/Host/Tensor.h"
#include "mlir/IR/Operation.h"

namespace mlir::qfuse {

/// How far a fused op's result is from its decomposition's: in steps for
/// integers, and for floats as a share of the largest finite value wanted.
struct Deviation {
  double error = 0;
  double limit = 0;
  /// The element that is furthest off.
  int64_t worst = 0;

  bool isAllowed() const { return error <= limit; }
};

/// `got` and `wanted` have one type and shape.
Deviation measureDeviation(Operation *op, const Tensor &got,
                           const Tensor &wanted, int32_t precision);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_DRIVER_CONTRACT_H
