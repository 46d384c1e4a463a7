//===- ExtentAlgebra.cpp - Arithmetic on symbolic extents -----------------===//

#include "qfuse/Dialect/QFuse/Analysis/ExtentAlgebra.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <set>

using namespace mlir;
using namespace mlir::qfuse;

static constexpr size_t kMostTerms = 16;
static constexpr size_t kHighestDegree = 16;

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

Extent ExtentAlgebra::unknown(bool nonNegative) {
  symbols.push_back({{}, {}, nonNegative});
  return Extent::symbol(symbols.size() - 1);
}

Extent ExtentAlgebra::named(StringRef name, const void *scope) {
  return intern({name.str(), {}, true}, scope);
}

Extent ExtentAlgebra::intern(Symbol symbol, const void *scope) {
  auto [entry, isNew] = interned.try_emplace(
      {symbol.name, symbol.arguments, scope}, symbols.size());
  if (isNew)
    symbols.push_back(std::move(symbol));
  return Extent::symbol(entry->second);
}

ArrayRef<Extent> ExtentAlgebra::getArguments(const Extent &extent,
                                             StringRef function) const {
  std::optional<unsigned> id = extent.getSymbol();
  if (!id || symbols[*id].name != function)
    return {};
  return symbols[*id].arguments;
}

Extent ExtentAlgebra::limitSize(Extent extent, bool nonNegative) {
  if (extent.getTerms().size() > kMostTerms ||
      llvm::any_of(extent.getTerms(), [](const auto &term) {
        return term.first.size() > kHighestDegree;
      }))
    return unknown(nonNegative);
  return extent;
}

void ExtentAlgebra::forgetSymbols() {
  symbols.clear();
  interned.clear();
}

std::string ExtentAlgebra::describe(const Extent &extent) const {
  auto describeSymbol = [&](unsigned id) -> std::string {
    const Symbol &symbol = symbols[id];
    if (symbol.arguments.empty())
      return symbol.name.empty() ? "s" + std::to_string(id) : symbol.name;
    SmallVector<std::string> arguments;
    for (const Extent &argument : symbol.arguments)
      arguments.push_back(describe(argument));
    return symbol.name + "(" + llvm::join(arguments, ", ") + ")";
  };
  SmallVector<std::string> terms;
  for (const auto &[ids, coefficient] : extent.getTerms()) {
    auto factors = llvm::map_to_vector(ids, describeSymbol);
    if (coefficient != 1 || ids.empty())
      factors.push_back(std::to_string(coefficient));
    terms.push_back(llvm::join(factors, "*"));
  }
  return terms.empty() ? "0" : llvm::join(terms, " + ");
}

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

/// True if the extents of real tensors do not make `extent` wrap. A product of
/// different extents counts elements, and is safe. A high power or a huge
/// coefficient is more likely part of a hash, which is meant to wrap.
static bool staysInRange(const Extent &extent) {
  return llvm::all_of(extent.getTerms(), [](const auto &term) {
    int64_t power = 0;
    for (unsigned id : term.first)
      power = std::max<int64_t>(power, llvm::count(term.first, id));
    int64_t limit = power < 2 ? INT32_MAX : UINT16_MAX;
    return power < 4 && term.second >= -limit && term.second <= limit;
  });
}

bool ExtentAlgebra::hasOnlyPositiveTerms(const Extent &extent) const {
  return llvm::all_of(extent.getTerms(), [&](const auto &term) {
    return term.second > 0 && llvm::all_of(term.first, [&](unsigned id) {
             return symbols[id].nonNegative;
           });
  });
}

bool ExtentAlgebra::isNonNegative(const Extent &extent) const {
  return hasOnlyPositiveTerms(extent) &&
         (extent.getConstant() || staysInRange(extent));
}

bool ExtentAlgebra::isOrdered(const Extent &lhs, const Extent &rhs,
                              bool isStrict) const {
  std::optional<int64_t> low = lhs.getConstant(), high = rhs.getConstant();
  if (low && high)
    return isStrict ? *low < *high : *low <= *high;
  if (low && *low < 0 && isNonNegative(rhs))
    return true;
  if (lhs == rhs)
    return !isStrict;
  return staysInRange(lhs) && staysInRange(rhs) &&
         hasOnlyPositiveTerms(rhs - lhs - isStrict);
}

Extent ExtentAlgebra::less(const Extent &lhs, const Extent &rhs) {
  if (isOrdered(lhs, rhs, /*isStrict=*/true))
    return 1;
  return isOrdered(rhs, lhs) ? 0 : intern({"less", {lhs, rhs}, true});
}

Extent ExtentAlgebra::equal(const Extent &lhs, const Extent &rhs) {
  if (lhs == rhs)
    return 1;
  if (isOrdered(lhs, rhs, /*isStrict=*/true) ||
      isOrdered(rhs, lhs, /*isStrict=*/true))
    return 0;
  return intern({"equal", {std::min(lhs, rhs), std::max(lhs, rhs)}, true});
}

