//===- Checks.cpp - Run-time checks on extents ----------------------------===//

#include "Checks.h"

#include "Support/Sites.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qfuse;
using arith::CmpIPredicate;

Value Checks::get(OpFoldResult value) {
  return getValueOrCreateConstantIndexOp(builder, loc, value);
}

void Checks::require(Value condition, const Twine &message) {
  if (!matchPattern(condition, m_One()))
    cf::AssertOp::create(builder, loc, condition,
                         (describeSite(loc) + ": " + message).str());
}

void Checks::requireEqual(OpFoldResult lhs, OpFoldResult rhs,
                          const Twine &message) {
  if (!isEqualConstantIntOrValue(lhs, rhs))
    require(builder.createOrFold<arith::CmpIOp>(loc, CmpIPredicate::eq,
                                                get(lhs), get(rhs)),
            message);
}

void Checks::requireNonNegative(OpFoldResult value, const Twine &message) {
  require(builder.createOrFold<arith::CmpIOp>(loc, CmpIPredicate::sge,
                                              get(value), get(0)),
          message);
}

void Checks::requireIndex(OpFoldResult index, OpFoldResult extent,
                          const Twine &message) {
  require(builder.createOrFold<arith::CmpIOp>(loc, CmpIPredicate::ult,
                                              get(index), get(extent)),
          message);
}

void Checks::requireSlice(OpFoldResult offset, OpFoldResult size,
                          OpFoldResult stride, OpFoldResult extent,
                          const Twine &message) {
  ImplicitLocOpBuilder b(loc, builder);
  auto compare = [&](CmpIPredicate predicate, Value lhs, Value rhs) {
    return b.createOrFold<arith::CmpIOp>(predicate, lhs, rhs);
  };
  auto both = [&](Value lhs, Value rhs) {
    return b.createOrFold<arith::AndIOp>(lhs, rhs);
  };
  Value first = get(offset), count = get(size), end = get(extent), inside;
  if (isOneInteger(stride)) {
    inside = compare(CmpIPredicate::ule, count,
                     b.createOrFold<arith::SubIOp>(end, first));
    if (isZeroInteger(offset))
      return require(inside, message);
    inside = both(inside, compare(CmpIPredicate::ule, first, end));
  } else {
    Value step = get(stride);
    Value steps = b.createOrFold<arith::SubIOp>(count, get(1));
    Value distance = multiply(
        {steps, b.createOrFold<arith::MaxSIOp>(
                    step, b.createOrFold<arith::SubIOp>(get(0), step))});
    Value last = b.createOrFold<arith::AddIOp>(
        first, b.createOrFold<arith::MulIOp>(steps, step));
    inside = both(both(compare(CmpIPredicate::ult, first, end),
                       compare(CmpIPredicate::ult, last, end)),
                  compare(CmpIPredicate::sge, distance, get(0)));
  }
  require(b.createOrFold<arith::OrIOp>(
              inside, compare(CmpIPredicate::eq, count, get(0))),
          message);
}

void Checks::requireSameCount(ArrayRef<OpFoldResult> from,
                              ArrayRef<OpFoldResult> to) {
  Value count = multiply(to);
  requireNonNegative(count, "a reshape's extents are negative or too large");
  requireEqual(multiply(from), count,
               "a reshape changes the number of elements");
}

Value Checks::multiply(ArrayRef<OpFoldResult> factors) {
  int64_t known = 1;
  SmallVector<Value> values;
  for (OpFoldResult factor : factors) {
    std::optional<int64_t> constant = getConstantIntValue(factor);
    if (!constant)
      values.push_back(cast<Value>(factor));
    else if (*constant < 0 || llvm::MulOverflow(known, *constant, known))
      return get(-1);
  }
  if (values.empty())
    return get(known);

  // The values go first, so that equal shapes share their products.
  ImplicitLocOpBuilder b(loc, builder);
  Value product = values[0], signs = product, carries = get(0);
  if (known != 1)
    values.push_back(get(known));
  for (Value factor : llvm::drop_begin(values)) {
    auto wide = arith::MulUIExtendedOp::create(b, product, factor);
    product = wide.getLow();
    carries = b.createOrFold<arith::OrIOp>(carries, wide.getHigh());
    signs = arith::OrIOp::create(b, signs, factor);
  }
  signs = b.createOrFold<arith::OrIOp>(signs, product);
  Value valid = b.createOrFold<arith::AndIOp>(
      arith::CmpIOp::create(b, CmpIPredicate::sge, signs, get(0)),
      b.createOrFold<arith::CmpIOp>(CmpIPredicate::eq, carries, get(0)));
  return arith::SelectOp::create(b, valid, product, get(-1));
}
