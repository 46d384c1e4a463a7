//===- MomentOps.h - A norm by its two moments ------------------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_MOMENTS_MOMENTOPS_H
#define QFUSE_DIALECT_QFUSE_IR_MOMENTS_MOMENTOPS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Moments/MomentOps.h.inc"

#endif // QFUSE_DIALECT_QFUSE_IR_MOMENTS_MOMENTOPS_H
