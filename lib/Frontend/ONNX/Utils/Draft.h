//===- Draft.h - Building ops on trial --------------------------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_DRAFT_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_DRAFT_H

#include "Frontend/Builder/TensorBuilder.h"

namespace mlir::qfuse::onnx_import {

/// All that a builder knows at one time, including whether it has failed.
class Checkpoint {
public:
  explicit Checkpoint(TensorBuilder &b);

  /// Takes the builder back. Indices that were made since become invalid.
  void restore();

private:
  TensorBuilder &b;
  TensorBuilder saved;
};

/// While one exists, the builder writes into a block of its own. Then that is
/// erased, and the builder forgets it and any failure in it.
class Draft {
public:
  explicit Draft(TensorBuilder &b);
  Draft(const Draft &) = delete;
  ~Draft();

  /// True if `index` is computed in the draft.
  bool holds(Index index) const;

private:
  Checkpoint start;
  Operation *holder;
};

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_DRAFT_H
