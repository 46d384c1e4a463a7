//===- Index.cpp - Integers that may be known only at run time ------------===//

#include "Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

namespace mlir::qfuse {

Extent Index::getExtent() const {
  return value ? builder->extentOfValue.at(value) : Extent(number);
}

bool Index::isNonNegative() const {
  return value ? builder->algebra.isNonNegative(getExtent()) : number >= 0;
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

//===----------------------------------------------------------------------===//
// IndexBuilder
//===----------------------------------------------------------------------===//

Index IndexBuilder::adopt(OpFoldResult mixed, bool isNonNegative) {
  if (std::optional<int64_t> constant = getConstantIntValue(mixed))
    return *constant;
  auto value = cast<Value>(mixed);
  if (extentOfValue.contains(value))
    return {value, this};
  return findOrWrite(algebra.unknown(isNonNegative), [&] { return value; });
}

Indices IndexBuilder::adoptExtents(ArrayRef<OpFoldResult> values) {
  Indices result;
  for (OpFoldResult value : values)
    result.push_back(adopt(value, /*isNonNegative=*/true));
  return result;
}

Value IndexBuilder::materialize(Index index) {
  if (index.isConstant())
    return arith::ConstantIndexOp::create(*this, index.getConstant());
  return index.getValue();
}

SmallVector<Value> IndexBuilder::materialize(ArrayRef<Index> indices) {
  return llvm::map_to_vector(indices,
                             [&](Index index) { return materialize(index); });
}

SmallVector<OpFoldResult> IndexBuilder::toMixed(ArrayRef<Index> indices) {
  return llvm::map_to_vector(indices, [&](Index index) -> OpFoldResult {
    if (index.isConstant())
      return getIndexAttr(index.getConstant());
    return index.getValue();
  });
}

Value IndexBuilder::toBoolean(Index condition) {
  Value value = materialize(condition);
  if (auto widened = value.getDefiningOp<arith::IndexCastUIOp>())
    if (widened.getIn().getType().isInteger(1))
      return widened.getIn();
  return arith::IndexCastOp::create(*this, getI1Type(), value);
}

bool IndexBuilder::isVisible(Index index) const {
  if (index.isConstant())
    return true;
  Block *home = index.getValue().getParentBlock(), *block = getBlock();
  while (block != home && block->getParentOp() &&
         block->getParentOp()->getBlock())
    block = block->getParentOp()->getBlock();
  if (block == home)
    return true;
  // A block that is not yet part of the IR reads values from outside itself.
  Operation *owner = home->getParentOp();
  return !block->getParentOp() &&
         !(owner && block->findAncestorOpInBlock(*owner));
}

Index IndexBuilder::findOrWrite(const Extent &extent,
                                function_ref<Value()> write) {
  if (std::optional<int64_t> constant = extent.getConstant())
    return *constant;
  if (auto found = valueOfExtent.find(extent);
      found != valueOfExtent.end() && isVisible({found->second, this}))
    return {found->second, this};
  Value value = write();
  record(valueOfExtent, extent, value);
  record(extentOfValue, value, extent);
  return {value, this};
}

Index IndexBuilder::writePolynomial(const Extent &polynomial) {
  Index sum = 0;
  for (const auto &[symbols, coefficient] : polynomial.getTerms()) {
    Index term = 1;
    for (unsigned id : symbols)
      term = term * Index(valueOfExtent.at(Extent::symbol(id)), this);
    sum = term * coefficient + sum;
  }
  return sum;
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

using Rule = Extent (ExtentAlgebra::*)(const Extent &, const Extent &);
using Writer = Value (*)(IndexBuilder &, Value, Value);

/// Applies a rule of the algebra, and writes its op if the result is new.
static Index combine(Rule rule, Writer write, Index lhs, Index rhs) {
  IndexBuilder *b = lhs.isConstant() ? rhs.getBuilder() : lhs.getBuilder();
  if (!b)
    return *(ExtentAlgebra().*rule)(lhs.getExtent(), rhs.getExtent())
                .getConstant();
  Extent result = (b->algebra.*rule)(lhs.getExtent(), rhs.getExtent());
  return b->findOrWrite(result, [&] {
    Value first = b->materialize(lhs);
    return write(*b, first, b->materialize(rhs));
  });
}

template <typename Op>
static Value writeOp(IndexBuilder &b, Value lhs, Value rhs) {
  return Op::create(b, lhs, rhs);
}

template <arith::CmpIPredicate predicate>
static Value writeComparison(IndexBuilder &b, Value lhs, Value rhs) {
  return arith::IndexCastUIOp::create(
      b, lhs.getType(), arith::CmpIOp::create(b, predicate, lhs, rhs));
}

Index operator+(Index lhs, Index rhs) {
  return combine(&ExtentAlgebra::add, writeOp<arith::AddIOp>, lhs, rhs);
}

Index operator-(Index lhs, Index rhs) {
  return combine(&ExtentAlgebra::subtract, writeOp<arith::SubIOp>, lhs, rhs);
}

Index operator*(Index lhs, Index rhs) {
  return combine(&ExtentAlgebra::multiply, writeOp<arith::MulIOp>, lhs, rhs);
}

/// The divisor must be neither 0 nor -1, on which the machine's division traps.
static Index divide(Index lhs, Index rhs) {
  // Multiplying out an exact quotient shows its factors to later passes.
  if (!lhs.isConstant())
    if (std::optional<Extent> quotient =
            ExtentAlgebra::divideExactly(lhs.getExtent(), rhs.getExtent()))
      return lhs.getBuilder()->writePolynomial(*quotient);
  return combine(&ExtentAlgebra::divide, writeOp<arith::DivSIOp>, lhs, rhs);
}

Index operator/(Index lhs, Index rhs) {
  if (lhs.is(0) || rhs.is(0) || rhs.is(-1))
    return lhs * rhs;
  if (rhs.isConstant())
    return divide(lhs, rhs);
  Index isZero = equal(rhs, 0), traps = maximum(isZero, equal(rhs, -1));
  Index onTrap = lhs * rhs;
  return choose(traps, onTrap, divide(lhs, choose(traps, 1, rhs)));
}

Index divideProducts(Indices dividend, Indices divisor) {
  for (Index &upper : dividend)
    for (Index &lower : divisor)
      if (!upper.isConstant() && upper.isSame(lower))
        upper = lower = 1;
  Index lhs = product(dividend), rhs = product(divisor);
  if (rhs.isConstant())
    return lhs / rhs;
  if (std::optional<Extent> quotient =
          ExtentAlgebra::divideExactly(lhs.getExtent(), rhs.getExtent()))
    return rhs.getBuilder()->writePolynomial(*quotient);
  return divide(lhs, maximum(rhs, 1));
}

Index product(ArrayRef<Index> factors) {
  Index result = 1;
  for (Index factor : factors)
    result = result * factor;
  return result;
}

Index minimum(Index lhs, Index rhs) {
  return combine(&ExtentAlgebra::minimum, writeOp<arith::MinSIOp>, lhs, rhs);
}

Index maximum(Index lhs, Index rhs) {
  return combine(&ExtentAlgebra::maximum, writeOp<arith::MaxSIOp>, lhs, rhs);
}

Index broadcastExtent(Index lhs, Index rhs) {
  return combine(&ExtentAlgebra::broadcast, writeOp<BroadcastExtentOp>, lhs,
                 rhs);
}

Index less(Index lhs, Index rhs) {
  return combine(&ExtentAlgebra::less,
                 writeComparison<arith::CmpIPredicate::slt>, lhs, rhs);
}

Index equal(Index lhs, Index rhs) {
  return combine(&ExtentAlgebra::equal,
                 writeComparison<arith::CmpIPredicate::eq>, lhs, rhs);
}

Index choose(Index condition, Index onTrue, Index onFalse) {
  IndexBuilder *b = condition.getBuilder();
  if (!b)
    return condition.is(0) ? onFalse : onTrue;
  Extent result = b->algebra.select(condition.getExtent(), onTrue.getExtent(),
                                    onFalse.getExtent());
  return b->findOrWrite(result, [&]() -> Value {
    Value flag = b->toBoolean(condition), first = b->materialize(onTrue);
    return arith::SelectOp::create(*b, flag, first, b->materialize(onFalse));
  });
}

Index wrapToI32(Index index) {
  IndexBuilder *b = index.getBuilder();
  if (!b)
    return *ExtentAlgebra().wrapToI32(index.getExtent()).getConstant();
  return b->findOrWrite(
      b->algebra.wrapToI32(index.getExtent()), [&]() -> Value {
        // Upstream would fold a pair of index casts away.
        Value bits = b->materialize(32);
        return arith::ShRSIOp::create(
            *b, arith::ShLIOp::create(*b, index.getValue(), bits), bits);
      });
}

} // namespace mlir::qfuse
