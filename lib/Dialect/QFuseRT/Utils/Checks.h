//===- Checks.h - Run-time checks on extents --------------------*- C++ -*-===//

#ifndef QFUSE_LIB_DIALECT_QFUSERT_UTILS_CHECKS_H
#define QFUSE_LIB_DIALECT_QFUSERT_UTILS_CHECKS_H

#include "mlir/IR/Builders.h"

namespace mlir::qfuse {

/// Builds `cf.assert`s whose messages begin with the location. It builds none
/// for a condition that folds to true, and none of its arithmetic overflows.
class Checks {
public:
  Checks(OpBuilder &builder, Location loc) : builder(builder), loc(loc) {}

  void require(Value condition, const Twine &message);
  void requireEqual(OpFoldResult lhs, OpFoldResult rhs, const Twine &message);
  void requireNonNegative(OpFoldResult value, const Twine &message);

  /// Requires 0 <= index < extent.
  void requireIndex(OpFoldResult index, OpFoldResult extent,
                    const Twine &message);

  /// Requires that a slice of an axis lies within the axis.
  void requireSlice(OpFoldResult offset, OpFoldResult size, OpFoldResult stride,
                    OpFoldResult extent, const Twine &message);

  /// Requires that two valid shapes hold the same number of elements.
  void requireSameCount(ArrayRef<OpFoldResult> from, ArrayRef<OpFoldResult> to);

  /// The product of `factors`, or -1 if one is negative or it overflows.
  Value multiply(ArrayRef<OpFoldResult> factors);

private:
  Value get(OpFoldResult value);
  Value get(int64_t value) { return get(builder.getIndexAttr(value)); }

  OpBuilder &builder;
  Location loc;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_DIALECT_QFUSERT_UTILS_CHECKS_H
