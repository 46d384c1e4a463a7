//===- Extent.cpp - Polynomials over symbolic extents ---------------------===//
//
// Coefficients wrap at 64 bits, as the index arithmetic that they model does.
//
//===----------------------------------------------------------------------===//

#include "qfuse/Dialect/QFuse/Analysis/ExtentAlgebra.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>

using namespace mlir::qfuse;

Extent::Extent(int64_t value) { addTerm({}, value); }

Extent Extent::symbol(unsigned id) {
  Extent result;
  result.addTerm({id}, 1);
  return result;
}

void Extent::addTerm(const std::vector<unsigned> &symbols,
                     uint64_t coefficient) {
  int64_t &sum = terms[symbols];
  sum = static_cast<int64_t>(static_cast<uint64_t>(sum) + coefficient);
  if (sum == 0)
    terms.erase(symbols);
}

std::optional<int64_t> Extent::getConstant() const {
  if (terms.empty())
    return 0;
  if (terms.size() == 1 && terms.begin()->first.empty())
    return terms.begin()->second;
  return std::nullopt;
}

std::optional<unsigned> Extent::getSymbol() const {
  if (terms.size() == 1 && terms.begin()->first.size() == 1 &&
      terms.begin()->second == 1)
    return terms.begin()->first.front();
  return std::nullopt;
}

Extent Extent::operator+(const Extent &other) const {
  Extent result = *this;
  for (const auto &[symbols, coefficient] : other.terms)
    result.addTerm(symbols, coefficient);
  return result;
}

Extent Extent::operator*(const Extent &other) const {
  Extent result;
  for (const auto &[left, a] : terms) {
    for (const auto &[right, b] : other.terms) {
      std::vector<unsigned> symbols;
      std::merge(left.begin(), left.end(), right.begin(), right.end(),
                 std::back_inserter(symbols));
      result.addTerm(symbols, static_cast<uint64_t>(a) * b);
    }
  }
  return result;
}

/// The greatest term in graded lexicographic order.
static const Extent::Terms::value_type &leadingTerm(const Extent &extent) {
  return *llvm::max_element(extent.getTerms(),
                            [](const auto &lhs, const auto &rhs) {
                              if (lhs.first.size() != rhs.first.size())
                                return lhs.first.size() < rhs.first.size();
                              return lhs.first > rhs.first;
                            });
}

std::optional<Extent> Extent::divideExactly(const Extent &divisor) const {
  if (divisor.terms.empty())
    return std::nullopt;
  const auto &[below, denominator] = leadingTerm(divisor);
  if (denominator < 0)
    return std::nullopt;
  Extent quotient, rest = *this;
  while (!rest.terms.empty()) {
    const auto &[above, numerator] = leadingTerm(rest);
    if (numerator % denominator != 0 ||
        !std::includes(above.begin(), above.end(), below.begin(), below.end()))
      return std::nullopt;
    std::vector<unsigned> symbols;
    std::set_difference(above.begin(), above.end(), below.begin(), below.end(),
                        std::back_inserter(symbols));
    Extent term;
    term.addTerm(symbols, numerator / denominator);
    quotient = quotient + term;
    rest = rest - term * divisor;
  }
  return quotient;
}
