//===- Sequences.h - Sequences of tensors -----------------------*- C++ -*-===//
//
// A sequence is a placeholder op whose operands are its parts. Converters read
// those, so it never has a user, and goes with the other dead ops. A part is a
// tensor, or the placeholder of a run: tensors whose number is known only at
// run time.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_SEQUENCES_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_SEQUENCES_H

#include "Frontend/ONNX/Utils/Iteration.h"
#include "Frontend/ONNX/Utils/ScalarLoops.h"

namespace mlir::qfuse::onnx_import {

inline bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

struct Sequence {
  static Sequence of(Value placeholder);

  /// The placeholder; null on failure.
  Value pack(TensorBuilder &b) const;

  /// True if the parts are all tensors.
  bool isFixed() const { return llvm::all_of(parts, isTensor); }

  Type elementType;
  SmallVector<Value> parts;
};

/// Tensors that are slices of one along an axis.
struct Run {
  /// Nothing for the part that stands for what earlier iterations of a loop
  /// have left, which makes the builder fail.
  static std::optional<Run> of(TensorBuilder &b, Value part);
  Value pack(TensorBuilder &b) const;

  Index size(TensorBuilder &b) const { return b.extent(table, 0); }

  /// The bounds are the caller's to check.
  Value at(TensorBuilder &b, Index position) const;

  /// `table` has a row for each slice: its start, and its length or else the
  /// extents that it is reshaped to. Then `data` is a vector.
  Value data, table;
  int64_t axis;
  bool isFlat;

  /// The extents that all the tensors have. It may lack `axis`.
  RankedTensorType type;
};

/// Builds a run by adding tensors to a vector, whose room doubles when it is
/// full. So a loop can carry its state, and stack its rows.
class RunWriter {
public:
  /// The vector, and how much of it is used.
  static State start(TensorBuilder &b, Type elementType);

  RunWriter(TensorBuilder &b, ValueRange state)
      : b(b), data(state[0]), used(maximum(b.element(state[1]), 0)) {}

  /// Gives the rows of the table. The tensors must have one rank.
  Value append(ArrayRef<Value> tensors);
  State getState() const { return {data, b.fromIndex(used)}; }

  /// The type that the tensors so far have in common.
  RankedTensorType type;

private:
  TensorBuilder &b;
  Value data;
  Index used;
};

/// A part that a loop's body may pass on, but not read.
Value makeEarlierPart(TensorBuilder &b);

/// The type that both can be cast to, or null.
RankedTensorType joinTypes(RankedTensorType lhs, RankedTensorType rhs);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_SEQUENCES_H
