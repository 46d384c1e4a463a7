//===- Scalars.cpp - The primitives' arithmetic on one element ------------===//

#include "Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"

#include <cmath>

namespace mlir::qfuse::to_linalg {

static bool isFloat(Value x) { return isa<FloatType>(x.getType()); }

Type getComputeType(Type type) {
  if (type.isF16() || type.isBF16())
    return Float32Type::get(type.getContext());
  return type;
}

Value number(ImplicitLocOpBuilder &b, Type type, double value) {
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
  return arith::ConstantOp::create(
      b, b.getIntegerAttr(getSignless(type), static_cast<int64_t>(value)));
}

Value extreme(ImplicitLocOpBuilder &b, Type type, bool highest) {
  if (isa<FloatType>(type))
    return number(b, type, highest ? HUGE_VAL : -HUGE_VAL);
  unsigned width = type.getIntOrFloatBitWidth();
  APInt value = highest ? APSInt::getMaxValue(width, isUnsigned(type))
                        : APSInt::getMinValue(width, isUnsigned(type));
  return arith::ConstantOp::create(b,
                                   b.getIntegerAttr(getSignless(type), value));
}

Value convertFloat(ImplicitLocOpBuilder &b, Value x, Type to) {
  if (x.getType() == to)
    return x;
  unsigned width = x.getType().getIntOrFloatBitWidth();
  if (width < to.getIntOrFloatBitWidth())
    return b.createOrFold<arith::ExtFOp>(to, x);
  if (width == to.getIntOrFloatBitWidth())
    x = widen(b, x);
  return arith::TruncFOp::create(b, to, x);
}

Value widen(ImplicitLocOpBuilder &b, Value x) {
  return convertFloat(b, x, getComputeType(x.getType()));
}

/// Rounds toward zero and saturates; NaN gives 0.
static Value floatToInteger(ImplicitLocOpBuilder &b, Value x, Type to) {
  x = widen(b, x);
  Type from = x.getType(), signless = getSignless(to);
  // The bounds are powers of two, and so exact. The conversion is poison only
  // where it is not selected.
  double end = std::ldexp(1.0, to.getIntOrFloatBitWidth() - !isUnsigned(to));
  double begin = isUnsigned(to) ? 0 : -end;
  Value result = isUnsigned(to)
                     ? Value(arith::FPToUIOp::create(b, signless, x))
                     : Value(arith::FPToSIOp::create(b, signless, x));
  Value above = compare(b, Predicate::Ge, x, number(b, from, end), from);
  result = arith::SelectOp::create(b, above, extreme(b, to, true), result);
  Value below = compare(b, Predicate::Le, x, number(b, from, begin), from);
  result = arith::SelectOp::create(b, below, extreme(b, to, false), result);
  Value nan = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x, x);
  return arith::SelectOp::create(b, nan, number(b, to, 0), result);
}

Value convert(ImplicitLocOpBuilder &b, Value x, Type from, Type to) {
  Type signless = getSignless(to);
  if (x.getType() == signless)
    return x;
  if (to.isInteger(1)) {
    x = widen(b, x);
    return compare(b, Predicate::Ne, x, number(b, x.getType(), 0), from);
  }
  if (isFloat(x))
    return isa<FloatType>(to) ? convertFloat(b, x, to)
                              : floatToInteger(b, x, to);
  if (isa<FloatType>(to)) {
    if (isUnsigned(from))
      return arith::UIToFPOp::create(b, to, x);
    return arith::SIToFPOp::create(b, to, x);
  }
  if (to.getIntOrFloatBitWidth() < from.getIntOrFloatBitWidth())
    return arith::TruncIOp::create(b, signless, x);
  if (isUnsigned(from))
    return arith::ExtUIOp::create(b, signless, x);
  return arith::ExtSIOp::create(b, signless, x);
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
static Value binary(ImplicitLocOpBuilder &b, Value x, Value y,
                    bool asUnsigned = false) {
  if (isFloat(x))
    return FloatOp::create(b, x, y);
  if (asUnsigned)
    return b.createOrFold<UnsignedOp>(x, y);
  return b.createOrFold<SignedOp>(x, y);
}

Value add(ImplicitLocOpBuilder &b, Value x, Value y) {
  return binary<arith::AddFOp, arith::AddIOp>(b, x, y);
}

Value subtract(ImplicitLocOpBuilder &b, Value x, Value y) {
  return binary<arith::SubFOp, arith::SubIOp>(b, x, y);
}

Value multiply(ImplicitLocOpBuilder &b, Value x, Value y) {
  return binary<arith::MulFOp, arith::MulIOp>(b, x, y);
}

Value maximum(ImplicitLocOpBuilder &b, Value x, Value y, Type type) {
  return binary<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(
      b, x, y, isUnsigned(type));
}

Value minimum(ImplicitLocOpBuilder &b, Value x, Value y, Type type) {
  return binary<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(
      b, x, y, isUnsigned(type));
}

Value divide(ImplicitLocOpBuilder &b, Value x, Value y, Type type) {
  if (isFloat(x))
    return arith::DivFOp::create(b, x, y);
  // Dividing by 0 traps, and so does dividing the lowest integer by -1. Both
  // become a product: by 0, and by -1.
  Value special = compare(b, Predicate::Eq, y, number(b, type, 0), type);
  if (!isUnsigned(type))
    special = b.createOrFold<arith::OrIOp>(
        special, compare(b, Predicate::Eq, y, number(b, type, -1), type));
  Value divisor =
      b.createOrFold<arith::SelectOp>(special, number(b, type, 1), y);
  Value quotient = binary<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(
      b, x, divisor, isUnsigned(type));
  return b.createOrFold<arith::SelectOp>(special, multiply(b, x, y), quotient);
}

Value compare(ImplicitLocOpBuilder &b, Predicate predicate, Value x, Value y,
              Type type) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  static constexpr F floats[] = {F::OEQ, F::UNE, F::OLT,
                                 F::OLE, F::OGT, F::OGE};
  static constexpr I integers[2][6] = {
      {I::eq, I::ne, I::slt, I::sle, I::sgt, I::sge},
      {I::eq, I::ne, I::ult, I::ule, I::ugt, I::uge}};
  auto index = static_cast<unsigned>(predicate);
  if (isFloat(x))
    return arith::CmpFOp::create(b, floats[index], x, y);
  return b.createOrFold<arith::CmpIOp>(integers[isUnsigned(type)][index], x, y);
}

} // namespace mlir::qfuse::to_linalg
