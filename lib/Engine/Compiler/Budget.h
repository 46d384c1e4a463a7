//===- Budget.h - The memory that compiling takes ---------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_BUDGET_H
#define QFUSE_LIB_ENGINE_COMPILER_BUDGET_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace mlir::qfuse {

/// What is done to a module.
enum class Work { Copy, Print, Fuse, LowerToRuntime, LowerToLLVM, EmitCode };

/// Runs `action`, which does `work`, unless that might run out of memory. New
/// constants are not counted: each is checked when it is made.
llvm::Error withMemoryFor(Work work, ModuleOp module,
                          function_ref<llvm::Error()> action);

/// Gives back what a finished compile no longer needs, before the first call
/// packs weights of that size.
void releaseCompilerMemory(uint64_t weightBytes);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_COMPILER_BUDGET_H
