//===- Reductions.cpp - Raises reductions, products and windows -----------===//
//
// All are `result = combine(init, term for each reduction index)`. The
// subscripts and the term tell them apart.
//
//===----------------------------------------------------------------------===//

#include "Body.h"

#include <cmath>

namespace mlir::qfuse::raising {
namespace {

/// How a body folds one more term into its accumulator.
struct Combiner {
  ReduceKind kind;
  bool isUnsigned = false;
  bool ignoresNaN = false;
  Operation *op = nullptr;
  Value term = nullptr;
};

/// A tensor, and what its axes run over.
struct Placed {
  Value tensor;
  Space space;
};

/// The subscripts `position * stride + tap * dilation` of one operand.
struct Window {
  Space operand, subscripts, positions, taps;
  SmallVector<int64_t> extents, strides, dilations;
};

} // namespace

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

static Space join(std::initializer_list<ArrayRef<AffineExpr>> parts) {
  Space space;
  for (ArrayRef<AffineExpr> part : parts)
    llvm::append_range(space, part);
  return space;
}

/// The loops, or one axis of extent 1 if there are none.
static Space orUnit(Space loops) { return loops.empty() ? Space(1) : loops; }

static SmallVector<OpFoldResult> getExtents(Body &body, const Space &loops) {
  return llvm::map_to_vector(
      loops, [&](AffineExpr loop) { return body.getExtent(loop); });
}

/// Any contraction of two factors is a matrix product between transposes.
static Placed raiseProduct(Raiser &b, Body &body, const Combiner &combiner,
                           const Space &output) {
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

/// Splits `loop` or `loop * factor`.
static std::pair<AffineExpr, int64_t> getScaledLoop(AffineExpr expr) {
  auto product = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!product || product.getKind() != AffineExprKind::Mul)
    return {dyn_cast<AffineDimExpr>(expr), 1};
  auto factor = dyn_cast<AffineConstantExpr>(product.getRHS());
  if (!factor || factor.getValue() < 1 || factor.getValue() > INT32_MAX)
    return {};
  return {dyn_cast<AffineDimExpr>(product.getLHS()), factor.getValue()};
}

static std::optional<Window> findWindow(Body &body) {
  Window window;
  for (OpOperand *input : body.getOp().getDpsInputOperands()) {
    for (AffineExpr subscript : body.getSubscripts(*input)) {
      if (!subscript || subscript.getKind() != AffineExprKind::Add)
        continue;
      auto position =
          getScaledLoop(cast<AffineBinaryOpExpr>(subscript).getLHS());
      auto tap = getScaledLoop(cast<AffineBinaryOpExpr>(subscript).getRHS());
      if (getLoops(position.first) & body.getReductions())
        std::swap(position, tap);
      if (!position.first || !(getLoops(tap.first) & body.getReductions()) ||
          (getLoops(position.first) & body.getReductions()) ||
          (getLoops(subscript) & getLoops(window.subscripts)))
        return std::nullopt;
      std::optional<int64_t> extent =
          getConstantIntValue(body.getExtent(tap.first));
      if (!extent || *extent < 1 || *extent > INT32_MAX)
        return std::nullopt;
      window.operand = body.getSubscripts(*input);
      window.subscripts.push_back(subscript);
      window.positions.push_back(position.first);
      window.strides.push_back(position.second);
      window.taps.push_back(tap.first);
      window.dilations.push_back(tap.second);
      window.extents.push_back(*extent);
    }
    if (!window.taps.empty())
      return window;
  }
  return std::nullopt;
}

/// True if any of `loops` comes after the window's axes in `space`.
static bool comesLast(const Space &loops, const Space &space) {
  return space.empty() || !getLoops(loops) ||
         (getLoops(space.back()) & getLoops(loops));
}

/// Builds the channels-last input of a window. The channels are merged where
/// they lie, so that the reshape cancels the one that split them.
static Value readWindowed(Raiser &b, Body &body, Value scalar,
                          const Window &window, const Space &batch,
                          const Space &channels) {
  int64_t count = window.taps.size();
  bool last = comesLast(channels, window.operand);
  Value input =
      body.evaluate(scalar, last ? join({batch, window.subscripts, channels})
                                 : join({batch, channels, window.subscripts}));
  if (!input)
    return {};
  int64_t axis = last ? count + 1 : 1;
  input =
      b.moveAxis(b.mergeAxes(input, axis, channels.size()), axis, count + 1);

  // A linalg op may stop short of its input's end, and a primitive does not.
  for (int64_t i : llvm::seq(count)) {
    OpFoldResult outputs = body.getExtent(window.positions[i]);
    if (!outputs || isZeroInteger(outputs))
      return {};
    int64_t rest =
        (window.extents[i] - 1) * window.dilations[i] + 1 - window.strides[i];
    Value steps =
        b.asValue(b.multiply(outputs, b.getIndexAttr(window.strides[i])));
    OpFoldResult needed = getAsOpFoldResult(
        b.createOrFold<arith::AddIOp>(steps, b.asValue(b.getIndexAttr(rest))));
    std::optional<int64_t> least = getConstantIntValue(needed);
    int64_t extent = getTensorType(input).getDimSize(i + 1);
    if (!least || ShapedType::isDynamic(extent) ||
        extent - *least >= window.strides[i])
      input = b.slice(input, i + 1, 0, needed);
  }
  return input;
}

static Placed raiseConv(Raiser &b, Body &body, std::pair<Value, Value> factors,
                        const Window &window, const Space &output) {
  auto [input, weights] = factors;
  Loops positions = getLoops(window.positions), taps = getLoops(window.taps);
  if (body.getDependence(weights) & positions)
    std::swap(input, weights);
  Loops read = body.getDependence(input), weighed = body.getDependence(weights);
  Loops summed = body.getReductions();
  if ((weighed & positions) || (read & positions) != positions ||
      (read & weighed & summed) != summed)
    return {};

  Space batch = orUnit(Body::select(output, read & ~weighed & ~positions));
  Space groups = Body::select(output, read & weighed);
  Space inputs = Body::select(body.getAllLoops(), summed & ~taps);
  Space outputs = orUnit(join({groups, Body::select(output, weighed & ~read)}));
  if (batch.size() > 1 || groups.size() > 1 || inputs.size() > 1)
    return {};
  std::optional<int64_t> groupCount =
      getConstantIntValue(body.getExtent(orUnit(groups)[0]));
  input = readWindowed(b, body, input, window, batch,
                       orUnit(join({groups, inputs})));
  weights =
      body.evaluate(weights, join({outputs, orUnit(inputs), window.taps}));
  if (!input || !weights || !groupCount ||
      !getTensorType(weights).hasStaticShape())
    return {};

  int64_t count = window.taps.size();
  Value result = b.make<ConvOp>(input, b.mergeAxes(weights, 0, outputs.size()),
                                window.strides, window.dilations,
                                SmallVector<int64_t>(2 * count), *groupCount);
  bool last = comesLast(outputs, output);
  int64_t axis = last ? count + 1 : 1;
  return {b.splitAxis(b.moveAxis(result, count + 1, axis), axis,
                      getExtents(body, outputs)),
          last ? join({batch, window.positions, outputs})
               : join({batch, outputs, window.positions})};
}

/// A sum is raised as an average; the caller multiplies it.
static Placed raisePool(Raiser &b, Body &body, const Combiner &combiner,
                        const Window &window) {
  Loops read = body.getDependence(combiner.term);
  Loops sliding = getLoops(window.subscripts);
  Space others = Body::select(window.operand, read & ~sliding);
  if (others.size() > 2 || body.getReductions() != getLoops(window.taps) ||
      read != (sliding | getLoops(others)) || combiner.ignoresNaN ||
      (combiner.kind != ReduceKind::Max && combiner.kind != ReduceKind::Sum))
    return {};
  others.insert(others.begin(), 2 - others.size(), AffineExpr());
  Space batch = {others[0]}, channel = {others[1]};
  Value input = readWindowed(b, body, combiner.term, window, batch, channel);
  if (!input)
    return {};
  Value result = b.make<PoolOp>(
      combiner.kind == ReduceKind::Max ? PoolKind::Max
                                       : PoolKind::AverageWithPadding,
      combiner.isUnsigned ? b.asUnsigned(input) : input, window.extents,
      window.strides, window.dilations,
      SmallVector<int64_t>(2 * window.taps.size()));
  return {b.asSignless(result), join({batch, window.positions, channel})};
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
static Placed raisePlain(Raiser &b, Body &body, const Combiner &combiner,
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
  Value result = b.make<ReduceOp>(
      combiner.kind, b.make<SelectOp>(missing, identity, terms), axes);
  if (std::isnan(*start)) {
    Value none = b.make<ReduceOp>(ReduceKind::Min, missing, axes);
    result = b.make<SelectOp>(none, b.scalarLike(terms, NAN), result);
  }
  return {result, space};
}

Value raiseReduction(Raiser &b, Body &body, OpOperand &init) {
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
      else if (!combiner->isUnsigned)
        startsNeutral |= start == getLowest(type);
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
    result = b.make<MulOp>(result, b.scalar(type, factor));
  if (startsNeutral)
    return result;
  if (!combiner->ignoresNaN)
    return raiseElementwise(b, combiner->op, {result, initial});
  return combiner->kind == ReduceKind::Max ? b.make<MaxOp>(result, initial)
                                           : b.make<MinOp>(result, initial);
}

} // namespace mlir::qfuse::raising
