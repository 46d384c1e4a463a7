//===- LayerOps.h - Group norms, recurrences and spectra --------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_LAYERS_LAYEROPS_H
#define QFUSE_DIALECT_QFUSE_IR_LAYERS_LAYEROPS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

#include "qfuse/Dialect/QFuse/IR/Layers/LayerEnums.h.inc"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h.inc"

#endif // QFUSE_DIALECT_QFUSE_IR_LAYERS_LAYEROPS_H
