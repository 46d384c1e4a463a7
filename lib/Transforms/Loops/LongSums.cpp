//===- LongSums.cpp - Sums that do not drift ------------------------------===//

#include "LongSums.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::qfuse;

/// True unless the static extents show that each output takes few terms.
static bool mayBeLong(const LoopNest &nest) {
  double terms = 1;
  for (const Loop &loop : nest.loops)
    if (!loop.parallel)
      terms *= getConstantIntValue(loop.extent).value_or(INT64_MAX);
  return terms > LongSums::kMostPendingTerms;
}

/// True if the serial loops all add floats to the same element of `access`.
static bool isFloatSum(const LoopNest &nest, const Access &access) {
  if (!access.stored || !isa_and_present<arith::AddFOp>(getCombiner(access)))
    return false;
  for (auto [loop, stride] : llvm::zip_equal(nest.loops, access.strides))
    if (!loop.parallel && !isZeroInteger(stride))
      return false;
  return true;
}

static Value createZero(RuntimeBuilder &b, Type type) {
  return arith::ConstantOp::create(b, b.getZeroAttr(type));
}

LongSums::LongSums(RuntimeBuilder &b, const LoopNest &nest,
                   ArrayRef<Value> extents)
    : b(b) {
  if (nest.hasStores || !mayBeLong(nest))
    return;
  int64_t outputs =
      nest.loops.back().parallel ? LoopNest::kLongestReducedBlock : 1;
  for (auto [index, access] : llvm::enumerate(nest.accesses))
    if (isFloatSum(nest, access))
      sums.push_back({index, b.allocateWords(outputs)});
  if (sums.empty())
    return;
  pending = b.allocateWords(1);
  Value terms = b.getIndex(1);
  for (auto [loop, extent] : llvm::zip_equal(nest.loops, extents))
    if (!loop.parallel)
      terms = b.createOrFold<arith::MulIOp>(terms, extent);
  isLong = arith::CmpIOp::create(b, arith::CmpIPredicate::ugt, terms,
                                 b.getIndex(kMostPendingTerms));
}

void LongSums::forEach(const Row &row,
                       function_ref<void(Type, Value, Value)> body) {
  OpBuilder::InsertionGuard guard(b);
  Value zero = b.getIndex(0), one = b.getIndex(1), first = zero, count = one;
  if (row.nest.loops.back().parallel) {
    first = row.begin;
    count = arith::SubIOp::create(b, row.end, row.begin);
  }
  count = arith::SelectOp::create(b, isLong, count, zero);
  auto loop = scf::ForOp::create(b, zero, count, one);
  b.setInsertionPointToStart(loop.getBody());
  Value position = arith::AddIOp::create(b, first, loop.getInductionVar());
  for (const Sum &sum : sums) {
    Type type = row.nest.accesses[sum.access].element.getType();
    Value stride =
        getValueOrCreateConstantIndexOp(b, b.getLoc(), row.strides[sum.access]);
    Value output = b.advance(row.pointers[sum.access], type,
                             b.createOrFold<arith::MulIOp>(position, stride));
    body(type, output, b.advance(sum.totals, type, loop.getInductionVar()));
  }
}

void LongSums::start(const Row &row) {
  if (empty())
    return;
  b.store(b.getIndex(0), pending);
  forEach(row, [&](Type type, Value, Value total) {
    b.store(createZero(b, type), total);
  });
}

void LongSums::count(const Row &row, Value terms) {
  if (empty())
    return;
  Value held = b.load(b.getIndexType(), pending);
  held = arith::AddIOp::create(b, held, terms);
  Value isFull = arith::CmpIOp::create(b, arith::CmpIPredicate::uge, held,
                                       b.getIndex(kMostPendingTerms));
  b.store(arith::SelectOp::create(b, isFull, b.getIndex(0), held), pending);
  auto when = scf::IfOp::create(b, isFull, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(when.thenBlock());
  forEach(row, [&](Type type, Value output, Value total) {
    Value before = b.load(type, total), latest = b.load(type, output);
    Value after = arith::AddFOp::create(b, before, latest);
    Value taken = arith::SubFOp::create(b, after, before);
    Value error = arith::SubFOp::create(b, latest, taken);
    // An infinite total has no rounding error, and must not turn into NaN.
    Value probe = arith::SubFOp::create(b, error, error);
    Value isFinite =
        arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, probe, probe);
    b.store(after, total);
    b.store(arith::SelectOp::create(b, isFinite, error, createZero(b, type)),
            output);
  });
}

void LongSums::finish(const Row &row) {
  if (empty())
    return;
  forEach(row, [&](Type type, Value output, Value total) {
    Value before = b.load(type, total);
    b.store(arith::AddFOp::create(b, before, b.load(type, output)), output);
  });
}
