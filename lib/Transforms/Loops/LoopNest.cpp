//===- LoopNest.cpp - A structured op as loops over pointers --------------===//

#include "LoopNest.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/AffineExprVisitor.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::qfuse;

size_t LoopNest::countOuterParallel() const {
  return llvm::count_if(ArrayRef(loops).drop_back(),
                        [](const Loop &loop) { return loop.parallel; });
}

Value LoopNest::getBlockLength(RuntimeBuilder &b, ValueRange extents) const {
  size_t outer = countOuterParallel();
  if (outer + 1 == loops.size())
    return b.getIndex(2 * kLongestReducedBlock);
  // Around a reduction a block is visited many times, so few elements already
  // make a task. Memory delivers longer ones faster, if there are tasks enough.
  constexpr int64_t kShortBlock = 256, kEnoughElements = 2048;
  Value elements = extents.back();
  for (Value extent : extents.take_front(outer))
    elements = b.createOrFold<arith::MulIOp>(elements, extent);
  return b.createOrFold<arith::SelectOp>(
      b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, elements,
                                    b.getIndex(kEnoughElements)),
      b.getIndex(kShortBlock), b.getIndex(kLongestReducedBlock));
}

//===----------------------------------------------------------------------===//
// What can be outlined
//===----------------------------------------------------------------------===//

static bool fitsWord(Type type) {
  return type.isIndex() ||
         (type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 64);
}

static bool isPlainBuffer(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref && memref.isStrided() && fitsWord(memref.getElementType());
}

/// The coefficient of each loop and then the constant, if `subscript` is
/// linear.
static std::optional<SmallVector<int64_t>> flatten(AffineExpr subscript,
                                                   unsigned loops) {
  SimpleAffineExprFlattener flattener(loops, 0);
  if (failed(flattener.walkPostOrder(subscript)) || flattener.numLocals != 0)
    return std::nullopt;
  return llvm::to_vector_of<int64_t>(flattener.operandExprStack.back());
}

static bool isLinear(AffineMap map) {
  return llvm::all_of(map.getResults(), [&](AffineExpr subscript) {
    return flatten(subscript, map.getNumDims()).has_value();
  });
}

bool qfuse::canOutline(Region &body) {
  auto isSupported = [&](Operation *inner) {
    bool isAccess = isa<memref::LoadOp, memref::StoreOp>(inner);
    if (auto dim = dyn_cast<memref::DimOp>(inner))
      isAccess = dim.getConstantIndex().has_value();
    return !isa<CallOpInterface, linalg::LinalgOp>(inner) &&
           llvm::all_of(inner->getResultTypes(), fitsWord) &&
           llvm::all_of(inner->getOperandTypes(), [&](Type type) {
             return fitsWord(type) || (isAccess && isPlainBuffer(type));
           });
  };
  return !body.walk([&](Operation *inner) {
                return WalkResult(success(isSupported(inner)));
              })
              .wasInterrupted();
}

static bool canOutlineOp(linalg::LinalgOp op) {
  for (OpOperand &operand : op->getOpOperands()) {
    Type type = operand.get().getType();
    AffineMap map = op.getMatchingIndexingMap(&operand);
    if (!(fitsWord(type) || isPlainBuffer(type)) || map.getNumSymbols() != 0 ||
        (op.isDpsInit(&operand) && !isLinear(map)))
      return false;
  }
  return canOutline(op->getRegion(0));
}

namespace {

class NestBuilder {
public:
  NestBuilder(RuntimeBuilder &b, Operation *root)
      : b(b), root(root), op(dyn_cast<linalg::LinalgOp>(root)) {}

