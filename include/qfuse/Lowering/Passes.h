//===- Passes.h - From fused ops to the LLVM dialect ------------*- C++ -*-===//

#ifndef QFUSE_LOWERING_PASSES_H
#define QFUSE_LOWERING_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::qfuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "qfuse/Lowering/Passes.h.inc"

} // namespace mlir::qfuse

#endif // QFUSE_LOWERING_PASSES_H
