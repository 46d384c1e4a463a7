//===- Passes.h - Lower precision -------------------------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_PRECISION_PASSES_H
#define QFUSE_LIB_TRANSFORMS_PRECISION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::qfuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Transforms/Precision/Passes.h.inc"

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_PRECISION_PASSES_H
