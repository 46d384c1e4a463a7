//===- Passes.h - Lower precision -------------------------------*- C++ -*-===//

#ifndef QFUSE_QUANTIZATION_PASSES_H
#define QFUSE_QUANTIZATION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::qfuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "qfuse/Quantization/Passes.h.inc"

} // namespace mlir::qfuse

#endif // QFUSE_QUANTIZATION_PASSES_H