  LoopNest build();
  LoopNest build(Block &body, std::optional<Loop> outer);

private:
  Value get(OpFoldResult value) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(), value);
  }
  OpFoldResult multiplyAdd(OpFoldResult sum, OpFoldResult lhs,
                           OpFoldResult rhs);
  SmallVector<OpFoldResult> getStrides(Value memref);

  void addOperand(OpOperand &operand, Value element);
  void rewriteAccess(Operation *access, Value memref, ValueRange indices);
  void rewriteBody();
  void addLoops();
  bool canMerge(size_t outer, size_t inner);
  int64_t scoreAsRow(size_t loop);
  void arrangeLoops();

  RuntimeBuilder &b;
  Operation *root;
  /// The same as `root`, or null if that is no structured op.
  linalg::LinalgOp op;
  LoopNest nest;
  /// The operand of each access.
  SmallVector<OpOperand *> operands;
  /// For each load in the body that reads along a row, the loop that does so.
  SmallVector<size_t> rowLookups;
};

} // namespace

//===----------------------------------------------------------------------===//
// From memrefs to pointers
//===----------------------------------------------------------------------===//

OpFoldResult NestBuilder::multiplyAdd(OpFoldResult sum, OpFoldResult lhs,
                                      OpFoldResult rhs) {
  if (isZeroInteger(lhs) || isZeroInteger(rhs))
    return sum;
  Value product = b.createOrFold<arith::MulIOp>(get(lhs), get(rhs));
  return getAsOpFoldResult(
      isZeroInteger(sum) ? product
                         : b.createOrFold<arith::AddIOp>(get(sum), product));
}

SmallVector<OpFoldResult> NestBuilder::getStrides(Value memref) {
  return memref::ExtractStridedMetadataOp::create(b, memref)
      .getConstifiedMixedStrides();
}

void NestBuilder::addOperand(OpOperand &operand, Value element) {
  Value buffer = operand.get();
  bool isOutput = op.isDpsInit(&operand);
  if (!isa<MemRefType>(buffer.getType()))
    return element.replaceAllUsesWith(buffer);
  if (!isOutput && element.use_empty())
    return;

  AffineMap map = op.getMatchingIndexingMap(&operand);
  unsigned loops = map.getNumDims();
  if (!isLinear(map)) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(nest.body);
    SmallVector<Value> counters;
    for (unsigned loop = 0; loop < loops; ++loop)
      counters.push_back(linalg::IndexOp::create(b, loop));
    return element.replaceAllUsesWith(memref::LoadOp::create(
        b, buffer, *affine::expandAffineMap(b, b.getLoc(), map, counters)));
  }

  SmallVector<OpFoldResult> strides(loops + 1, b.getIndexAttr(0));
  for (auto [subscript, stride] :
       llvm::zip(map.getResults(), getStrides(buffer))) {
    SmallVector<int64_t> factors = *flatten(subscript, loops);
    for (auto [sum, factor] : llvm::zip(strides, factors))
      sum = multiplyAdd(sum, stride, b.getIndexAttr(factor));
  }
  Value pointer = b.advance(b.getAddress(buffer), element.getType(),
                            strides.pop_back_val());
  nest.accesses.push_back({pointer, strides, element, nullptr});
  operands.push_back(&operand);
}

void NestBuilder::rewriteAccess(Operation *access, Value memref,
                                ValueRange indices) {
  b.setInsertionPoint(root);
  Value pointer = b.getAddress(memref);
  SmallVector<OpFoldResult> strides = getStrides(memref);
  b.setInsertionPoint(access);
  OpFoldResult offset = b.getIndexAttr(0);
  for (auto [index, stride] : llvm::zip(indices, strides))
    offset = multiplyAdd(offset, index, stride);
  Type type = getSignless(getElementTypeOrSelf(memref));
  pointer = b.advance(pointer, type, offset);
  if (auto store = dyn_cast<memref::StoreOp>(access)) {
    b.store(store.getValueToStore(), pointer);
    nest.hasStores = true;
  } else {
    if (!indices.empty() && isOneInteger(strides.back()))
      if (auto counter = indices.back().getDefiningOp<linalg::IndexOp>())
        rowLookups.push_back(counter.getDim());
    access->getResult(0).replaceAllUsesWith(b.load(type, pointer));
  }
  access->erase();
}