Extent ExtentAlgebra::select(const Extent &condition, const Extent &onTrue,
                             const Extent &onFalse) {
  if (condition.getConstant() || onTrue == onFalse)
    return condition == 0 ? onFalse : onTrue;
  return intern({"select",
                 {condition, onTrue, onFalse},
                 isNonNegative(onTrue) && isNonNegative(onFalse)});
}

Extent ExtentAlgebra::extremum(bool isMax, const Extent &lhs,
                               const Extent &rhs) {
  if (isOrdered(lhs, rhs))
    return isMax ? rhs : lhs;
  if (isOrdered(rhs, lhs))
    return isMax ? lhs : rhs;
  StringRef function = isMax ? "max" : "min";
  if (llvm::is_contained(getArguments(lhs, function), rhs))
    return lhs;
  if (llvm::is_contained(getArguments(rhs, function), lhs))
    return rhs;
  bool nonNegative = isMax ? isNonNegative(lhs) || isNonNegative(rhs)
                           : isNonNegative(lhs) && isNonNegative(rhs);
  return intern(
      {function.str(), {std::min(lhs, rhs), std::max(lhs, rhs)}, nonNegative});
}

Extent ExtentAlgebra::minimum(const Extent &lhs, const Extent &rhs) {
  return extremum(/*isMax=*/false, lhs, rhs);
}

Extent ExtentAlgebra::maximum(const Extent &lhs, const Extent &rhs) {
  return extremum(/*isMax=*/true, lhs, rhs);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Extent ExtentAlgebra::add(const Extent &lhs, const Extent &rhs) {
  return limitSize(lhs + rhs, /*nonNegative=*/false);
}

Extent ExtentAlgebra::subtract(const Extent &lhs, const Extent &rhs) {
  return limitSize(lhs - rhs, /*nonNegative=*/false);
}

Extent ExtentAlgebra::multiply(const Extent &lhs, const Extent &rhs) {
  return limitSize(lhs * rhs, /*nonNegative=*/false);
}

std::optional<Extent> ExtentAlgebra::divideExactly(const Extent &lhs,
                                                   const Extent &rhs) {
  // A product that has wrapped is no multiple of its factors.
  if (!lhs.getConstant() && !staysInRange(lhs) && rhs != 1)
    return std::nullopt;
  return lhs.divideExactly(rhs);
}

Extent ExtentAlgebra::divide(const Extent &lhs, const Extent &rhs) {
  if (rhs == -1)
    return lhs * -1;
  if (std::optional<Extent> quotient = divideExactly(lhs, rhs))
    return *quotient;
  std::optional<int64_t> above = lhs.getConstant(), below = rhs.getConstant();
  if (above && below && *below != 0)
    return *above / *below;
  return intern({"div", {lhs, rhs}, isNonNegative(lhs) && isNonNegative(rhs)});
}

Extent ExtentAlgebra::remainder(const Extent &lhs, const Extent &rhs) {
  if (divideExactly(lhs, rhs))
    return 0;
  return intern({"rem", {lhs, rhs}, isNonNegative(lhs) && isNonNegative(rhs)});
}

Extent ExtentAlgebra::wrapToI32(const Extent &extent) {
  if (std::optional<int64_t> known = extent.getConstant())
    return llvm::SignExtend64<32>(*known);
  if (!getArguments(extent, "i32").empty())
    return extent;
  return intern({"i32", {extent}, false});
}

Extent ExtentAlgebra::broadcast(const Extent &lhs, const Extent &rhs) {
  if (lhs == rhs)
    return lhs;
  if (std::optional<int64_t> known = lhs.getConstant())
    return *known == 1 ? rhs : lhs;
  if (std::optional<int64_t> known = rhs.getConstant())
    return *known == 1 ? lhs : rhs;
  // Broadcasting is a join: only the set of extents that took part matters.
  std::set<Extent> members;
  for (const Extent &extent : {lhs, rhs}) {
    ArrayRef<Extent> joined = getArguments(extent, "broadcast");
    if (joined.empty())
      members.insert(extent);
    members.insert(joined.begin(), joined.end());
  }
  // min(x, c) with c > 1 broadcasts with x only where it equals x.
  for (auto member = members.begin(); member != members.end();) {
    ArrayRef<Extent> pair = getArguments(*member, "min");
    bool isCapped = false;
    for (auto [side, cap] : llvm::enumerate(pair))
      isCapped |= cap.getConstant() > 1 && members.count(pair[1 - side]);
    member = isCapped ? members.erase(member) : std::next(member);
  }
  if (members.size() == 1)
    return *members.begin();
  if (members.size() > kMostTerms)
    return unknown(true);
  return intern({"broadcast", {members.begin(), members.end()}, true});
}
