//===- Index.cpp - Integers that may be known only at run time ------------===//

#include "Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

namespace mlir::qfuse::onnx_import {

using Polynomial = IndexAlgebra::Polynomial;
using Kind = IndexAlgebra::Kind;

/// Larger polynomials become symbols, which keeps each step's cost constant and
/// their coefficients far from overflow.
static bool isSmall(const Polynomial &polynomial) {
  return polynomial.size() <= 8 && llvm::all_of(polynomial, [](auto &term) {
           return term.first.size() <= 4 && term.second >= -INT32_MAX &&
                  term.second <= INT32_MAX;
         });
}

/// lhs + scale * rhs, or nothing if that is not small.
static std::optional<Polynomial> addScaled(Polynomial lhs, int64_t scale,
                                           const Polynomial &rhs) {
  if (!isSmall(lhs) || !isSmall(rhs))
    return std::nullopt;
  for (auto &[symbols, coefficient] : rhs)
    if (!(lhs[symbols] += scale * coefficient))
      lhs.erase(symbols);
  return isSmall(lhs) ? std::optional(lhs) : std::nullopt;
}

static std::optional<Polynomial> multiply(const Polynomial &lhs,
                                          const Polynomial &rhs) {
  if (!isSmall(lhs))
    return std::nullopt;
  std::optional<Polynomial> sum = Polynomial();
  for (auto &[left, scale] : lhs) {
    Polynomial row;
    for (auto &[right, coefficient] : rhs) {
      std::vector<unsigned> symbols;
      std::merge(left.begin(), left.end(), right.begin(), right.end(),
                 std::back_inserter(symbols));
      row[symbols] = coefficient;
    }
    if (!(sum = addScaled(*sum, scale, row)))
      break;
  }
  return sum;
}

/// The quotient, if the divisor is one term that divides each of the dividend.
static std::optional<Polynomial> divide(const Polynomial &lhs,
                                        const Polynomial &rhs) {
  if (rhs.size() != 1 || !isSmall(lhs))
    return std::nullopt;
  auto &[right, divisor] = *rhs.begin();
  Polynomial quotient;
  for (auto &[left, coefficient] : lhs) {
    std::vector<unsigned> symbols;
    std::set_difference(left.begin(), left.end(), right.begin(), right.end(),
                        std::back_inserter(symbols));
    if (coefficient % divisor || symbols.size() + right.size() != left.size())
      return std::nullopt;
    quotient[symbols] = coefficient / divisor;
  }
  return quotient;
}

//===----------------------------------------------------------------------===//
// IndexAlgebra
//===----------------------------------------------------------------------===//

Index IndexAlgebra::adopt(Value value, bool isNonNegative) {
  Index index(value, this);
  if (knows(value))
    return index;
  Polynomial polynomial = {{{unsigned(symbols.size())}, 1}};
  symbols.push_back({value, isNonNegative});
  polynomials[value] = polynomial;
  return byPolynomial[polynomial] = index;
}

bool IndexAlgebra::isVisible(Index index) const {
  return index.isConstant() || index.getValue().getParentRegion()->isAncestor(
                                   builder.getBlock()->getParent());
}

Value IndexAlgebra::materialize(Index index) {
  if (index.isConstant())
    return arith::ConstantIndexOp::create(builder, index.getConstant());
  return index.getValue();
}

SmallVector<Value> IndexAlgebra::materialize(ArrayRef<Index> indices) {
  return llvm::map_to_vector(indices,
                             [&](Index index) { return materialize(index); });
}

Polynomial IndexAlgebra::getPolynomial(Index index) const {
  if (!index.isConstant())
    return polynomials.lookup(index.getValue());
  Polynomial polynomial;
  if (!index.is(0))
    polynomial[{}] = index.getConstant();
  return polynomial;
}

bool IndexAlgebra::isNonNegative(const Polynomial &polynomial) const {
  return llvm::all_of(polynomial, [&](auto &term) {
    return term.second > 0 && llvm::all_of(term.first, [&](unsigned symbol) {
             return symbols[symbol].isNonNegative;
           });
  });
}

Index IndexAlgebra::build(const Polynomial &polynomial) {
  Index sum = 0;
  for (auto &[factors, coefficient] : polynomial) {
    Index term = 1;
    for (unsigned symbol : factors)
      term = term * adopt(symbols[symbol].value);
    sum = term * coefficient + sum;
  }
  return sum;
}

Value IndexAlgebra::create(Kind kind, Value lhs, Value rhs) {
  auto compare = [&](arith::CmpIPredicate predicate) {
    return arith::IndexCastUIOp::create(
        builder, lhs.getType(),
        arith::CmpIOp::create(builder, predicate, lhs, rhs));
  };
  switch (kind) {
  case Kind::Add:
    return arith::AddIOp::create(builder, lhs, rhs);
  case Kind::Sub:
    return arith::SubIOp::create(builder, lhs, rhs);
  case Kind::Mul:
    return arith::MulIOp::create(builder, lhs, rhs);
  case Kind::Div:
    return arith::DivSIOp::create(builder, lhs, rhs);
  case Kind::Min:
    return arith::MinSIOp::create(builder, lhs, rhs);
  case Kind::Max:
    return arith::MaxSIOp::create(builder, lhs, rhs);
  case Kind::Less:
    return compare(arith::CmpIPredicate::slt);
  case Kind::Equal:
    return compare(arith::CmpIPredicate::eq);
  case Kind::Broadcast:
    return BroadcastExtentOp::create(builder, lhs, rhs);
  case Kind::Wrap:
    // Upstream would fold a pair of index casts away.
    return arith::ShRSIOp::create(
        builder, arith::ShLIOp::create(builder, lhs, rhs), rhs);
  }
  llvm_unreachable("unknown kind of index op");
}

Index IndexAlgebra::apply(Kind kind, Index lhs, Index rhs, bool isNonNegative,
                          const std::optional<Polynomial> &polynomial) {
  if (polynomial && polynomial->empty())
    return 0;
  if (polynomial && polynomial->rbegin()->first.empty())
    return polynomial->begin()->second;

  Polynomial left = getPolynomial(lhs), right = getPolynomial(rhs);
  if (kind != Kind::Sub && kind != Kind::Div && kind != Kind::Less &&
      right < left)
    std::swap(left, right);
  Index &known =
      polynomial ? byPolynomial[*polynomial] : byOperands[{kind, left, right}];
  if (!known.isConstant() && isVisible(known))
    return known;

  Value first = materialize(lhs);
  Value result = create(kind, first, materialize(rhs));
  if (polynomial)
    polynomials[result] = *polynomial;
  return known = adopt(result, isNonNegative);
}

Index IndexAlgebra::applySelect(Index condition, Index onTrue, Index onFalse) {
  Value flag = arith::IndexCastOp::create(builder, builder.getI1Type(),
                                          condition.getValue());
  Value first = materialize(onTrue);
  return adopt(
      arith::SelectOp::create(builder, flag, first, materialize(onFalse)),
      onTrue.isNonNegative() && onFalse.isNonNegative());
}

bool IndexAlgebra::isCapOf(Index index, Index other) const {
  auto op = index.getValue().getDefiningOp<arith::MinSIOp>();
  if (!op || !llvm::is_contained(op->getOperands(), other.getValue()))
    return false;
  Value cap = op.getLhs() == other.getValue() ? op.getRhs() : op.getLhs();
  return getConstantIntValue(cap).value_or(0) > 1;
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

bool Index::isNonNegative() const {
  return value ? algebra->isNonNegative(algebra->getPolynomial(*this))
               : number >= 0;
}

/// Null if both are constant.
static IndexAlgebra *algebraOf(Index lhs, Index rhs) {
  return lhs.isConstant() ? rhs.getAlgebra() : lhs.getAlgebra();
}

/// True if `lhs + margin <= rhs` is known.
static bool isBelow(Index lhs, Index rhs, int64_t margin) {
  IndexAlgebra *algebra = algebraOf(lhs, rhs);
  if (!algebra)
    return margin ? lhs.getConstant() < rhs.getConstant()
                  : lhs.getConstant() <= rhs.getConstant();
  std::optional<Polynomial> gap =
      addScaled(algebra->getPolynomial(rhs), -1, algebra->getPolynomial(lhs));
  if (gap)
    gap = addScaled(*gap, -1, algebra->getPolynomial(margin));
  return gap && algebra->isNonNegative(*gap);
}

static Index addOrSubtract(Index lhs, int64_t sign, Index rhs) {
  IndexAlgebra *algebra = algebraOf(lhs, rhs);
  if (!algebra)
    return uint64_t(lhs.getConstant()) + uint64_t(sign) * rhs.getConstant();
  return algebra->apply(sign > 0 ? Kind::Add : Kind::Sub, lhs, rhs, false,
                        addScaled(algebra->getPolynomial(lhs), sign,
                                  algebra->getPolynomial(rhs)));
}

Index operator+(Index lhs, Index rhs) { return addOrSubtract(lhs, 1, rhs); }
Index operator-(Index lhs, Index rhs) { return addOrSubtract(lhs, -1, rhs); }

Index operator*(Index lhs, Index rhs) {
  IndexAlgebra *algebra = algebraOf(lhs, rhs);
  if (!algebra)
    return uint64_t(lhs.getConstant()) * uint64_t(rhs.getConstant());
  return algebra->apply(
      Kind::Mul, lhs, rhs, false,
      multiply(algebra->getPolynomial(lhs), algebra->getPolynomial(rhs)));
}

Index operator/(Index lhs, Index rhs) {
  if (lhs.is(0) || rhs.is(0) || rhs.is(-1))
    return lhs * rhs;
  IndexAlgebra *algebra = algebraOf(lhs, rhs);
  if (!algebra)
    return lhs.getConstant() / rhs.getConstant();
  bool isNonNegative = lhs.isNonNegative() && rhs.isNonNegative();
  if (rhs.isConstant()) {
    if (auto quotient =
            divide(algebra->getPolynomial(lhs), algebra->getPolynomial(rhs)))
      return algebra->build(*quotient);
    return algebra->apply(Kind::Div, lhs, rhs, isNonNegative);
  }
  // The machine's division traps on 0, and may on -1.
  Index traps = maximum(equal(rhs, 0), equal(rhs, -1));
  return choose(
      traps, lhs * rhs,
      algebra->apply(Kind::Div, lhs, choose(traps, 1, rhs), isNonNegative));
}

Index minimum(Index lhs, Index rhs) {
  if (isBelow(lhs, rhs, 0))
    return lhs;
  if (isBelow(rhs, lhs, 0))
    return rhs;
  IndexAlgebra *algebra = algebraOf(lhs, rhs);
  if (!lhs.isConstant() && algebra->isCapOf(lhs, rhs))
    return lhs;
  if (!rhs.isConstant() && algebra->isCapOf(rhs, lhs))
    return rhs;
  return algebra->apply(Kind::Min, lhs, rhs,
                        lhs.isNonNegative() && rhs.isNonNegative());
}

Index maximum(Index lhs, Index rhs) {
  if (isBelow(lhs, rhs, 0))
    return rhs;
  if (isBelow(rhs, lhs, 0))
    return lhs;
  return algebraOf(lhs, rhs)->apply(Kind::Max, lhs, rhs,
                                    lhs.isNonNegative() || rhs.isNonNegative());
}

Index less(Index lhs, Index rhs) {
  if (isBelow(lhs, rhs, 1))
    return 1;
  if (isBelow(rhs, lhs, 0))
    return 0;
  return algebraOf(lhs, rhs)->apply(Kind::Less, lhs, rhs, true);
}

Index equal(Index lhs, Index rhs) {
  if (lhs.isSame(rhs))
    return 1;
  if (isBelow(lhs, rhs, 1) || isBelow(rhs, lhs, 1))
    return 0;
  return algebraOf(lhs, rhs)->apply(Kind::Equal, lhs, rhs, true);
}

Index choose(Index condition, Index onTrue, Index onFalse) {
  if (condition.isConstant() || onTrue.isSame(onFalse))
    return condition.is(0) ? onFalse : onTrue;
  return condition.getAlgebra()->applySelect(condition, onTrue, onFalse);
}

Index product(ArrayRef<Index> factors) {
  Index result = 1;
  for (Index factor : factors)
    result = result * factor;
  return result;
}

Index wrapToI32(Index index) {
  if (index.isConstant())
    return llvm::SignExtend64<32>(index.getConstant());
  if (index.getValue().getDefiningOp<arith::ShRSIOp>())
    return index;
  return index.getAlgebra()->apply(Kind::Wrap, index, 32, false);
}

Index broadcastExtent(Index lhs, Index rhs) {
  if (lhs.is(1) || lhs.isSame(rhs))
    return rhs;
  if (lhs.isConstant() || rhs.is(1))
    return lhs;
  if (rhs.isConstant())
    return rhs;
  IndexAlgebra *algebra = lhs.getAlgebra();
  auto covers = [&](Index whole, Index part) {
    auto op = whole.getValue().getDefiningOp<BroadcastExtentOp>();
    // min(n, cap) is 1 only where n is, so it broadcasts only if it equals n.
    return (op && llvm::is_contained(op->getOperands(), part.getValue())) ||
           algebra->isCapOf(part, whole);
  };
  if (covers(lhs, rhs))
    return lhs;
  if (covers(rhs, lhs))
    return rhs;
  return algebra->apply(Kind::Broadcast, lhs, rhs, true);
}

Index divideProducts(Indices dividend, Indices divisor) {
  for (Index &upper : dividend)
    for (Index &lower : divisor)
      if (!upper.isConstant() && upper.isSame(lower))
        upper = lower = 1;
  Index lhs = product(dividend), rhs = product(divisor);
  if (rhs.isConstant())
    return lhs / rhs;
  IndexAlgebra *algebra = rhs.getAlgebra();
  if (auto quotient =
          divide(algebra->getPolynomial(lhs), algebra->getPolynomial(rhs)))
    return algebra->build(*quotient);
  return algebra->apply(Kind::Div, lhs, maximum(rhs, 1), lhs.isNonNegative());
}

std::optional<SmallVector<int64_t>> getConstants(ArrayRef<Index> indices) {
  SmallVector<int64_t> constants;
  for (Index index : indices) {
    if (!index.isConstant())
      return std::nullopt;
    constants.push_back(index.getConstant());
  }
  return constants;
}

} // namespace mlir::qfuse::onnx_import
