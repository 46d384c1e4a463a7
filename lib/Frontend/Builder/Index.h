//===- Index.h - Integers that may be known only at run time ----*- C++ -*-===//
//
// Frontends compute extents, axes and bounds with `Index`. The dialect's
// `ExtentAlgebra` simplifies each step, and equal results share one SSA value.
// So a reshape's `-1` cancels to a constant, and equal extents are visibly
// equal.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_FRONTEND_BUILDER_INDEX_H
#define QFUSE_LIB_FRONTEND_BUILDER_INDEX_H

#include "mlir/IR/Builders.h"
#include "qfuse/Dialect/QFuse/Analysis/ExtentAlgebra.h"

#include <functional>

namespace mlir::qfuse {

class IndexBuilder;

/// A constant, or an SSA value of type `index`. Truth is 1 or 0.
class Index {
public:
  Index(int64_t number = 0) : number(number) {}

  bool isConstant() const { return !value; }
  bool is(int64_t other) const { return !value && number == other; }
  int64_t getConstant() const { return number; }
  Value getValue() const { return value; }

  /// True if the two are known to be equal.
  bool isSame(Index other) const {
    return value == other.value && number == other.number;
  }

  /// True if this is known to be 0 or more.
  bool isNonNegative() const;

  /// Null for a constant.
  IndexBuilder *getBuilder() const { return builder; }

  /// What this is in the algebra of its builder.
  Extent getExtent() const;

private:
  friend class IndexBuilder;
  Index(Value value, IndexBuilder *builder) : value(value), builder(builder) {}

  int64_t number = 0;
  Value value;
  IndexBuilder *builder = nullptr;
};
using Indices = SmallVector<Index>;

/// These wrap. Division rounds toward zero, and gives 0 for a divisor of 0.
Index operator+(Index lhs, Index rhs);
Index operator-(Index lhs, Index rhs);
Index operator*(Index lhs, Index rhs);
Index operator/(Index lhs, Index rhs);
Index minimum(Index lhs, Index rhs);
Index maximum(Index lhs, Index rhs);
Index less(Index lhs, Index rhs);
Index equal(Index lhs, Index rhs);
Index choose(Index condition, Index onTrue, Index onFalse);
Index product(ArrayRef<Index> factors);

/// The value of the low 32 bits, with their sign.
Index wrapToI32(Index index);

/// The extent that two extents broadcast to, given that they do.
Index broadcastExtent(Index lhs, Index rhs);

inline Index atMost(Index lhs, Index rhs) { return 1 - less(rhs, lhs); }

/// Counts a negative position from `end`.
inline Index fromEnd(Index position, Index end) {
  return choose(less(position, 0), position + end, position);
}

/// For a non-negative dividend and a positive divisor.
inline Index divideUp(Index lhs, Index rhs) { return (lhs + rhs - 1) / rhs; }

/// The quotient of two products, for a division that leaves no remainder.
Index divideProducts(Indices dividend, Indices divisor);

std::optional<SmallVector<int64_t>> getConstants(ArrayRef<Index> indices);

/// Writes the ops that compute indices, and knows which extent each value
/// holds.
class IndexBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// Indices point to their builder.
  IndexBuilder(const IndexBuilder &) = delete;

  /// Takes up a value of the IR. `isNonNegative` counts only for a value that
  /// this builder has not met.
  Index adopt(OpFoldResult value, bool isNonNegative = false);

  /// The same, for the extents that an op of the IR is given.
  Indices adoptExtents(ArrayRef<OpFoldResult> values);

  Value materialize(Index index);
  SmallVector<Value> materialize(ArrayRef<Index> indices);
  SmallVector<OpFoldResult> toMixed(ArrayRef<Index> indices);

  /// An `i1`, for an index that is 1 or 0.
  Value toBoolean(Index condition);

  /// True if `index` can be used at the insertion point.
  bool isVisible(Index index) const;

  /// The index that holds `extent`. `write` is called only if that is no
  /// constant, and no visible value holds it yet.
  Index findOrWrite(const Extent &extent, function_ref<Value()> write);

  /// Computes a polynomial from the values of its symbols.
  Index writePolynomial(const Extent &polynomial);

  ExtentAlgebra algebra;

protected:
  /// Sets an entry of one of the builder's tables, so that it can be undone.
  template <typename Map>
  void record(Map &map, const typename Map::key_type &key,
              const typename Map::mapped_type &value) {
    auto [entry, isNew] = map.try_emplace(key, value);
    if (numCheckpoints && isNew)
      journal.push_back([&map, key] { map.erase(key); });
    else if (numCheckpoints)
      journal.push_back([&map, key, old = entry->second] { map[key] = old; });
    entry->second = value;
  }

  /// What undoes each change since the oldest checkpoint that still exists.
  std::vector<std::function<void()>> journal;
  int numCheckpoints = 0;

private:
  friend class Index;

  DenseMap<Value, Extent> extentOfValue;
  std::map<Extent, Value> valueOfExtent;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_FRONTEND_BUILDER_INDEX_H
