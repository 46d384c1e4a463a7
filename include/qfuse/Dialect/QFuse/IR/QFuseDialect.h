//===- QFuseDialect.h - Dialect, attributes and interfaces ------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_QFUSEDIALECT_H
#define QFUSE_DIALECT_QFUSE_IR_QFUSEDIALECT_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "qfuse/Dialect/QFuse/IR/Extents.h"

#include <limits>

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h.inc"
#include "qfuse/Dialect/QFuse/IR/QFuseEnums.h.inc"
#include "qfuse/Dialect/QFuse/IR/QFuseInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "qfuse/Dialect/QFuse/IR/QFuseAttributes.h.inc"

namespace mlir::qfuse {

/// Checks that each of `operands` has rank `rank` or rank 0.
LogicalResult verifyBroadcastRanks(Operation *op, ValueRange operands,
                                   int64_t rank);

/// Marks an op each of whose result's elements depends on the same element of
/// each operand, after broadcasting.
template <typename ConcreteType>
struct Pointwise : OpTrait::TraitBase<ConcreteType, Pointwise> {
  static LogicalResult verifyTrait(Operation *op) {
    return verifyBroadcastRanks(
        op, op->getOperands(),
        cast<ShapedType>(op->getResult(0).getType()).getRank());
  }
};

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_QFUSEDIALECT_H
