//===- KernelLibraries.h - Where a user's own kernels are -------*- C++ -*-===//
//
// Only the patterns that the user names can name a library. A model cannot, so
// reading one never loads code.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_KERNELLIBRARIES_H
#define QFUSE_LIB_ENGINE_COMPILER_KERNELLIBRARIES_H

#include "Engine.h"

#include <map>

namespace mlir::qfuse {

/// Reads a file of the user's patterns as PDL, outside any pass.
llvm::Error inspectPatterns(StringRef path,
                            function_ref<void(ModuleOp)> inspect);

/// For each of the user's kernels that `object` calls: its symbol, and the
/// absolute path of its library.
llvm::Expected<std::map<std::string, std::string>>
findKernelLibraries(StringRef object, const CompileOptions &options);

/// Loads those libraries, and gives a `resolveSymbol` that also knows their
/// kernels. They stay loaded as long as a copy of it lives.
llvm::Expected<std::function<void *(StringRef)>>
openKernelLibraries(StringRef object, const CompileOptions &options);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_COMPILER_KERNELLIBRARIES_H
