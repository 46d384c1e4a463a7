//===- DecoderOps.h - Fused ops of transformer decoders ---------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_DECODER_DECODEROPS_H
#define QFUSE_DIALECT_QFUSE_IR_DECODER_DECODEROPS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h.inc"

#endif // QFUSE_DIALECT_QFUSE_IR_DECODER_DECODEROPS_H
