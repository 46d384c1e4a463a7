//===- Extents.h - Which dynamic extents are the same -----------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_ANALYSIS_EXTENTS_H
#define QFUSE_DIALECT_QFUSE_ANALYSIS_EXTENTS_H

#include "mlir/IR/PatternMatch.h"
#include "qfuse/Dialect/QFuse/IR/Extents.h"

#include <map>
#include <vector>

namespace mlir::qfuse {

/// A polynomial over the symbols of one ExtentAnalysis. Equal polynomials are
/// equal numbers on every run that does not fail; unequal ones may be too.
class Extent {
public:
  Extent(int64_t value = 0);
  static Extent symbol(unsigned id);

  std::optional<int64_t> getConstant() const;
  std::optional<unsigned> getSymbol() const;

  Extent operator+(const Extent &other) const;
  Extent operator-(const Extent &other) const { return *this + other * -1; }
  Extent operator*(const Extent &other) const;
  bool operator==(const Extent &other) const { return terms == other.terms; }
  bool operator!=(const Extent &other) const { return terms != other.terms; }
  bool operator<(const Extent &other) const { return terms < other.terms; }

  /// The quotient, if `divisor` divides this as a polynomial.
  std::optional<Extent> divideExactly(const Extent &divisor) const;

  /// The coefficient of each product of symbols; none is 0.
  using Terms = std::map<std::vector<unsigned>, int64_t>;
  const Terms &getTerms() const { return terms; }

private:
  void addTerm(const std::vector<unsigned> &symbols, uint64_t coefficient);

  Terms terms;
};

/// Gives tensor axes and index values symbolic extents, on demand and with a
/// cache. Axes of function arguments that share a name in `qfuse.dims` are
/// equal. An extent holds once the op that makes it has passed its own checks.
///
/// The cache is keyed by value, so an analysis that outlives the erasure of an
/// op must be told: make it the rewriter's listener, or call `clear`.
class ExtentAnalysis : public RewriterBase::Listener {
public:
  Extent get(Axis axis);
  Extent get(OpFoldResult index);
  SmallVector<Extent, 4> getShape(Value tensor);

  bool same(Axis lhs, Axis rhs) { return get(lhs) == get(rhs); }
  bool same(Axis lhs, OpFoldResult rhs) { return get(lhs) == get(rhs); }
  bool sameShape(Value lhs, Value rhs) {
    return getShape(lhs) == getShape(rhs);
  }

  /// The extent that two extents broadcast to.
  Extent broadcast(const Extent &lhs, const Extent &rhs);

  /// True if the extent is 0 or more whatever its symbols are.
  bool isNonNegative(const Extent &extent) const;

  /// For people: `batch*12`, `broadcast(length, s3)`.
  std::string describe(const Extent &extent) const;

  void clear();
  void notifyOperationErased(Operation *op) override;
  void notifyBlockErased(Block *block) override;

private:
  enum class Kind { Unknown, Named, Broadcast, Divide, Remainder, Min, Max };
  struct Symbol {
    Kind kind;
    std::vector<Extent> arguments = {};
    std::string name = {};
    bool nonNegative = true;
  };
  using Shape = SmallVector<Extent, 4>;

  const Shape &lookUp(Value value);
  Shape compute(Value value);
  Extent computeAxis(Value tensor, int64_t axis);
  Extent computeIndex(Value index);
  Extent apply(const ExtentRule &rule);
  Extent unknown(bool nonNegative);
  Extent intern(Symbol symbol, const void *scope = nullptr);
  Extent divide(const Extent &lhs, const Extent &rhs);
  Extent extremum(Kind kind, const Extent &lhs, const Extent &rhs);

  /// A tensor's extents, or an index value as a list of one.
  DenseMap<Value, Shape> cache;
  std::vector<Symbol> symbols;
  std::map<std::tuple<Kind, std::vector<Extent>, std::string, const void *>,
           unsigned>
      interned;
};

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_ANALYSIS_EXTENTS_H
