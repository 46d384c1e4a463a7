//===- OpGroups.h - Registering the ops, group by group ---------*- C++ -*-===//
//
// The dialect's class does not know the groups, so that adding one does not
// rebuild every source.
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
void registerShapeOps(Dialect &dialect);
void registerElementwiseOps(Dialect &dialect);
void registerNetworkOps(Dialect &dialect);
void registerFusedOps(Dialect &dialect);
void registerQuantizedOps(Dialect &dialect);
void registerBlockedOps(Dialect &dialect);
void registerLayerOps(Dialect &dialect);
void registerDecoderOps(Dialect &dialect);
void registerRelativeOps(Dialect &dialect);
void registerLookupOps(Dialect &dialect);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_OPGROUPS_H
