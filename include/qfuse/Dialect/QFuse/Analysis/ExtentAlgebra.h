//===- ExtentAlgebra.h - Arithmetic on symbolic extents ---------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_ANALYSIS_EXTENTALGEBRA_H
#define QFUSE_DIALECT_QFUSE_ANALYSIS_EXTENTALGEBRA_H

#include "mlir/Support/LLVM.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace mlir::qfuse {

/// A polynomial over the symbols of one ExtentAlgebra. Equal polynomials are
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

/// The symbols that extents are made of, and the rules that simplify them. It
/// knows no IR: `ExtentAnalysis` reads extents from ops with it, and the
/// frontends decide with it which ops they need to write.
///
/// A result that is no polynomial of the operands becomes a symbol, and equal
/// operands give the same symbol.
class ExtentAlgebra {
public:
  /// A symbol that equals no other.
  Extent unknown(bool nonNegative);

  /// The symbol of the axes that have `name` within `scope`.
  Extent named(StringRef name, const void *scope);

  /// `extent`, or a new symbol if it has too many terms or factors. This keeps
  /// the cost of each step constant, however long a chain of arithmetic is.
  Extent limitSize(Extent extent, bool nonNegative);

  /// These wrap at 64 bits, and limit their result's size.
  Extent add(const Extent &lhs, const Extent &rhs);
  Extent subtract(const Extent &lhs, const Extent &rhs);
  Extent multiply(const Extent &lhs, const Extent &rhs);

  /// These round toward zero, and assume a divisor other than 0.
  Extent divide(const Extent &lhs, const Extent &rhs);
  Extent remainder(const Extent &lhs, const Extent &rhs);

  /// The quotient, if the division is known to leave no remainder.
  static std::optional<Extent> divideExactly(const Extent &lhs,
                                             const Extent &rhs);

  Extent minimum(const Extent &lhs, const Extent &rhs);
  Extent maximum(const Extent &lhs, const Extent &rhs);

  /// The extent that two extents broadcast to.
  Extent broadcast(const Extent &lhs, const Extent &rhs);

  /// Truth is 1 or 0.
  Extent less(const Extent &lhs, const Extent &rhs);
  Extent equal(const Extent &lhs, const Extent &rhs);
  Extent select(const Extent &condition, const Extent &onTrue,
                const Extent &onFalse);

  /// The value of the low 32 bits, with their sign.
  Extent wrapToI32(const Extent &extent);

  /// True if the extent is 0 or more whatever its symbols are.
  bool isNonNegative(const Extent &extent) const;

  /// For people: `batch*12`, `broadcast(length, s3)`.
  std::string describe(const Extent &extent) const;

protected:
  void forgetSymbols();

private:
  /// A symbol is a function of its arguments, or has only a name, or neither.
  struct Symbol {
    std::string name;
    std::vector<Extent> arguments;
    bool nonNegative;
  };

  Extent intern(Symbol symbol, const void *scope = nullptr);

  /// The arguments of `function`, if `extent` is its result.
  ArrayRef<Extent> getArguments(const Extent &extent, StringRef function) const;

  bool hasOnlyPositiveTerms(const Extent &extent) const;

  /// True if `lhs <= rhs` is known, or `lhs < rhs` with `isStrict`.
  bool isOrdered(const Extent &lhs, const Extent &rhs,
                 bool isStrict = false) const;

  Extent extremum(bool isMax, const Extent &lhs, const Extent &rhs);

  std::vector<Symbol> symbols;
  std::map<std::tuple<std::string, std::vector<Extent>, const void *>, unsigned>
      interned;
};

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_ANALYSIS_EXTENTALGEBRA_H
