//===- Row.cpp - The innermost loop, as vectors and a scalar tail ---------===//
//
// Upstream's vectorizer wants static or masked tiles and unit strides. This one
// widens the scalar body instead. What does not change along the row is
// computed once before it, and an op with no vector form runs lane by lane.
//
//===----------------------------------------------------------------------===//

#include "LoopNest.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qfuse;

Operation *qfuse::getCombiner(const Access &output) {
  Operation *op = output.stored.getDefiningOp();
  bool isFold = op && op->hasOneUse() && output.element.hasOneUse() &&
                *output.element.user_begin() == op;
  return isFold && arith::getNeutralElement(op) ? op : nullptr;
}

namespace {

class RowEmitter {
public:
  RowEmitter(RuntimeBuilder &b, const Row &row, unsigned lanes)
      : b(b), row(row), nest(row.nest), values(row.values), lanes(lanes) {}

  void emit();

private:
  void emitInvariants();
  bool canVectorize();
  Value getPointer(size_t access, Value counter);
  int64_t chooseUnrolling();
  void emitScalarLoop(Value begin);
  Value emitVectorLoop(Value begin, SmallVector<Value> &accumulators);
  Value foldLanes(size_t access, Value vector, int64_t count);
  Value emitVectors();

  VectorType widen(Type type) { return VectorType::get(lanes, type); }
  Value getVector(Value value);
  Value getLane(Value value, int64_t lane);
  Value gather(Type type, function_ref<Value(int64_t)> element);
  Value loadContiguous(Type type, Value pointer);
  Value loadVector(size_t access, Value counter);
  void storeVector(size_t access, Value counter, Value vector);
  void trackConsecutive(Operation *op);
  Value compareCounter(Operation *op);
  void emitVectorOp(Operation *op);
  Value cloneAs(Operation *op, ValueRange operands, Type type);

  RuntimeBuilder &b;
  const Row &row;
  const LoopNest &nest;
  IRMapping &values;
  int64_t lanes;

  /// The outputs that have one element for the whole row.
  SmallVector<size_t> reduced;
  /// The body's ops that change along the row, and their results.
  SmallVector<Operation *> steps;
  DenseSet<Value> varying;
  DenseMap<Value, Value> vectors;
  /// Lane 0 of the integers and pointers whose lanes follow one another.
  DenseMap<Value, Value> consecutive;
  /// The lanes of pointers, which form no vector.
  DenseMap<Value, SmallVector<Value>> pointers;
};

} // namespace

void RowEmitter::emitInvariants() {
  varying.insert_range(nest.loops.back().counters);
  for (auto [index, access] : llvm::enumerate(nest.accesses)) {
    if (access.stored && !nest.hasStores && !nest.loops.back().parallel &&
        isZeroInteger(row.strides[index]))
      reduced.push_back(index);
    if (access.stored || nest.hasStores || !isZeroInteger(row.strides[index]))
      varying.insert(access.element);
    else
      values.map(access.element,
                 b.load(access.element.getType(), row.pointers[index]));
  }
  for (Operation &op : nest.body->without_terminator()) {
    if (isa<linalg::IndexOp>(op))
      continue;
    if (op.getNumRegions() == 0 && (!nest.hasStores || isPure(&op)) &&
        llvm::none_of(op.getOperands(), [&](Value operand) {
          return varying.contains(operand);
        })) {
      b.clone(op, values);
      continue;
    }
    steps.push_back(&op);
    varying.insert_range(op.getResults());
  }
}

