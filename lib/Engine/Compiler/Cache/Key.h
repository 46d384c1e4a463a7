//===- Key.h - What a compiled model depends on -----------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_CACHE_KEY_H
#define QFUSE_LIB_ENGINE_COMPILER_CACHE_KEY_H

#include "Engine/Compiler/Engine.h"
#include "llvm/Support/BLAKE3.h"

namespace mlir::qfuse::cache {

/// A cryptographic hash, so that no model can be made to pass for another.
using Key = llvm::BLAKE3Result<>;

/// qfuse's version, and a digest of the compiler's sources.
const char *getBuild();

/// Covers the compiler, the CPU, and every option that changes the model.
llvm::Expected<Key> hashSettings(const CompileOptions &options);

/// A key that grows by a model's files.
struct Fingerprint {
  /// Adds the model's own file or bytes.
  llvm::Error addModel(const ModelInput &input);

  llvm::Error addExternalData(const ModelInput &input, StringRef location);

  Key key;
  /// What has been added, as a `Source` would record it.
  std::vector<FileRecord> files = {};
};

} // namespace mlir::qfuse::cache

#endif // QFUSE_LIB_ENGINE_COMPILER_CACHE_KEY_H
