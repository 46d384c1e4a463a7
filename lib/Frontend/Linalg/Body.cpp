//===- Body.cpp - A linalg op's scalars as tensors ------------------------===//

#include "Body.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace mlir::qfuse::raising {

/// Bounds the recursion over a body.
static constexpr size_t kMostBodyOps = 512;

Loops getLoops(ArrayRef<AffineExpr> space) {
  Loops loops = 0;
  for (AffineExpr subscript : space)
    if (subscript)
      subscript.walk([&](AffineExpr part) {
        if (auto loop = dyn_cast<AffineDimExpr>(part))
          loops |= Loops(1) << loop.getPosition();
      });
  return loops;
}

Value arrange(TensorBuilder &b, Value tensor, ArrayRef<AffineExpr> from,
              ArrayRef<AffineExpr> to) {
  if (from == to || getRank(tensor) == 0)
    return tensor;
  // The axes that have a place, in their old and in their new order.
  SmallVector<int64_t> slots, sources, targets;
  for (auto [target, subscript] : llvm::enumerate(to)) {
    const auto *source = llvm::find(from, subscript);
    if (!subscript || source == from.end())
      continue;
    sources.push_back(source - from.begin());
    targets.push_back(target);
  }
  for (int64_t axis : llvm::seq(getRank(tensor))) {
    if (llvm::is_contained(sources, axis))
      slots.push_back(axis);
    else if (getTensorType(tensor).getDimSize(axis) != 1)
      return {};
  }
  if (slots.size() != sources.size())
    return {};

  auto permutation = llvm::to_vector(llvm::seq(getRank(tensor)));
  Indices extents(to.size(), 1);
  for (auto [slot, source, target] : llvm::zip(slots, sources, targets)) {
    permutation[slot] = source;
    extents[target] = b.extent(tensor, source);
  }
  tensor = b.transpose(tensor, permutation);
  if (from.size() == to.size() && slots == targets)
    return tensor;
  return b.reshape(tensor, extents);
}

