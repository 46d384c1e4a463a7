//===- Elementwise.cpp - Lowers elementwise ops and quantization ----------===//

#include "Emitter.h"
#include "Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace mlir::qfuse::to_linalg {

/// Computes an arithmetic op on widened elements; `type` is the operands'.
static Value compute(Emitter &b, Operation *op, ValueRange x, Type type) {
  Type wide = x[0].getType();
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](NegOp) -> Value {
        if (isa<FloatType>(type))
          return arith::NegFOp::create(b, x[0]);
        return subtract(b, number(b, wide, 0), x[0]);
      })
      .Case([&](ExpOp) { return math::ExpOp::create(b, x[0]); })
      .Case([&](SqrtOp) { return math::SqrtOp::create(b, x[0]); })
      .Case([&](ErfOp) { return math::ErfOp::create(b, x[0]); })
      .Case([&](TanhOp) { return math::TanhOp::create(b, x[0]); })
      .Case([&](SigmoidOp) {
        Value one = number(b, wide, 1);
        Value power = math::ExpOp::create(b, arith::NegFOp::create(b, x[0]));
        return divide(b, one, add(b, one, power), wide);
      })
      .Case([&](NotOp) {
        return arith::XOrIOp::create(b, x[0], number(b, wide, 1));
      })
      .Case([&](AddOp) { return add(b, x[0], x[1]); })
      .Case([&](SubOp) { return subtract(b, x[0], x[1]); })
      .Case([&](MulOp) { return multiply(b, x[0], x[1]); })
      .Case([&](DivOp) { return divide(b, x[0], x[1], type); })
      .Case([&](MaxOp) { return maximum(b, x[0], x[1], type); })
      .Case([&](MinOp) { return minimum(b, x[0], x[1], type); })
      .Case([&](PowOp) { return math::PowFOp::create(b, x[0], x[1]); })
      .Case([&](AndOp) { return arith::AndIOp::create(b, x[0], x[1]); })
      .Case([&](OrOp) { return arith::OrIOp::create(b, x[0], x[1]); })
      .Case([&](IsNaNOp) {
        return arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x[0], x[0]);
      })
      .Case([&](CompareOp test) {
        return compare(b, test.getPredicate(), x[0], x[1], type);
      })
      .Case([&](ClampOp clamp) {
        Value result = x[0];
        if (clamp.getLow() != -HUGE_VAL)
          result = maximum(b, result, number(b, wide, clamp.getLow()), wide);
        if (clamp.getHigh() != HUGE_VAL)
          result = minimum(b, result, number(b, wide, clamp.getHigh()), wide);
        return result;
      });
}

static Value inlineBody(Emitter &b, MapOp op, ValueRange elements) {
  Block &body = op.getRegion().front();
  IRMapping mapping;
  mapping.map(body.getArguments(), elements);
  for (Operation &scalar : body.without_terminator())
    b.clone(scalar, mapping);
  return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
}

Value lowerPointwise(Emitter &b, Operation *op) {
  auto inputs = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return b.broadcast(operand); });
  Type resultType = b.getResultElementType();
  return b.pointwise(inputs, [&](ValueRange x) -> Value {
    if (auto map = dyn_cast<MapOp>(op))
      return inlineBody(b, map, x);
    if (isa<SelectOp>(op))
      return arith::SelectOp::create(b, x[0], x[1], x[2]);
    Type type = getElementTypeOrSelf(op->getOperand(0));
    if (isa<CastOp>(op))
      return convert(b, x[0], type, resultType);
    auto wide = llvm::map_to_vector(x, [&](Value v) { return widen(b, v); });
    return convertFloat(b, compute(b, op, wide, type), getSignless(resultType));
  });
}

/// The input, the scale and the zero point.
template <typename OpType>
static SmallVector<Access> readQuantization(Emitter &b, OpType op) {
  SmallVector<Access> inputs = {b.whole(op.getInput())};
  for (Value parameter : op->getOperands().drop_front())
    inputs.push_back(b.broadcast(parameter, op.getAxis(), getRank(parameter)));
  return inputs;
}

Value lower(Emitter &b, QuantizeOp op) {
  Type real = getElementTypeOrSelf(op.getInput());
  Type storage = b.getResultElementType();
  unsigned width = storage.getIntOrFloatBitWidth();
  // Every value of a storage type of up to 32 bits is exact in this one.
  Type sumType = width > 16 ? b.getF64Type() : getComputeType(real);
  double end = std::ldexp(1.0, width - !isUnsigned(storage));

  return b.pointwise(readQuantization(b, op), [&](ValueRange x) -> Value {
    Value ratio = divide(b, widen(b, x[0]), widen(b, x[1]), real);
    ratio = convertFloat(b, convertFloat(b, ratio, real), sumType);
    Value rounded = math::RoundEvenOp::create(b, ratio);
    Value sum = add(b, rounded, convert(b, x[2], storage, sumType));
    auto limit = [&](Predicate inside, double bound) {
      Value edge = number(b, sumType, bound);
      sum = arith::SelectOp::create(b, compare(b, inside, sum, edge, sumType),
                                    sum, edge);
    };
    limit(Predicate::Gt, isUnsigned(storage) ? 0 : -end);
    if (width == 64)
      return convert(b, sum, sumType, storage);
    limit(Predicate::Lt, end - 1);
    if (isUnsigned(storage))
      return arith::FPToUIOp::create(b, getSignless(storage), sum);
    return arith::FPToSIOp::create(b, storage, sum);
  });
}

/// `x - y` as a float, rounded once.
static Value difference(Emitter &b, Value x, Value y, Type storage, Type to) {
  unsigned width = storage.getIntOrFloatBitWidth();
  if (width < 64) {
    Type wide = b.getIntegerType(width < 32 ? 32 : 64);
    Value lhs = convert(b, x, storage, wide);
    Value rhs = convert(b, y, storage, wide);
    return convert(b, subtract(b, lhs, rhs), wide, to);
  }
  Value high = maximum(b, x, y, storage), low = minimum(b, x, y, storage);
  Value size = arith::UIToFPOp::create(b, to, subtract(b, high, low));
  Value negated = arith::NegFOp::create(b, size);
  return arith::SelectOp::create(b, compare(b, Predicate::Lt, x, y, storage),
                                 negated, size);
}

Value lower(Emitter &b, DequantizeOp op) {
  Type storage = getElementTypeOrSelf(op.getInput());
  Type real = b.getResultElementType();
  return b.pointwise(readQuantization(b, op), [&](ValueRange x) {
    Value steps = difference(b, x[0], x[2], storage, getComputeType(real));
    return convertFloat(b, multiply(b, steps, widen(b, x[1])), real);
  });
}

} // namespace mlir::qfuse::to_linalg
