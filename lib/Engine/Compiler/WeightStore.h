//===- WeightStore.h - Weights that outlive the compiler --------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_WEIGHTSTORE_H
#define QFUSE_LIB_ENGINE_COMPILER_WEIGHTSTORE_H

#include "Engine/Host/Tensor.h"
#include "Support/FileCopy.h"
#include "mlir/IR/AsmState.h"
#include "qfuse/Pipelines/Entry.h"

namespace mlir::qfuse {

/// Keeps a module's weights once its context is gone, and tells the runtime
/// which of them it may drop after packing.
class WeightStore {
public:
  enum class Mode {
    /// Leaves the context as it is.
    Copy,
    /// Takes the context's resources.
    Take,
  };

  /// Gives the table for the runtime.
  llvm::Expected<std::vector<qfuse_weight>> add(ArrayRef<Weight> weights,
                                                Mode mode);

private:
  std::vector<AsmResourceBlob> taken;
  std::vector<Tensor> copies;
};

/// Gives back the pages of a file's copy that hold none of `weights`, such as
/// those that were folded. Nothing else may point into the copy any more.
void dropAllBut(ArrayRef<qfuse_weight> weights, const FileRecord &file);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_COMPILER_WEIGHTSTORE_H
