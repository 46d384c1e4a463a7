//===- LoopBody.cpp - The outlined function around a row ------------------===//

#include "LongSums.h"
#include "LoopNest.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"

using namespace mlir;
using namespace mlir::qfuse;

Value qfuse::countBlocks(RuntimeBuilder &b, Value extent, Value length) {
  Value spare = b.createOrFold<arith::SubIOp>(length, b.getIndex(1));
  // This shows the check for a division by zero that there is none.
  return b.createOrFold<arith::DivUIOp>(
      b.createOrFold<arith::AddIOp>(extent, spare),
      b.createOrFold<arith::MaxUIOp>(length, b.getIndex(1)));
}

namespace {

class BodyEmitter {
public:
  BodyEmitter(RuntimeBuilder &b, const LoopNest &nest, Block &function,
              unsigned lanes)
      : b(b), nest(nest), function(function), lanes(lanes) {}

  SmallVector<OpFoldResult> emit();

private:
  Value receive(OpFoldResult value);
  void readClosure();
  void enterLoop(Row &row, size_t loop, Value counter);
  void emitRowInBlocks(Row row, LongSums &sums);
  void emitTask(ValueRange position, LongSums &sums);

  RuntimeBuilder &b;
  const LoopNest &nest;
  Block &function;
  unsigned lanes;

  SmallVector<OpFoldResult> closure;
  IRMapping values;
  SmallVector<Value> extents;
  Value blockLength;
  /// The nest's accesses, in the values of the function.
  SmallVector<Access> accesses;
};

} // namespace

/// Passes a value of the caller through the closure.
Value BodyEmitter::receive(OpFoldResult value) {
  closure.push_back(value);
  Type type = isa<Value>(value) ? getSignless(cast<Value>(value).getType())
                                : b.getIndexType();
  return b.load(type, b.getWord(function.getArgument(0), closure.size()));
}

/// Only what changes the best code stays a constant, so that many ops can share
/// a body: zero strides, a row's unit strides, and the length of a short row.
void BodyEmitter::readClosure() {
  for (const Loop &loop : nest.loops) {
    int64_t known = getConstantIntValue(loop.extent).value_or(lanes);
    extents.push_back(&loop == &nest.loops.back() && known < lanes
                          ? b.getIndex(known)
                          : receive(loop.extent));
  }
  accesses = nest.accesses;
  for (Access &access : accesses) {
    access.pointer = receive(access.pointer);
    for (OpFoldResult &stride : access.strides)
      if (!isZeroInteger(stride) &&
          !(&stride == &access.strides.back() && isOneInteger(stride)))
        stride = receive(stride);
  }
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(*nest.body->getParent(), captured);
  for (Value value : captured) {
    if (matchPattern(value, m_Constant()))
      b.clone(*value.getDefiningOp(), values);
    else
      values.map(value, receive(value));
  }
}

/// Moves `row` to iteration `counter` of one of the loops around it.
void BodyEmitter::enterLoop(Row &row, size_t loop, Value counter) {
  for (Value use : nest.loops[loop].counters)
    values.map(use, counter);
  for (auto [pointer, access] : llvm::zip(row.pointers, accesses))
    if (auto stride = dyn_cast<Value>(access.strides[loop]))
      pointer = b.advance(pointer, access.element.getType(),
                          b.createOrFold<arith::MulIOp>(counter, stride));
}

/// Emits a row that is summed, so that `sums` can act between its blocks.
void BodyEmitter::emitRowInBlocks(Row row, LongSums &sums) {
  OpBuilder::InsertionGuard guard(b);
  Value length = b.getIndex(LongSums::kMostPendingTerms);
  auto blocks = scf::ForOp::create(b, row.begin, row.end, length);
  b.setInsertionPointToStart(blocks.getBody());
  row.begin = blocks.getInductionVar();
  row.end = arith::MinUIOp::create(
      b, arith::AddIOp::create(b, row.begin, length), row.end);
  emitRow(b, row, lanes);
  sums.count(row, arith::SubIOp::create(b, row.end, row.begin));
}