bool RowEmitter::canVectorize() {
  const Loop &loop = nest.loops.back();
  if (lanes == 1 || nest.hasStores ||
      getConstantIntValue(loop.extent).value_or(lanes) < lanes)
    return false;
  for (auto [index, access] : llvm::enumerate(nest.accesses)) {
    // Memory packs vectors of other widths in another way than scalars.
    Type type = access.element.getType();
    // Along a serial row, each lane needs an element or an accumulator.
    OpFoldResult stride = row.strides[index];
    if (!getRuntimeType(type) ||
        (access.stored && !loop.parallel && !isOneInteger(stride) &&
         !(isZeroInteger(stride) && getCombiner(access))))
      return false;
  }
  return llvm::all_of(steps, [](Operation *op) {
    return isa<cf::AssertOp, LLVM::LoadOp>(op) ||
           (op->getNumRegions() == 0 && op->getNumResults() == 1 &&
            isMemoryEffectFree(op));
  });
}

Value RowEmitter::getPointer(size_t access, Value counter) {
  Value stride =
      getValueOrCreateConstantIndexOp(b, b.getLoc(), row.strides[access]);
  return b.advance(row.pointers[access],
                   nest.accesses[access].element.getType(),
                   b.createOrFold<arith::MulIOp>(counter, stride));
}

/// How many vectors should go through the body side by side. More of them cost
/// compile time, so it is 1 unless a loop would otherwise wait.
int64_t RowEmitter::chooseUnrolling() {
  constexpr size_t kTinyBody = 4, kShortBody = 12, kLongBody = 32;
  bool hasFunction = false, isPlain = steps.size() <= kShortBody;
  auto isWide = [](Type type) {
    return !type.isIntOrFloat() || type.getIntOrFloatBitWidth() > 32;
  };
  for (Operation *op : steps) {
    if (llvm::any_of(op->getOperandTypes(), isWide) ||
        llvm::any_of(op->getResultTypes(), isWide))
      return 1;
    hasFunction |=
        isa<math::AcosOp, math::AsinOp, math::AtanOp, math::CosOp, math::ErfOp,
            math::ExpOp, math::ExpM1Op, math::LogOp, math::SinOp, math::TanhOp>(
            op);
  }
  // The processor cannot look from one long polynomial into the next.
  if (hasFunction && steps.size() <= kTinyBody &&
      llvm::any_of(steps,
                   llvm::IsaPred<math::ErfOp, math::ExpOp, math::TanhOp>))
    return 4;
  if (hasFunction)
    return steps.size() <= kLongBody ? 2 : 1;
  bool storesBytes = false;
  for (auto [access, stride] : llvm::zip(nest.accesses, row.strides)) {
    isPlain &= isa<Attribute>(stride);
    storesBytes |= access.stored && !isWide(access.element.getType()) &&
                   access.element.getType().getIntOrFloatBitWidth() <= 8;
  }
  // A lone accumulator waits for itself, and bytes fill a quarter of a vector.
  return isPlain && (storesBytes || !reduced.empty()) ? 4 : 1;
}

