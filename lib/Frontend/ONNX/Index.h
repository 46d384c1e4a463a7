//===- Index.h - Integers that may be known only at run time ----*- C++ -*-===//
//
// Extents, axes and bounds are computed with `Index`. Its arithmetic folds what
// it can, and gives equal polynomials one SSA value, so that a reshape's `-1`
// cancels to a constant and equal extents are visibly equal.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_INDEX_H
#define QFUSE_LIB_FRONTEND_ONNX_INDEX_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

#include <map>

namespace mlir::qfuse::onnx_import {

class IndexAlgebra;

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
  IndexAlgebra *getAlgebra() const { return algebra; }

private:
  friend class IndexAlgebra;
  Index(Value value, IndexAlgebra *algebra) : value(value), algebra(algebra) {}

  int64_t number = 0;
  Value value;
  IndexAlgebra *algebra = nullptr;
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

/// What is known about the values of one function, and the ops built so far.
class IndexAlgebra {
public:
  /// Coefficients by product of symbols. The empty product is the constant.
  using Polynomial = std::map<std::vector<unsigned>, int64_t>;
  enum class Kind {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Less,
    Equal,
    Broadcast,
    Wrap
  };

  explicit IndexAlgebra(ImplicitLocOpBuilder &builder) : builder(builder) {}

  /// Takes up a value, which may be one that this has made.
  Index adopt(Value value, bool isNonNegative = false);
  bool knows(Value value) const { return polynomials.contains(value); }

  /// True if `index` can be used at the insertion point.
  bool isVisible(Index index) const;

  Value materialize(Index index);
  SmallVector<Value> materialize(ArrayRef<Index> indices);
  Polynomial getPolynomial(Index index) const;
  bool isNonNegative(const Polynomial &polynomial) const;

  /// Builds `polynomial`, unless a value has it already.
  Index build(const Polynomial &polynomial);

  /// Builds an op, unless a value is known to equal it. `polynomial` is the
  /// result, where it is one.
  Index apply(Kind kind, Index lhs, Index rhs, bool isNonNegative,
              const std::optional<Polynomial> &polynomial = std::nullopt);
  Index applySelect(Index condition, Index onTrue, Index onFalse);

  /// True if `index` is the minimum of `other` and a constant above 1.
  bool isCapOf(Index index, Index other) const;

private:
  struct Symbol {
    Value value;
    bool isNonNegative;
  };
  Value create(Kind kind, Value lhs, Value rhs);

  ImplicitLocOpBuilder &builder;
  std::vector<Symbol> symbols;
  DenseMap<Value, Polynomial> polynomials;
  std::map<Polynomial, Index> byPolynomial;
  std::map<std::tuple<Kind, Polynomial, Polynomial>, Index> byOperands;
};

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_INDEX_H
