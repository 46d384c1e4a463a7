//===- Concatenations.h - Which concatenations share a buffer ---*- C++ -*-===//

#ifndef QFUSE_LIB_CONVERSION_QFUSETORT_CONCATENATIONS_H
#define QFUSE_LIB_CONVERSION_QFUSETORT_CONCATENATIONS_H

#include "Views.h"

#include <deque>

namespace mlir::qfuse {

/// Tensors that lie side by side in one buffer.
struct ConcatGroup {
  int64_t axis;
  SmallVector<Value> pieces;
  /// The buffer, from the first write on, and where each piece starts and the
  /// last one ends.
  std::optional<View> whole = {};
  Quantities bounds = {};
  SmallVector<bool> written = {};

  /// The view of the pieces [begin, end).
  View getPart(ViewBuilder &b, size_t begin, size_t end);

  /// The view to write a piece to. Makes the buffer if there is none.
  View claim(ViewBuilder &b, size_t piece, const Quantities &sizes);
};

/// The pieces [begin, end) of a group.
struct ConcatRange {
  ConcatGroup *group = nullptr;
  size_t begin = 0, end = 0;
};

/// Groups the concatenations of one block. One whose pieces are a run of those
/// of a later one is a view of it, so a chain that grows, as in a DenseNet,
/// writes each piece once.
class ConcatPlan {
public:
  explicit ConcatPlan(Block &block);

  ConcatRange getRange(Operation *concat) const { return ranges.at(concat); }

  /// The place where `piece` can be computed; its group is null if there is
  /// none. Pieces that have other users stay dense for their sake.
  ConcatRange getPlace(Value piece) const;

private:
  std::deque<ConcatGroup> groups;
  DenseMap<Operation *, ConcatRange> ranges;
  DenseMap<Value, ConcatRange> places;
};

/// Makes a tree of each concatenation that has too many pieces for one buffer.
void splitLongConcatenations(Operation *root);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_CONVERSION_QFUSETORT_CONCATENATIONS_H