void NestBuilder::rewriteBody() {
  OpBuilder::InsertionGuard guard(b);
  nest.body->walk([&](Operation *inner) {
    if (auto load = dyn_cast<memref::LoadOp>(inner)) {
      rewriteAccess(load, load.getMemRef(), load.getIndices());
    } else if (auto store = dyn_cast<memref::StoreOp>(inner)) {
      rewriteAccess(store, store.getMemRef(), store.getIndices());
    } else if (auto dim = dyn_cast<memref::DimOp>(inner)) {
      b.setInsertionPoint(root);
      dim.replaceAllUsesWith(b.createOrFold<memref::DimOp>(
          dim.getSource(), *dim.getConstantIndex()));
      dim.erase();
    }
  });

  auto makeSignless = [](Value value) {
    value.setType(getSignless(value.getType()));
  };
  root->getRegion(0).walk([&](Block *block) {
    llvm::for_each(block->getArguments(), makeSignless);
    for (Operation &inner : *block)
      llvm::for_each(inner.getResults(), makeSignless);
  });
  nest.body->walk([&](UnrealizedConversionCastOp cast) {
    if (cast.getInputs().size() == 1 && cast.getOutputs().size() == 1 &&
        getSignless(cast.getOperand(0).getType()) == cast.getType(0)) {
      cast.replaceAllUsesWith(cast.getInputs());
      cast.erase();
    }
  });

  for (auto [access, operand] : llvm::zip(nest.accesses, operands))
    if (op.isDpsInit(operand))
      access.stored = op.getMatchingYieldValue(operand)->get();
}

//===----------------------------------------------------------------------===//
// The order of the loops
//===----------------------------------------------------------------------===//

void NestBuilder::addLoops() {
  SmallVector<int64_t> known = op.getStaticLoopRanges();
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
    Value operand;
    unsigned axis = 0;
    OpFoldResult extent = b.getIndexAttr(known[loop]);
    for (OpOperand &candidate : op->getOpOperands()) {
      std::optional<unsigned> position =
          op.getMatchingIndexingMap(&candidate)
              .getResultPosition(b.getAffineDimExpr(loop));
      if (position && !operand)
        std::tie(operand, axis) = std::pair(candidate.get(), *position);
    }
    if (ShapedType::isDynamic(known[loop]))
      extent = linalg::createFoldedDimOp(b, b.getLoc(), operand, axis);
    bool parallel = kind == utils::IteratorType::parallel && !nest.hasStores;
    for (OpOperand &output : op.getDpsInitsMutable())
      parallel &= op.getMatchingIndexingMap(&output)
                      .getResultPosition(b.getAffineDimExpr(loop))
                      .has_value();
    nest.loops.push_back({extent, parallel});
  }
  for (auto index : nest.body->getOps<linalg::IndexOp>())
    nest.loops[index.getDim()].counters.push_back(index);
}

/// Whether two of the op's own loops walk every operand as one loop would.
bool NestBuilder::canMerge(size_t outer, size_t inner) {
  const Loop &first = nest.loops[outer], &second = nest.loops[inner];
  if (first.parallel != second.parallel || !first.counters.empty() ||
      !second.counters.empty())
    return false;
  std::optional<int64_t> extent = getConstantIntValue(second.extent);
  for (auto [access, operand] : llvm::zip(nest.accesses, operands)) {
    std::optional<int64_t> high = getConstantIntValue(access.strides[outer]),
                           low = getConstantIntValue(access.strides[inner]);
    if (high && low &&
        (extent ? llvm::checkedMul(*low, *extent) == high : !*high && !*low))
      continue;
    auto type = cast<MemRefType>(operand->get().getType());
    AffineMap map = op.getMatchingIndexingMap(operand);
    std::optional<unsigned> from = map.getResultPosition(
                                b.getAffineDimExpr(outer)),
                            to = map.getResultPosition(
                                b.getAffineDimExpr(inner));
    if (!type.getLayout().isIdentity() ||
        !map.isProjectedPermutation(/*allowZeroInResults=*/true) || !from ||
        !to || *from > *to ||
        llvm::any_of(type.getShape().slice(*from + 1, *to - *from - 1),
                     [](int64_t between) { return between != 1; }))
      return false;
  }
  return true;
}

