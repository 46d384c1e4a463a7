//===- Contract.cpp - The error bounds of docs/numerics.md ----------------===//

#include "Contract.h"

#include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

static double getLimit(Operation *op, qfuse_dtype type, int32_t precision) {
  if (isa<QuantizeTransposeOp, TransposeDequantizeOp>(op))
    return 0;
  if (auto product = dyn_cast<BlockedMatMulOp>(op);
      product && (product.getInt8() || precision == QFUSE_PRECISION_INT8))
    return 5e-2;
  switch (type) {
  case QFUSE_F64:
    return 1e-10;
  case QFUSE_F32:
    return precision == QFUSE_PRECISION_BF16 ? 3e-2 : 1e-4;
  case QFUSE_F16:
    return 4e-3;
  case QFUSE_BF16:
    return 3e-2;
  default:
    // A requantized value, or else an integer sum.
    return qfuse_dtype_size(type) <= 2 ? 1 : 0;
  }
}

Deviation mlir::qfuse::measureDeviation(Operation *op, const Tensor &got,
                                        const Tensor &wanted,
                                        int32_t precision) {
  Deviation deviation;
  deviation.limit = getLimit(op, got.getType(), precision);
  bool keepsNonFinite = !isa<BlockedMatMulOp, FusedMatMulOp, FusedConvOp>(op);
  double largest = 0;
  for (int64_t i = 0, count = got.size(); i < count; ++i) {
    double has = got.getDouble(i), should = wanted.getDouble(i);
    if (std::isfinite(should))
      largest = std::max(largest, std::abs(should));
    else if (!keepsNonFinite)
      continue;
    if (has == should || (std::isnan(has) && std::isnan(should)))
      continue;
    double error = std::isnan(has - should) ? INFINITY : std::abs(has - should);
    if (error > deviation.error) {
      deviation.error = error;
      deviation.worst = i;
    }
  }
  if (got.isFloat() && largest > 0)
    deviation.error /= largest;
  return deviation;
}
