//===- Sorting.h - Sort keys, and binary heaps in tensors -------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_SORTING_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_SORTING_H

#include "Frontend/ONNX/Utils/ScalarLoops.h"

namespace mlir::qfuse::onnx_import {

/// Signed integers of 32 or 64 bits that are ordered as the elements are. The
/// two zeros are equal, and so are all NaNs, which lie above the numbers.
Value getSortKeys(TensorBuilder &b, Value x);

/// The words of one element of a heap.
using Entry = Indices;

/// One row of a tensor of i64 with the axes row, slot and word. Each method
/// takes that tensor, and those that change it return the new one.
struct Heap {
  Entry get(Value heaps, Index slot) const;
  Value put(Value heaps, Index slot, const Entry &entry) const;

  /// Puts `entry` in the place of slot `hole`, and moves it down to its own.
  Value sink(Value heaps, Index size, Index hole, const Entry &entry) const;

  /// Makes a heap of the first `size` slots.
  Value arrange(Value heaps, Index size) const;

  /// Sorts a heap, so that its root comes last.
  Value sort(Value heaps, Index size) const;

  TensorBuilder &b;
  Index row;
  /// 1 if the first entry belongs nearer the root than the second, else 0.
  std::function<Index(const Entry &, const Entry &)> isAbove;
};

/// Entries that hold a sort key and the position that breaks its ties. A key of
/// 32 bits shares one word with the position.
class KeyedEntries {
public:
  /// The positions are below `length`.
  KeyedEntries(TensorBuilder &b, Value keys, Index length);

  Value makeHeaps(Index rows, Index slots) const;
  Entry make(Index key, Index position) const;
  Index getKey(const Entry &entry) const;
  Index getPosition(const Entry &entry) const;

  /// The position in each slot of each row.
  Value getPositions(Value heaps) const;

  static Index isLess(const Entry &lhs, const Entry &rhs);

private:
  TensorBuilder &b;
  bool isPacked;
};

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_SORTING_H