/// How well a loop would vectorize.
int64_t NestBuilder::scoreAsRow(size_t loop) {
  // Along any other loop, a lookup loads each lane on its own.
  int64_t score = 8 * llvm::count(rowLookups, loop);
  for (auto [access, operand] : llvm::zip(nest.accesses, operands)) {
    OpFoldResult stride = access.strides[loop];
    AffineMap map = op.getMatchingIndexingMap(operand);
    // The dynamic stride of a last axis is mostly 1.
    bool contiguous = isOneInteger(stride) ||
                      (isa<Value>(stride) &&
                       map.getResults().back() == b.getAffineDimExpr(loop));
    if (contiguous)
      score += access.stored ? 3 : 2;
    else if (!isZeroInteger(stride))
      score -= 3;
  }
  if (getConstantIntValue(nest.loops[loop].extent).value_or(8) < 8)
    score -= 6 * nest.accesses.size();
  return score;
}

void NestBuilder::arrangeLoops() {
  // A merged loop takes the place, and so the strides, of its innermost part.
  SmallVector<size_t> order;
  SmallVector<Loop> merged = nest.loops;
  for (auto [index, loop] : llvm::enumerate(nest.loops)) {
    if (isOneInteger(loop.extent) && loop.counters.empty())
      continue;
    if (!order.empty() && canMerge(order.back(), index))
      merged[index].extent = multiplyAdd(
          b.getIndexAttr(0), merged[order.pop_back_val()].extent, loop.extent);
    order.push_back(index);
  }
  nest.loops = merged;
  if (order.empty()) {
    order.push_back(nest.loops.size());
    nest.loops.push_back({b.getIndexAttr(1)});
    for (Access &access : nest.accesses)
      access.strides.push_back(b.getIndexAttr(0));
  }

  // Serial loops keep their order, which a body such as argmax depends on.
  size_t row = order.back();
  bool isLastSerial = nest.loops[row].parallel;
  for (size_t loop : llvm::reverse(ArrayRef(order).drop_back())) {
    if ((nest.loops[loop].parallel || std::exchange(isLastSerial, false)) &&
        scoreAsRow(loop) > scoreAsRow(row))
      row = loop;
  }
  llvm::erase(order, row);
  llvm::sort(order, [&](size_t lhs, size_t rhs) {
    return std::pair(!nest.loops[lhs].parallel, lhs) <
           std::pair(!nest.loops[rhs].parallel, rhs);
  });
  order.push_back(row);

  auto pick = [&](auto &list) {
    std::remove_reference_t<decltype(list)> picked;
    for (size_t loop : order)
      picked.push_back(list[loop]);
    list = picked;
  };
  pick(nest.loops);
  for (Access &access : nest.accesses)
    pick(access.strides);
}

LoopNest NestBuilder::build() {
  nest.body = op.getBlock();
  nest.hasStores = false;
  for (auto [operand, element] :
       llvm::zip(op.getOpOperandsMatchingBBargs(), nest.body->getArguments()))
    addOperand(*operand, element);
  rewriteBody();
  addLoops();
  arrangeLoops();
  return nest;
}

LoopNest NestBuilder::build(Block &body, std::optional<Loop> outer) {
  nest.body = &body;
  nest.hasStores = false;
  rewriteBody();
  if (outer)
    nest.loops.push_back(*outer);
  nest.loops.push_back({b.getIndexAttr(1), /*parallel=*/false});
  return nest;
}

LoopNest qfuse::buildLoopNest(RuntimeBuilder &b, Operation *op, Block &body,
                              std::optional<Loop> outer) {
  return NestBuilder(b, op).build(body, outer);
}

std::optional<LoopNest> qfuse::buildLoopNest(RuntimeBuilder &b,
                                             linalg::LinalgOp op) {
  if (!canOutlineOp(op))
    return std::nullopt;
  return NestBuilder(b, op).build();
}
