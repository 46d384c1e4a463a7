//===- Draft.h - Building ops on trial --------------------------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_DRAFT_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_DRAFT_H

#include "Frontend/Builder/TensorBuilder.h"

namespace mlir::qfuse {

/// All that a builder knows at one time, including whether it has failed. Its
/// cost grows with what is built while it exists, and not with what came
/// before.
class TensorBuilder::Checkpoint {
public:
  explicit Checkpoint(TensorBuilder &b);
  Checkpoint(const Checkpoint &) = delete;
  ~Checkpoint();

  /// Takes the builder back. Indices that were made since become invalid.
  void restore();

private:
  TensorBuilder &b;
  size_t journalSize;
  InsertPoint insertionPoint;
  Location loc;
  std::string subject, failure;
  bool hasRoundedNumber;
};

} // namespace mlir::qfuse

namespace mlir::qfuse::onnx_import {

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
  TensorBuilder::Checkpoint start;
  Operation *holder;
};

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_DRAFT_H
