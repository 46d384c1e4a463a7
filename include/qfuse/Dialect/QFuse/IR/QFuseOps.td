//===- QFuseOps.td - The ops of QFuseOps.h -----------------*- tablegen -*-===//

#ifndef QFUSE_OPS_TD
#define QFUSE_OPS_TD

include "qfuse/Dialect/QFuse/IR/ShapeOps.td"
include "qfuse/Dialect/QFuse/IR/ElementwiseOps.td"
include "qfuse/Dialect/QFuse/IR/NetworkOps.td"
include "qfuse/Dialect/QFuse/IR/FusedOps.td"

#endif // QFUSE_OPS_TD
