//===- Globals.h - Weights that ml_program holds ----------------*- C++ -*-===//

#ifndef QFUSE_LIB_PIPELINES_RAISE_GLOBALS_H
#define QFUSE_LIB_PIPELINES_RAISE_GLOBALS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qfuse {

/// Turns each load of an `ml_program.global` into a constant, and erases the
/// globals. It is an error if one is written, or is read and has no value.
LogicalResult inlineGlobals(ModuleOp module);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_PIPELINES_RAISE_GLOBALS_H
