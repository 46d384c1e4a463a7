//===- Elementwise.cpp - Raises one arith or math op ----------------------===//

#include "Body.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qfuse::raising {

static Type getResultElement(Operation *op) {
  Type type = getElementTypeOrSelf(op->getResult(0));
  return type.isIndex() ? IntegerType::get(op->getContext(), 64) : type;
}

static bool holdsBooleans(Value tensor) {
  return getElementTypeOrSelf(tensor).isInteger(1);
}

static Value raiseComparison(TensorBuilder &b, arith::CmpFOp op, Value x,
                             Value y) {
  using F = arith::CmpFPredicate;
  static constexpr std::pair<F, Predicate> known[] = {
      {F::OEQ, Predicate::Eq}, {F::UNE, Predicate::Ne},
      {F::OLT, Predicate::Lt}, {F::OLE, Predicate::Le},
      {F::OGT, Predicate::Gt}, {F::OGE, Predicate::Ge}};
  // Those that hold for NaN are negations of those that do not.
  static constexpr std::pair<F, Predicate> negated[] = {
      {F::ULT, Predicate::Ge},
      {F::ULE, Predicate::Gt},
      {F::UGT, Predicate::Le},
      {F::UGE, Predicate::Lt}};
  if (op.getPredicate() == F::ONE) {
    Value less = b.compare(Predicate::Lt, x, y);
    return b.make<OrOp>(less, b.compare(Predicate::Gt, x, y));
  }
  if (x == y && llvm::is_contained({F::UNO, F::UNE}, op.getPredicate()))
    return b.make<IsNaNOp>(x);
  for (auto [from, to] : known)
    if (op.getPredicate() == from)
      return b.compare(to, x, y);
  for (auto [from, to] : negated)
    if (op.getPredicate() == from)
      return b.make<NotOp>(b.compare(to, x, y));
  return {};
}

static Value raiseComparison(TensorBuilder &b, arith::CmpIOp op, Value x,
                             Value y) {
  using I = arith::CmpIPredicate;
  static constexpr std::tuple<I, I, Predicate> known[] = {
      {I::eq, I::eq, Predicate::Eq},   {I::ne, I::ne, Predicate::Ne},
      {I::slt, I::ult, Predicate::Lt}, {I::sle, I::ule, Predicate::Le},
      {I::sgt, I::ugt, Predicate::Gt}, {I::sge, I::uge, Predicate::Ge}};
  for (auto [asSigned, asUnsigned, to] : known) {
    // As a signed number, true is -1.
    if (op.getPredicate() == asSigned &&
        (asSigned == asUnsigned || !holdsBooleans(x)))
      return b.compare(to, x, y);
    if (op.getPredicate() == asUnsigned) {
      x = b.asUnsigned(x);
      return b.compare(to, x, b.asUnsigned(y));
    }
  }
  return {};
}

static Value raiseCast(TensorBuilder &b, Operation *op, Value x) {
  Type to = getResultElement(op);
  // A cast to a boolean keeps the lowest bit, where ours tests for zero.
  if (to.isInteger(1))
    return {};
  if (isa<arith::ExtUIOp, arith::UIToFPOp, arith::IndexCastUIOp>(op))
    return b.cast(b.asUnsigned(x), to);
  if (isa<arith::FPToUIOp>(op))
    return b.asSignless(
        b.cast(x, b.getIntegerType(to.getIntOrFloatBitWidth(), false)));
  if (auto narrow = dyn_cast<arith::TruncFOp>(op))
    if (narrow.getRoundingmode())
      return {};
  if (holdsBooleans(x) ||
      !isa<arith::ExtFOp, arith::TruncFOp, arith::ExtSIOp, arith::TruncIOp,
           arith::SIToFPOp, arith::FPToSIOp, arith::IndexCastOp>(op))
    return {};
  return b.cast(x, to);
}

static Value raiseLogic(TensorBuilder &b, Operation *op, ValueRange x) {
  if (isa<arith::AndIOp>(op))
    return b.make<AndOp>(x[0], x[1]);
  if (isa<arith::OrIOp>(op))
    return b.make<OrOp>(x[0], x[1]);
  if (!isa<arith::XOrIOp>(op))
    return {};
  for (int side : {1, 0})
    if (getRank(x[side]) == 0 && getUniformValue(x[side]) == 1)
      return b.make<NotOp>(x[1 - side]);
  return b.compare(Predicate::Ne, x[0], x[1]);
}

