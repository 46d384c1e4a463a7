//===- Extents.h - Which dynamic extents are the same -----------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_ANALYSIS_EXTENTS_H
#define QFUSE_DIALECT_QFUSE_ANALYSIS_EXTENTS_H

#include "mlir/IR/PatternMatch.h"
#include "qfuse/Dialect/QFuse/Analysis/ExtentAlgebra.h"
#include "qfuse/Dialect/QFuse/IR/Extents.h"

namespace mlir::qfuse {

/// Gives tensor axes and index values symbolic extents, on demand and with a
/// cache. Axes of function arguments that share a name in `qfuse.dims` are
/// equal. An extent holds once the op that makes it has passed its own checks.
///
/// The cache is keyed by value, so an analysis that outlives the erasure of an
/// op must be told: make it the rewriter's listener, or call `clear`.
class ExtentAnalysis : public ExtentAlgebra, public RewriterBase::Listener {
public:
  Extent get(Axis axis);
  Extent get(OpFoldResult index);
  SmallVector<Extent, 4> getShape(Value tensor);

  bool same(Axis lhs, Axis rhs) { return get(lhs) == get(rhs); }
  bool same(Axis lhs, OpFoldResult rhs) { return get(lhs) == get(rhs); }
  bool sameShape(Value lhs, Value rhs) {
    return getShape(lhs) == getShape(rhs);
  }

  void clear();
  void notifyOperationErased(Operation *op) override;
  void notifyBlockErased(Block *block) override;

private:
  using Shape = SmallVector<Extent, 4>;

  const Shape &lookUp(Value value);
  Shape compute(Value value);
  Extent computeAxis(Value tensor, int64_t axis);
  Extent computeIndex(Value index);
  Extent apply(const ExtentRule &rule);

  /// A tensor's extents, or an index value as a list of one.
  DenseMap<Value, Shape> cache;
};

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_ANALYSIS_EXTENTS_H
