//===- QFuseOps.h - Primitives and fused ops on floats ----------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_QFUSEOPS_H
#define QFUSE_DIALECT_QFUSE_IR_QFUSEOPS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/ShapeOps.h.inc"
#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/ElementwiseOps.h.inc"
#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/NetworkOps.h.inc"
#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/FusedOps.h.inc"

#endif // QFUSE_DIALECT_QFUSE_IR_QFUSEOPS_H
