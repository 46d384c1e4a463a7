//===- Passes.h - The passes that make the entry ABI ------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_ABI_PASSES_H
#define QFUSE_LIB_TRANSFORMS_ABI_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::qfuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Transforms/ABI/Passes.h.inc"

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_ABI_PASSES_H
