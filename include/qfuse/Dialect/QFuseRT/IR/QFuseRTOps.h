//===- QFuseRTOps.h - Calls into the runtime, as ops ------------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSERT_IR_QFUSERTOPS_H
#define QFUSE_DIALECT_QFUSERT_IR_QFUSERTOPS_H

#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

namespace mlir::qfuse::rt {

/// Where the elements of a view lie among those of a row-major tensor.
struct Layout {
  OpFoldResult offset;
  SmallVector<OpFoldResult> sizes;
  /// Absent for row-major strides.
  std::optional<SmallVector<OpFoldResult>> strides;
};

} // namespace mlir::qfuse::rt

#include "qfuse/Dialect/QFuseRT/IR/QFuseRTDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "qfuse/Dialect/QFuseRT/IR/QFuseRTTypes.h.inc"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuseRT/IR/QFuseRTOps.h.inc"

#endif // QFUSE_DIALECT_QFUSERT_IR_QFUSERTOPS_H