/// `position` counts the outer parallel loops, and then the row's blocks.
void BodyEmitter::emitTask(ValueRange position, LongSums &sums) {
  Row row{nest, values, {}, {}, b.getIndex(0), extents.back()};
  if (nest.loops.back().parallel) {
    row.begin = b.createOrFold<arith::MulIOp>(position.back(), blockLength);
    row.end = b.createOrFold<arith::MinUIOp>(
        b.createOrFold<arith::AddIOp>(row.begin, blockLength), row.end);
  }
  for (const Access &access : accesses) {
    row.pointers.push_back(access.pointer);
    row.strides.push_back(access.strides.back());
  }
  size_t parallel = nest.countOuterParallel();
  for (size_t loop : llvm::seq(parallel))
    enterLoop(row, loop, position[loop]);

  sums.start(row);
  {
    OpBuilder::InsertionGuard guard(b);
    Row inner = row;
    for (size_t loop : llvm::seq(parallel, nest.loops.size() - 1)) {
      auto serial =
          scf::ForOp::create(b, b.getIndex(0), extents[loop], b.getIndex(1));
      b.setInsertionPointToStart(serial.getBody());
      enterLoop(inner, loop, serial.getInductionVar());
    }
    if (sums.empty() || nest.loops.back().parallel) {
      emitRow(b, inner, lanes);
      sums.count(inner, b.getIndex(1));
    } else {
      emitRowInBlocks(inner, sums);
    }
  }
  sums.finish(row);
}

SmallVector<OpFoldResult> BodyEmitter::emit() {
  readClosure();
  LongSums sums(b, nest, extents);
  auto argument = [&](unsigned index) -> Value {
    return arith::IndexCastOp::create(b, b.getIndexType(),
                                      function.getArgument(index));
  };
  Value begin = argument(1), end = argument(2);
  Value zero = b.getIndex(0), one = b.getIndex(1);

  // The position is divided out once, and then counts like an odometer.
  SmallVector<Value> limits(
      ArrayRef<Value>(extents).take_front(nest.countOuterParallel()));
  if (nest.loops.back().parallel) {
    blockLength = nest.getBlockLength(b, extents);
    limits.push_back(countBlocks(b, extents.back(), blockLength));
  }
  SmallVector<Value> start(limits.size());
  Value rest = begin;
  for (size_t digit = limits.size(); digit-- > 0;) {
    start[digit] = rest;
    if (digit == 0)
      break;
    // No limit is 0 where there is a task, but this needs no check.
    Value limit = b.createOrFold<arith::MaxUIOp>(limits[digit], one);
    start[digit] = b.createOrFold<arith::RemUIOp>(rest, limit);
    rest = b.createOrFold<arith::DivUIOp>(rest, limit);
  }

  auto tasks =
      scf::ForOp::create(b, begin, end, one, start,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(tasks.getBody());
  SmallVector<Value> position(tasks.getRegionIterArgs());
  emitTask(position, sums);
  Value carry = one;
  for (size_t digit = limits.size(); digit-- > 0;) {
    position[digit] = arith::AddIOp::create(b, position[digit], carry);
    if (digit == 0)
      break;
    Value wraps = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                        position[digit], limits[digit]);
    position[digit] = arith::SelectOp::create(b, wraps, zero, position[digit]);
    carry = arith::IndexCastUIOp::create(b, b.getIndexType(), wraps);
  }
  scf::YieldOp::create(b, position);
  return closure;
}

SmallVector<OpFoldResult> qfuse::emitLoopBody(RuntimeBuilder &b,
                                              const LoopNest &nest,
                                              Block &function, unsigned lanes) {
  return BodyEmitter(b, nest, function, lanes).emit();
}
