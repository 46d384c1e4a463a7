//===- LookupOps.h - Functions of one byte ----------------------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_LOOKUP_LOOKUPOPS_H
#define QFUSE_DIALECT_QFUSE_IR_LOOKUP_LOOKUPOPS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

namespace mlir::qfuse {
constexpr int64_t kLookupEntries = 256;
} // namespace mlir::qfuse

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Lookup/LookupOps.h.inc"

#endif // QFUSE_DIALECT_QFUSE_IR_LOOKUP_LOOKUPOPS_H
