//===- Upstream.h - To and from upstream's dialects -------------*- C++ -*-===//

#ifndef QFUSE_CONVERSION_UPSTREAM_H
#define QFUSE_CONVERSION_UPSTREAM_H

#include "mlir/Pass/Pass.h"

namespace mlir::qfuse {

/// Declares `createQFuseToLinalgPass`, `createRaisePass` and their like.
#define GEN_PASS_DECL
#include "qfuse/Conversion/UpstreamPasses.h.inc"

/// Raises a module, and has upstream's passes lower what is left of TOSA and
/// the quant dialect. Quantized arguments and results become their storage.
void buildRaisePipeline(OpPassManager &pm);

void registerUpstreamConversionPasses();

} // namespace mlir::qfuse

#endif // QFUSE_CONVERSION_UPSTREAM_H