void RowEmitter::emitScalarLoop(Value begin) {
  auto load = [&](size_t access, Value pointer) {
    return b.load(nest.accesses[access].element.getType(), pointer);
  };
  auto first = llvm::map_to_vector(
      reduced, [&](size_t index) { return load(index, row.pointers[index]); });
  auto loop =
      scf::ForOp::create(b, begin, row.end, b.getIndex(1), first,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToStart(loop.getBody());
  Value counter = loop.getInductionVar();
  for (Value use : nest.loops.back().counters)
    values.map(use, counter);
  for (auto [index, carried] : llvm::zip(reduced, loop.getRegionIterArgs()))
    values.map(nest.accesses[index].element, carried);
  for (auto [index, access] : llvm::enumerate(nest.accesses))
    if (varying.contains(access.element) && !access.element.use_empty() &&
        !llvm::is_contained(reduced, index))
      values.map(access.element, load(index, getPointer(index, counter)));
  for (Operation *op : steps)
    b.clone(*op, values);
  SmallVector<Value> next;
  for (auto [index, access] : llvm::enumerate(nest.accesses)) {
    if (llvm::is_contained(reduced, index))
      next.push_back(values.lookup(access.stored));
    else if (access.stored)
      b.store(values.lookup(access.stored), getPointer(index, counter));
  }
  scf::YieldOp::create(b, next);
  b.setInsertionPointAfter(loop);
  for (auto [index, last] : llvm::zip(reduced, loop.getResults()))
    b.store(last, row.pointers[index]);
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

Value RowEmitter::getVector(Value value) {
  if (varying.contains(value))
    return vectors.at(value);
  Value scalar = values.lookup(value);
  return b.createOrFold<vector::BroadcastOp>(widen(scalar.getType()), scalar);
}

Value RowEmitter::getLane(Value value, int64_t lane) {
  if (!varying.contains(value))
    return values.lookup(value);
  if (auto found = pointers.find(value); found != pointers.end())
    return found->second[lane];
  return b.createOrFold<vector::ExtractOp>(vectors.at(value), lane);
}

Value RowEmitter::gather(Type type, function_ref<Value(int64_t)> element) {
  return vector::FromElementsOp::create(
      b, widen(type), llvm::map_to_vector(llvm::seq(lanes), element));
}

/// The type of an element in a vector in memory.
static Type getStoredElement(Builder &b, Type type) {
  if (type.isIndex())
    return b.getI64Type();
  return type.isInteger(1) ? b.getI8Type() : type;
}

Value RowEmitter::loadContiguous(Type type, Value pointer) {
  Value vector = LLVM::LoadOp::create(b, widen(getStoredElement(b, type)),
                                      pointer, /*alignment=*/1);
  if (type.isInteger(1))
    return arith::TruncIOp::create(b, widen(type), vector);
  if (type.isIndex())
    return arith::IndexCastOp::create(b, widen(type), vector);
  return vector;
}

Value RowEmitter::loadVector(size_t access, Value counter) {
  Type type = nest.accesses[access].element.getType();
  OpFoldResult stride = row.strides[access];
  Value pointer = getPointer(access, counter);
  if (isOneInteger(stride))
    return loadContiguous(type, pointer);

  // A stride that is known only now is mostly 1, or 0 for a broadcast.
  OpBuilder::InsertionGuard guard(b);
  auto when = [&](int64_t value, function_ref<Value()> load) {
    Value holds = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                        cast<Value>(stride), b.getIndex(value));
    auto choice = scf::IfOp::create(b, widen(type), holds, true);
    if (value == 0)
      scf::YieldOp::create(b, choice.getResults());
    b.setInsertionPointToStart(choice.thenBlock());
    scf::YieldOp::create(b, load());
    b.setInsertionPointToStart(choice.elseBlock());
    return choice.getResult(0);
  };
  Value vector = when(1, [&] { return loadContiguous(type, pointer); });
  when(0, [&]() -> Value {
    return vector::BroadcastOp::create(b, widen(type), b.load(type, pointer));
  });
  scf::YieldOp::create(b, gather(type, [&](int64_t lane) {
                         if (lane > 0)
                           pointer = b.advance(pointer, type, stride);
                         return b.load(type, pointer);
                       }));
  return vector;
}

void RowEmitter::storeVector(size_t access, Value counter, Value vector) {
  Type type = nest.accesses[access].element.getType();
  Value pointer = getPointer(access, counter);
  if (!isOneInteger(row.strides[access])) {
    for (int64_t lane = 0; lane < lanes; ++lane) {
      b.store(b.createOrFold<vector::ExtractOp>(vector, lane), pointer);
      pointer = b.advance(pointer, type, row.strides[access]);
    }
    return;
  }
  Type stored = widen(getStoredElement(b, type));
  if (type.isInteger(1))
    vector = arith::ExtUIOp::create(b, stored, vector);
  else if (type.isIndex())
    vector = arith::IndexCastOp::create(b, stored, vector);
  LLVM::StoreOp::create(b, vector, pointer, /*alignment=*/1);
}

Value RowEmitter::cloneAs(Operation *op, ValueRange operands, Type type) {
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}

/// Follows the row's counter through an address, so that a lookup of a whole
/// row, as of an embedding, loads whole vectors.
void RowEmitter::trackConsecutive(Operation *op) {
  if (!isa<arith::AddIOp, arith::IndexCastOp, LLVM::GEPOp>(op))
    return;
  Value result = op->getResult(0);
  if (result.getType().isInteger() && !result.getType().isInteger(64))
    return;
  SmallVector<Value> operands;
  int64_t moving = 0;
  for (Value operand : op->getOperands()) {
    moving += varying.contains(operand);
    operands.push_back(varying.contains(operand) ? consecutive.lookup(operand)
                                                 : values.lookup(operand));
  }
  if (moving != 1 || llvm::is_contained(operands, Value()))
    return;
  consecutive[result] = cloneAs(op, operands, result.getType());
}

/// Compares the row's counter with a bound in 32 bits, by the bound's distance
/// from lane 0. Gives null for any other op.
Value RowEmitter::compareCounter(Operation *op) {
  using Order = arith::CmpIPredicate;
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (!compare || varying.contains(compare.getRhs()) ||
      !llvm::is_contained(nest.loops.back().counters, compare.getLhs()) ||
      llvm::is_contained({Order::ult, Order::ule, Order::ugt, Order::uge},
                         compare.getPredicate()))
    return nullptr;
  Value first = consecutive.at(compare.getLhs());
  Value bound =
      arith::MaxSIOp::create(b, values.lookup(compare.getRhs()),
                             arith::SubIOp::create(b, first, b.getIndex(1)));
  Value distance = arith::MinSIOp::create(
      b, bound, arith::AddIOp::create(b, first, b.getIndex(lanes)));
  distance = arith::IndexCastOp::create(
      b, b.getI32Type(), arith::SubIOp::create(b, distance, first));
  Value numbers = arith::ConstantOp::create(
      b, b.getI32VectorAttr(llvm::to_vector(llvm::seq<int32_t>(lanes))));
  return arith::CmpIOp::create(
      b, compare.getPredicate(), numbers,
      vector::BroadcastOp::create(b, numbers.getType(), distance));
}

void RowEmitter::emitVectorOp(Operation *op) {
  if (auto check = dyn_cast<cf::AssertOp>(op)) {
    Value all = vector::ReductionOp::create(b, vector::CombiningKind::AND,
                                            getVector(check.getArg()));
    cf::AssertOp::create(b, op->getLoc(), all, check.getMsg());
    return;
  }
  Value result = op->getResult(0);
  Type type = result.getType();
  auto cloneLane = [&](int64_t lane) {
    return cloneAs(op,
                   llvm::map_to_vector(
                       op->getOperands(),
                       [&](Value operand) { return getLane(operand, lane); }),
                   type);
  };
  trackConsecutive(op);
  Value vector = compareCounter(op);
  if (vector) {
    vectors[result] = vector;
    return;
  }
  if (isa<LLVM::GEPOp>(op)) {
    SmallVector<Value> each = llvm::map_to_vector(llvm::seq(lanes), cloneLane);
    pointers[result] = each;
    return;
  }
  if (isa<LLVM::LoadOp>(op) && consecutive.contains(op->getOperand(0)) &&
      getRuntimeType(type)) {
    vector = loadContiguous(type, consecutive.at(op->getOperand(0)));
  } else if (OpTrait::hasElementwiseMappableTraits(op) &&
             !isa<math::FPowIOp, math::IPowIOp>(op)) {
    vector = cloneAs(
        op,
        llvm::map_to_vector(op->getOperands(),
                            [&](Value operand) { return getVector(operand); }),
        widen(type));
  } else {
    vector = gather(type, cloneLane);
  }
  vectors[result] = vector;
}

/// Takes whole vectors from `begin` on, and returns where they end.
Value RowEmitter::emitVectorLoop(Value begin,
                                 SmallVector<Value> &accumulators) {
  vectors.clear();
  // A block begins at a multiple of the lanes.
  Value end = arith::AndIOp::create(b, row.end, b.getIndex(-lanes));
  auto loop =
      scf::ForOp::create(b, begin, end, b.getIndex(lanes), accumulators,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToStart(loop.getBody());
  Value counter = loop.getInductionVar();
  for (Value use : nest.loops.back().counters) {
    Value offsets = arith::ConstantOp::create(
        b, b.getIndexVectorAttr(llvm::to_vector(llvm::seq(lanes))));
    consecutive[use] = counter;
    vectors[use] = arith::AddIOp::create(
        b, vector::BroadcastOp::create(b, offsets.getType(), counter), offsets);
  }
  for (auto [index, carried] : llvm::zip(reduced, loop.getRegionIterArgs()))
    vectors[nest.accesses[index].element] = carried;
  for (auto [index, access] : llvm::enumerate(nest.accesses))
    if (varying.contains(access.element) && !access.element.use_empty() &&
        !vectors.contains(access.element))
      vectors[access.element] = loadVector(index, counter);
  for (Operation *op : steps)
    emitVectorOp(op);
  accumulators.clear();
  for (auto [index, access] : llvm::enumerate(nest.accesses)) {
    if (llvm::is_contained(reduced, index))
      accumulators.push_back(getVector(access.stored));
    else if (access.stored)
      storeVector(index, counter, getVector(access.stored));
  }
  scf::YieldOp::create(b, accumulators);

  b.setInsertionPointAfter(loop);
  accumulators = loop.getResults();
  return end;
}

/// Combines the halves of an accumulator until it has `count` lanes.
Value RowEmitter::foldLanes(size_t access, Value vector, int64_t count) {
  for (int64_t half = cast<VectorType>(vector.getType()).getNumElements() / 2;
       half >= count; half /= 2) {
    auto part = [&](int64_t first) -> Value {
      return vector::ShuffleOp::create(
          b, vector, vector, llvm::to_vector(llvm::seq(first, first + half)));
    };
    Value low = part(0), high = part(half);
    vector =
        cloneAs(getCombiner(nest.accesses[access]), {low, high}, low.getType());
  }
  return vector;
}

/// Returns where the scalar tail begins.
Value RowEmitter::emitVectors() {
  int64_t native = lanes;
  lanes *= chooseUnrolling();
  // Along a reduction each lane has its own accumulator.
  auto accumulators = llvm::map_to_vector(reduced, [&](size_t index) -> Value {
    const Access &access = nest.accesses[index];
    return arith::ConstantOp::create(
        b, DenseElementsAttr::get(
               widen(access.element.getType()),
               Attribute(*arith::getNeutralElement(getCombiner(access)))));
  });
  Value done = emitVectorLoop(row.begin, accumulators);
  if (std::exchange(lanes, native) != native) {
    for (auto [index, accumulator] : llvm::zip(reduced, accumulators))
      accumulator = foldLanes(index, accumulator, lanes);
    done = emitVectorLoop(done, accumulators);
  }
  for (auto [index, accumulator] : llvm::zip(reduced, accumulators)) {
    Operation *combiner = getCombiner(nest.accesses[index]);
    Type type = combiner->getResult(0).getType();
    Value pointer = row.pointers[index];
    Value total =
        vector::ExtractOp::create(b, foldLanes(index, accumulator, 1), 0);
    b.store(cloneAs(combiner, {b.load(type, pointer), total}, type), pointer);
  }
  return done;
}

void RowEmitter::emit() {
  emitInvariants();
  emitScalarLoop(canVectorize() ? emitVectors() : row.begin);
}

void qfuse::emitRow(RuntimeBuilder &b, const Row &row, unsigned lanes) {
  RowEmitter(b, row, lanes).emit();
}
