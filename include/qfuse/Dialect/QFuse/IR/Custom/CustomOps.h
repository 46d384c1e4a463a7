//===- CustomOps.h - A user's own fused op ----------------------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_CUSTOM_CUSTOMOPS_H
#define QFUSE_DIALECT_QFUSE_IR_CUSTOM_CUSTOMOPS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.h.inc"

#endif // QFUSE_DIALECT_QFUSE_IR_CUSTOM_CUSTOMOPS_H
