//===- Entry.h - A compiled model in the cache ------------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_CACHE_ENTRY_H
#define QFUSE_LIB_ENGINE_COMPILER_CACHE_ENTRY_H

#include "Engine/Compiler/Program.h"
#include "Folder.h"

namespace mlir::qfuse::cache {

/// Stores the code and the weights of `program`.
llvm::Error storeEntry(const Folder &folder, const Key &key,
                       const Program &program, StringRef object);

/// Makes a model of what `storeEntry` wrote.
llvm::Expected<Model> loadEntry(const Contents &contents,
                                const CompileOptions &options);

} // namespace mlir::qfuse::cache

#endif // QFUSE_LIB_ENGINE_COMPILER_CACHE_ENTRY_H
