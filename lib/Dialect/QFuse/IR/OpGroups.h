//===- OpGroups.h - Ops that few sources need -------------------*- C++ -*-===//
//
// These groups have headers of their own, outside QFuseOps.h and unknown to
// the dialect's class, so that a change to one rebuilds only its users.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_DIALECT_QFUSE_IR_OPGROUPS_H
#define QFUSE_DIALECT_QFUSE_IR_OPGROUPS_H

#include "mlir/IR/OperationSupport.h"

namespace mlir::qfuse {

template <typename... Ops>
void registerOps(Dialect &dialect) {
  (RegisteredOperationName::insert<Ops>(dialect), ...);
}

// Each group defines a function that calls `registerOps` on its GET_OP_LIST,
// and QFuseDialect::initialize calls that.
void registerBlockedOps(Dialect &dialect);
void registerLayerOps(Dialect &dialect);
void registerDecoderOps(Dialect &dialect);
void registerRelativeOps(Dialect &dialect);
void registerLookupOps(Dialect &dialect);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_OPGROUPS_H
