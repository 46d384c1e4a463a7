//===- Upstream.h - To and from upstream's dialects -------------*- C++ -*-===//

#ifndef QFUSE_CONVERSION_UPSTREAM_H
#define QFUSE_CONVERSION_UPSTREAM_H

#include "mlir/Pass/Pass.h"

namespace mlir::qfuse {

/// Declares `createQFuseToLinalgPass` and `createRaisePass`.
#define GEN_PASS_DECL
#include "qfuse/Conversion/UpstreamPasses.h.inc"

void registerUpstreamConversionPasses();

} // namespace mlir::qfuse

#endif // QFUSE_CONVERSION_UPSTREAM_H
