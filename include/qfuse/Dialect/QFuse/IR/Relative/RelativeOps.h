//===- RelativeOps.h - Attention with relative positions --------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_RELATIVE_RELATIVEOPS_H
#define QFUSE_DIALECT_QFUSE_IR_RELATIVE_RELATIVEOPS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Relative/RelativeOps.h.inc"

#endif // QFUSE_DIALECT_QFUSE_IR_RELATIVE_RELATIVEOPS_H
