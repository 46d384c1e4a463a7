//===- Formats.h - What an output's name promises ---------------*- C++ -*-===//

#ifndef QFUSE_LIB_SUPPORT_FORMATS_H
#define QFUSE_LIB_SUPPORT_FORMATS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace mlir::qfuse {

/// What qfuse writes under a name that the user chooses.
enum class Format { MLIR, Library, JSON, Graphviz };

/// An error if the extension of `path` is known as that of another format.
llvm::Error checkExtension(llvm::StringRef path, Format format);

/// Checks the extension of each of a tool's outputs, and that none is the file
/// of its `model`. A tool does this before its work, which may take long.
llvm::Error
checkOutputs(llvm::ArrayRef<std::pair<llvm::StringRef, Format>> outputs,
             llvm::StringRef model);

/// Whether MLIR under this name is to be bytecode.
inline bool namesBytecode(llvm::StringRef path) {
  return path.ends_with_insensitive(".mlirbc");
}

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_FORMATS_H
