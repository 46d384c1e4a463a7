//===- Reductions.cpp - Raises reductions and products --------------------===//
//
// All are `result = combine(init, term for each reduction index)`. The
// subscripts and the term tell them apart.
//
//===----------------------------------------------------------------------===//

#include "Reductions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

namespace mlir::qfuse::raising {

static std::optional<Combiner> classify(Operation *op) {
  if (op->getResult(0).getType().isInteger(1)) {
    if (isa<arith::OrIOp, arith::MaxUIOp>(op))
      return Combiner{ReduceKind::Max};
    if (isa<arith::AndIOp, arith::MinUIOp>(op))
      return Combiner{ReduceKind::Min};
    return std::nullopt;
  }
  if (isa<arith::AddFOp, arith::AddIOp>(op))
    return Combiner{ReduceKind::Sum};
  if (isa<arith::MulFOp, arith::MulIOp>(op))
    return Combiner{ReduceKind::Product};
  bool isMax =
      isa<arith::MaximumFOp, arith::MaxNumFOp, arith::MaxSIOp, arith::MaxUIOp>(
          op);
  if (!isMax &&
      !isa<arith::MinimumFOp, arith::MinNumFOp, arith::MinSIOp, arith::MinUIOp>(
          op))
    return std::nullopt;
  return Combiner{isMax ? ReduceKind::Max : ReduceKind::Min,
                  isa<arith::MaxUIOp, arith::MinUIOp>(op),
                  isa<arith::MaxNumFOp, arith::MinNumFOp>(op)};
}

static std::optional<Combiner> findCombiner(linalg::LinalgOp op,
                                            OpOperand &init) {
  Operation *last = op.getMatchingYieldValue(&init)->get().getDefiningOp();
  std::optional<Combiner> combiner = last ? classify(last) : std::nullopt;
  Value accumulator = op.getMatchingBlockArgument(&init);
  if (!combiner || !llvm::is_contained(last->getOperands(), accumulator))
    return std::nullopt;
  combiner->op = last;
  combiner->term = last->getOperand(last->getOperand(0) == accumulator);
  return combiner;
}

static double getIdentity(const Combiner &combiner, Type type) {
  if (combiner.kind == ReduceKind::Sum || combiner.kind == ReduceKind::Product)
    return combiner.kind == ReduceKind::Product;
  bool isMax = combiner.kind == ReduceKind::Max;
  if (isa<FloatType>(type))
    return isMax ? -HUGE_VAL : HUGE_VAL;
  if (combiner.isUnsigned)
    return isMax ? 0 : -1;
  return isMax ? getLowest(type) : getHighest(type);
}

/// The two factors of a term that is summed.
static std::optional<std::pair<Value, Value>>
getFactors(const Combiner &combiner) {
  Operation *product = combiner.term.getDefiningOp();
  if (combiner.kind != ReduceKind::Sum ||
      !isa_and_present<arith::MulFOp, arith::MulIOp>(product))
    return std::nullopt;
  return std::pair(product->getOperand(0), product->getOperand(1));
}

/// Any contraction of two factors is a matrix product between transposes.
static Placed raiseProduct(TensorBuilder &b, Body &body,
                           const Combiner &combiner, const Space &output) {
  std::optional<std::pair<Value, Value>> factors = getFactors(combiner);
  if (!factors)
    return {};
  auto [lhs, rhs] = *factors;
  Loops left = body.getDependence(lhs), right = body.getDependence(rhs);
  Loops summed = body.getReductions();
  if (left == right || (left & right & summed) != summed)
    return {};
  // The result's last axis is best made of columns.
  if (getLoops(Body::select(output, left ^ right).back()) & left) {
    std::swap(lhs, rhs);
    std::swap(left, right);
  }

  Space depth = Body::select(body.getAllLoops(), summed);
  Space columns = orUnit(Body::select(output, right & ~left));
  Space row = {orUnit(Body::select(output, left & ~right)).back()};
  Space batch = Body::select(output, left & ~getLoops(row));
  Space rhsBatch = getLoops(batch) & right ? batch : Space();
  lhs = body.evaluate(lhs, join({batch, row, depth}));
  rhs = body.evaluate(rhs, join({rhsBatch, depth, columns}));
  if (!lhs || !rhs)
    return {};
  lhs = b.mergeAxes(lhs, batch.size() + 1, depth.size());
  rhs = b.mergeAxes(rhs, rhsBatch.size(), depth.size());
  rhs = b.mergeAxes(rhs, rhsBatch.size() + 1, columns.size());
  return {b.splitAxis(b.make<MatMulOp>(lhs, rhs), batch.size() + 1,
                      getExtents(body, columns)),
          join({batch, row, columns})};
}

/// The loops in the order of the operand that has most of them.
static Space getNaturalOrder(Body &body) {
  Space best;
  for (OpOperand *input : body.getOp().getDpsInputOperands()) {
    Space loops = body.getSubscripts(*input);
    Space plain = Body::select(loops, ~Loops(0));
    if (plain.size() > Body::select(best, ~Loops(0)).size() &&
        plain.size() + llvm::count(loops, AffineExpr()) == loops.size())
      best = loops;
  }
  Space space = join({best, Body::select(body.getAllLoops(), ~getLoops(best))});

  // Upstream's elementwise fusion moves the axis that a reduction keeps as 1
  // into its operands, by reshapes. Leaving it out cancels those.
  auto *summed = llvm::find_if(space, [&](AffineExpr loop) {
    return getLoops(loop) & body.getReductions();
  });
  if (summed == space.begin() || !summed[-1])
    return space;
  for (OpOperand *input : body.getOp().getDpsInputOperands()) {
    auto reshape = input->get().getDefiningOp<ReshapeOp>();
    Space loops = body.getSubscripts(*input);
    size_t axis = llvm::find(loops, summed[-1]) - loops.begin();
    if (!reshape || axis == loops.size() ||
        reshape.getType().getDimSize(axis) != 1)
      continue;
    SmallVector<int64_t> without(reshape.getType().getShape());
    without.erase(without.begin() + axis);
    if (reshape.getInput().getType().getShape() == ArrayRef(without)) {
      space.erase(summed - 1);
      break;
    }
  }
  return space;
}

/// `start` is the initial value, if that is one number.
static Placed raisePlain(TensorBuilder &b, Body &body, const Combiner &combiner,
                         std::optional<double> start) {
  Space space = getNaturalOrder(body);
  Value terms = body.evaluateInFull(combiner.term, space);
  if (!terms || (combiner.ignoresNaN && !start))
    return {};
  SmallVector<int64_t> axes;
  for (auto [axis, loop] : llvm::enumerate(space)) {
    if (getLoops(loop) & body.getReductions()) {
      axes.push_back(axis);
      loop = nullptr;
    }
  }
  if (!combiner.ignoresNaN)
    return {b.asSignless(b.make<ReduceOp>(
                combiner.kind,
                combiner.isUnsigned ? b.asUnsigned(terms) : terms, axes)),
            space};

  Value missing = b.make<IsNaNOp>(terms);
  Value identity =
      b.scalarLike(terms, getIdentity(combiner, combiner.term.getType()));
  Value result =
      b.make<ReduceOp>(combiner.kind, b.select(missing, identity, terms), axes);
  if (std::isnan(*start)) {
    Value none = b.make<ReduceOp>(ReduceKind::Min, missing, axes);
    result = b.select(none, b.scalarLike(terms, NAN), result);
  }
  return {result, space};
}

Value raiseReduction(TensorBuilder &b, Body &body, OpOperand &init) {
  std::optional<Combiner> combiner = findCombiner(body.getOp(), init);
  if (!combiner)
    return {};
  Space output = body.getSubscripts(init);
  Value initial = b.read(init.get());
  Type type = getElementTypeOrSelf(initial);
  std::optional<double> start = getUniformValue(initial);
  bool startsNeutral = start == getIdentity(*combiner, type) ||
                       (combiner->ignoresNaN && start && std::isnan(*start));

  Placed placed;
  int64_t factor = 1;
  if (std::optional<Window> window = findWindow(body)) {
    if (auto factors = getFactors(*combiner)) {
      placed = raiseConv(b, body, *factors, *window, output);
    } else {
      placed = raisePool(b, body, *combiner, *window);
      if (combiner->kind == ReduceKind::Sum)
        factor = llvm::product_of(window->extents);
    }
  } else if (!(placed = raiseProduct(b, body, *combiner, output)).tensor) {
    placed = raisePlain(b, body, *combiner, start);
  }

  Value result =
      placed.tensor ? arrange(b, placed.tensor, placed.space, output) : Value();
  if (!result ||
      !(result = body.spread(result, output, getLoops(placed.space))))
    return {};
  if (factor != 1)
    result = b.mul(result, b.scalar(type, factor));
  if (startsNeutral)
    return result;
  if (!combiner->ignoresNaN)
    return raiseElementwise(b, combiner->op, {result, initial});
  return combiner->kind == ReduceKind::Max ? b.max(result, initial)
                                           : b.min(result, initial);
}

} // namespace mlir::qfuse::raising