/// True if the op may assume that its operands are not NaN.
static bool excludesNaN(Operation *op) {
  return arith::bitEnumContainsAll(
      cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr().getValue(),
      arith::FastMathFlags::nnan);
}

template <typename OpType>
static Value onUnsigned(TensorBuilder &b, ValueRange x) {
  Value first = b.asUnsigned(x[0]);
  return b.asSignless(b.make<OpType>(first, b.asUnsigned(x[1])));
}

static Value raiseArithmetic(TensorBuilder &b, Operation *op, ValueRange x) {
  return TypeSwitch<Operation *, Value>(op)
      .Case<arith::AddFOp, arith::AddIOp>(
          [&](auto) { return b.add(x[0], x[1]); })
      .Case<arith::SubFOp, arith::SubIOp>(
          [&](auto) { return b.sub(x[0], x[1]); })
      .Case<arith::MulFOp, arith::MulIOp>(
          [&](auto) { return b.mul(x[0], x[1]); })
      .Case<arith::DivFOp, arith::DivSIOp>(
          [&](auto) { return b.div(x[0], x[1]); })
      .Case<arith::MaximumFOp, arith::MaxSIOp>(
          [&](auto) { return b.max(x[0], x[1]); })
      .Case<arith::MinimumFOp, arith::MinSIOp>(
          [&](auto) { return b.min(x[0], x[1]); })
      .Case([&](arith::MaxNumFOp) {
        return excludesNaN(op) ? b.max(x[0], x[1]) : Value();
      })
      .Case([&](arith::MinNumFOp) {
        return excludesNaN(op) ? b.min(x[0], x[1]) : Value();
      })
      .Case([&](arith::DivUIOp) { return onUnsigned<DivOp>(b, x); })
      .Case([&](arith::MaxUIOp) { return onUnsigned<MaxOp>(b, x); })
      .Case([&](arith::MinUIOp) { return onUnsigned<MinOp>(b, x); })
      .Case([&](arith::NegFOp) { return b.make<NegOp>(x[0]); })
      .Case([&](math::ExpOp) { return b.make<ExpOp>(x[0]); })
      .Case([&](math::SqrtOp) { return b.make<SqrtOp>(x[0]); })
      .Case([&](math::RsqrtOp) { return b.div(1, b.make<SqrtOp>(x[0])); })
      .Case([&](math::ErfOp) { return b.make<ErfOp>(x[0]); })
      .Case([&](math::TanhOp) { return b.make<TanhOp>(x[0]); })
      .Case([&](math::IsNaNOp) { return b.make<IsNaNOp>(x[0]); })
      .Case([&](math::PowFOp) { return b.make<PowOp>(x[0], x[1]); })
      .Case([&](math::FPowIOp) {
        // Every float type holds the exponents up to 256 exactly.
        std::optional<double> power = getUniformValue(x[1]);
        if (!power || std::abs(*power) > 256 ||
            (getRank(x[1]) != 0 && getRank(x[0]) == 0))
          return Value();
        return b.make<PowOp>(x[0], getRank(x[1]) == 0
                                       ? b.scalarLike(x[0], *power)
                                       : b.cast(x[1], getResultElement(op)));
      })
      .Default(Value());
}

static Value raiseAsPrimitive(TensorBuilder &b, Operation *op, ValueRange x) {
  if (isa<arith::SelectOp>(op))
    return b.select(x[0], x[1], x[2]);
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return raiseComparison(b, compare, x[0], x[1]);
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return raiseComparison(b, compare, x[0], x[1]);
  if (isa<CastOpInterface>(op))
    return raiseCast(b, op, x[0]);
  return holdsBooleans(x[0]) ? raiseLogic(b, op, x) : raiseArithmetic(b, op, x);
}

Value raiseElementwise(TensorBuilder &b, Operation *op, ValueRange operands) {
  if (operands.empty())
    return {};
  Type type = getResultElement(op);
  if (isa<UnrealizedConversionCastOp>(op)) {
    bool changesSign =
        operands.size() == 1 && isSupportedElement(type) &&
        getSignless(getElementTypeOrSelf(operands[0])) == getSignless(type);
    return changesSign ? b.cast(operands[0], type) : Value();
  }
  if (Value primitive = raiseAsPrimitive(b, op, operands))
    return primitive;
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return {};
  return b.make<MapOp>(operands, type,
                       [&](OpBuilder &inner, Location, ValueRange x) -> Value {
                         Operation *copy = inner.clone(*op);
                         copy->setOperands(x);
                         copy->getResult(0).setType(type);
                         return copy->getResult(0);
                       });
}

} // namespace mlir::qfuse::raising