Body::Body(TensorBuilder &b, linalg::LinalgOp op) : b(b), op(op) {
  Loops written = 0;
  for (OpOperand &init : op.getDpsInitsMutable())
    written |= getLoops(op.getMatchingIndexingMap(&init).getResults());
  for (auto [index, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
    Loops loop = Loops(1) << index;
    if (kind == utils::IteratorType::reduction)
      reductions |= loop;
    else if (!(written & loop) && runsOnce(b.getAffineDimExpr(index)))
      idle |= loop;
  }
}

bool Body::isSupported(linalg::LinalgOp op) {
  auto isScalar = [](Type type) {
    return type.isIndex() || isSupportedElement(type);
  };
  auto isKnown = [&](Operation &inner) {
    if (isa<linalg::YieldOp, cf::AssertOp>(inner))
      return true;
    if (inner.getNumResults() != 1 || !isScalar(inner.getResult(0).getType()))
      return false;
    if (auto extract = dyn_cast<tensor::ExtractOp>(inner))
      return !extract.getTensor().getType().getEncoding() &&
             !extract.getType().isIndex();
    return llvm::all_of(inner.getOperandTypes(), isScalar) &&
           (isa<linalg::IndexOp, UnrealizedConversionCastOp>(inner) ||
            isa_and_present<arith::ArithDialect, math::MathDialect>(
                inner.getDialect()));
  };
  return op.hasPureTensorSemantics() && op.getNumLoops() < 64 &&
         op.getBlock()->getOperations().size() <= kMostBodyOps &&
         llvm::all_of(*op.getBlock(), isKnown);
}

Space Body::getSubscripts(OpOperand &operand) const {
  Space space(op.getMatchingIndexingMap(&operand).getResults());
  for (AffineExpr &subscript : space)
    if (subscript == 0 ||
        (isa<AffineDimExpr>(subscript) && (getLoops(subscript) & idle)))
      subscript = nullptr;
  return space;
}

Space Body::select(ArrayRef<AffineExpr> order, Loops loops) {
  Space chosen;
  for (AffineExpr loop : order)
    if (isa_and_present<AffineDimExpr>(loop) && (getLoops(loop) & loops))
      chosen.push_back(loop);
  return chosen;
}

Space Body::getAllLoops() const {
  return select(b.getMultiDimIdentityMap(op.getNumLoops()).getResults(), ~idle);
}

std::optional<Index> Body::getExtent(AffineExpr loop) {
  if (!loop)
    return Index(1);
  // A static extent is best, and then a destination's, which comes last.
  std::optional<Axis> best;
  for (OpOperand &operand : op->getOpOperands())
    if (auto axis = op.getMatchingIndexingMap(&operand).getResultPosition(loop))
      if (!best || ShapedType::isDynamic(best->getStaticExtent()))
        best = Axis{operand.get(), *axis};
  if (!best)
    return std::nullopt;
  return b.extent(best->tensor, best->index);
}

bool Body::runsOnce(AffineExpr loop) {
  std::optional<Index> extent = getExtent(loop);
  return extent && extent->is(1);
}

bool Body::isInside(Value scalar) const {
  return scalar.getParentBlock() == op.getBlock();
}

Loops Body::getDependence(Value scalar) {
  if (!isInside(scalar))
    return 0;
  if (auto argument = dyn_cast<BlockArgument>(scalar))
    return getLoops(getSubscripts(*op.getMatchingOpOperand(argument)));
  if (auto index = scalar.getDefiningOp<linalg::IndexOp>())
    return (Loops(1) << index.getDim()) & ~idle;
  if (auto known = dependences.find(scalar); known != dependences.end())
    return known->second;
  Loops loops = 0;
  for (Value operand : scalar.getDefiningOp()->getOperands())
    loops |= getDependence(operand);
  return dependences[scalar] = loops;
}

/// Folds a copy, since a folder may change its op.
static TypedAttr foldConstants(Operation *op, ArrayRef<Attribute> operands) {
  // Upstream's folder declines whatever rounds.
  if (auto narrow = dyn_cast<arith::TruncFOp>(op))
    if (!narrow.getRoundingmode())
      return FloatAttr::get(narrow.getType(),
                            cast<FloatAttr>(operands[0]).getValueAsDouble());
  OwningOpRef<Operation *> copy = op->clone();
  SmallVector<OpFoldResult> results;
  if (failed(copy.get()->fold(operands, results)) || results.size() != 1)
    return {};
  Attribute result = dyn_cast<Attribute>(results[0]);
  for (auto [operand, value] : llvm::zip(op->getOperands(), operands))
    if (results[0] == OpFoldResult(operand))
      result = value;
  return isa_and_present<IntegerAttr, FloatAttr>(result)
             ? cast<TypedAttr>(result)
             : TypedAttr();
}

TypedAttr Body::fold(Value scalar) {
  if (auto argument = dyn_cast<BlockArgument>(scalar))
    if (isInside(scalar))
      scalar = op.getMatchingOpOperand(argument)->get();
  if (Attribute value; matchPattern(scalar, m_Constant(&value)))
    return isa<IntegerAttr, FloatAttr>(value) ? cast<TypedAttr>(value)
                                              : TypedAttr();
  if (auto known = constants.find(scalar); known != constants.end())
    return known->second;
  // Outside the body, only scalar arithmetic is worth following.
  Operation *source = scalar.getDefiningOp();
  if (!source || source->getNumResults() != 1 ||
      !scalar.getType().isIntOrIndexOrFloat() ||
      !isa_and_present<arith::ArithDialect, math::MathDialect>(
          source->getDialect()) ||
      constants.size() > 2 * kMostBodyOps)
    return {};
  constants[scalar] = {};
  SmallVector<Attribute> operands;
  for (Value operand : source->getOperands())
    if (!operands.emplace_back(fold(operand)))
      return {};
  TypedAttr value = foldConstants(source, operands);
  return constants[scalar] = value;
}

Value Body::evaluate(Value scalar, ArrayRef<AffineExpr> space) {
  Evaluation state;
  state.space = space;
  return evaluate(scalar, state);
}

Value Body::evaluate(Value scalar, Evaluation &state) {
  if (Value known = state.tensors.lookup(scalar))
    return known;
  Value tensor = build(scalar, state);
  return state.tensors[scalar] = tensor;
}

Value Body::build(Value scalar, Evaluation &state) {
  if (TypedAttr constant = fold(scalar))
    return b.scalar(constant);
  if (!isInside(scalar))
    return b.scalar(scalar);
  if (auto argument = dyn_cast<BlockArgument>(scalar))
    return readOperand(*op.getMatchingOpOperand(argument), state.space);
  Operation *source = scalar.getDefiningOp();
  if (auto index = dyn_cast<linalg::IndexOp>(source))
    return countAlong(index.getDim(), state.space);
  if (auto extract = dyn_cast<tensor::ExtractOp>(source))
    return gather(extract, state);
  SmallVector<Value> operands;
  for (Value operand : source->getOperands())
    if (!operands.emplace_back(evaluate(operand, state)))
      return {};
  return raiseElementwise(b, source, operands);
}

/// Linalg's operands have equal extents, while a primitive's may broadcast. To
/// keep that knowledge, lesser operands such as masks and biases are given the
/// dynamic extents of the main one.
Value Body::conform(Value tensor, OpOperand &operand) {
  if (reductions || getTensorType(tensor).hasStaticShape())
    return tensor;
  auto weigh = [&](OpOperand *candidate) {
    return std::pair(llvm::popcount(getLoops(getSubscripts(*candidate))),
                     !isa_and_present<BroadcastOp, linalg::FillOp>(
                         candidate->get().getDefiningOp()));
  };
  OpOperand *main = &operand;
  for (OpOperand *input : op.getDpsInputOperands())
    if (weigh(input) > weigh(main))
      main = input;
  if (main == &operand)
    return tensor;

  Space mainLoops = getSubscripts(*main);
  Indices extents = b.extents(tensor);
  for (auto [loop, extent] : llvm::zip(getSubscripts(operand), extents)) {
    auto *found = llvm::find(mainLoops, loop);
    if (!isa_and_present<AffineDimExpr>(loop) || found == mainLoops.end() ||
        extent.isConstant())
      continue;
    Index wanted = b.extent(main->get(), found - mainLoops.begin());
    b.require(equal(std::exchange(extent, wanted), wanted),
              "the extents of a linalg op's operands disagree");
  }
  if (auto broadcast = tensor.getDefiningOp<BroadcastOp>())
    return b.broadcast(broadcast.getInput(), extents);
  return b.reshape(tensor, extents);
}

Value Body::readOperand(OpOperand &operand, ArrayRef<AffineExpr> space) {
  if (op.isScalar(&operand))
    return b.scalar(operand.get());
  // An accumulator changes from one iteration to the next.
  if (reductions && op.isDpsInit(&operand))
    return {};
  Value tensor = conform(b.read(operand.get()), operand);
  Space subscripts = getSubscripts(operand);
  for (auto [axis, subscript] : llvm::enumerate(subscripts)) {
    auto fixed = dyn_cast_if_present<AffineConstantExpr>(subscript);
    if (subscript && !fixed) {
      if (llvm::count(subscripts, subscript) > 1 ||
          !(isa<AffineDimExpr>(subscript) ||
            llvm::is_contained(space, subscript)))
        return {};
      continue;
    }
    if (getTensorType(tensor).getDimSize(axis) != 1)
      tensor = b.slice(tensor, axis, fixed ? fixed.getValue() : 0, 1);
    subscript = nullptr;
  }
  return arrange(b, tensor, subscripts, space);
}

Value Body::countAlong(unsigned loop, ArrayRef<AffineExpr> space) {
  AffineExpr along = b.getAffineDimExpr(loop);
  if (!llvm::is_contained(space, along))
    return runsOnce(along) ? b.fromIndex(0) : Value();
  std::optional<Index> extent = getExtent(along);
  return extent ? arrange(b, b.iota(*extent), along, space) : Value();
}

Value Body::spread(Value tensor, ArrayRef<AffineExpr> space, Loops covered) {
  bool grows = getRank(tensor) != static_cast<int64_t>(space.size());
  Indices extents;
  for (auto [axis, loop] : llvm::enumerate(space)) {
    bool isCovered = getRank(tensor) != 0 && (getLoops(loop) & covered);
    std::optional<Index> extent =
        isCovered ? b.extent(tensor, axis) : getExtent(loop);
    if (!extent)
      return {};
    extents.push_back(*extent);
    grows |= !isCovered && !extent->is(1);
  }
  return grows ? b.broadcast(tensor, extents) : tensor;
}

Value Body::evaluateInFull(Value scalar, ArrayRef<AffineExpr> space) {
  Value tensor = evaluate(scalar, space);
  return tensor ? spread(tensor, space, getDependence(scalar)) : Value();
}

LogicalResult Body::hoistAssertions() {
  for (auto assertion : op.getBlock()->getOps<cf::AssertOp>()) {
    Space space = select(getAllLoops(), getDependence(assertion.getArg()));
    Value holds = evaluate(assertion.getArg(), space);
    if (!holds)
      return failure();
    holds = b.toScalar(
        b.reduce(ReduceKind::Min, holds, axisRange(0, getRank(holds))));
    cf::AssertOp::create(b, b.make<tensor::ExtractOp>(holds, ValueRange()),
                         assertion.getMsg());
  }
  return success();
}

} // namespace mlir::qfuse::raising
