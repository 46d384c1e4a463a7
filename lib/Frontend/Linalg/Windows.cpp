//===- Windows.cpp - Raises convolutions and pools ------------------------===//

#include "Reductions.h"

namespace mlir::qfuse::raising {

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

std::optional<Window> findWindow(Body &body) {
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
      Index taps = body.getExtent(tap.first).value_or(0);
      if (!taps.isConstant() || taps.getConstant() < 1 ||
          taps.getConstant() > INT32_MAX)
        return std::nullopt;
      window.operand = body.getSubscripts(*input);
      window.subscripts.push_back(subscript);
      window.positions.push_back(position.first);
      window.strides.push_back(position.second);
      window.taps.push_back(tap.first);
      window.dilations.push_back(tap.second);
      window.extents.push_back(taps.getConstant());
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
static Value readWindowed(TensorBuilder &b, Body &body, Value scalar,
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
    Index outputs = body.getExtent(window.positions[i]).value_or(0);
    if (outputs.is(0))
      return {};
    int64_t rest =
        (window.extents[i] - 1) * window.dilations[i] + 1 - window.strides[i];
    Index needed = outputs * window.strides[i] + rest;
    int64_t extent = getTensorType(input).getDimSize(i + 1);
    if (!needed.isConstant() || ShapedType::isDynamic(extent) ||
        extent - needed.getConstant() >= window.strides[i])
      input = b.slice(input, i + 1, 0, needed);
  }
  return input;
}

Placed raiseConv(TensorBuilder &b, Body &body, std::pair<Value, Value> factors,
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
  Index groupCount = getExtents(body, orUnit(groups))[0];
  input = readWindowed(b, body, input, window, batch,
                       orUnit(join({groups, inputs})));
  weights =
      body.evaluate(weights, join({outputs, orUnit(inputs), window.taps}));
  if (!input || !weights || !groupCount.isConstant() ||
      !getTensorType(weights).hasStaticShape())
    return {};

  int64_t count = window.taps.size();
  Value result =
      b.make<ConvOp>(input, b.mergeAxes(weights, 0, outputs.size()),
                     window.strides, window.dilations,
                     SmallVector<int64_t>(2 * count), groupCount.getConstant());
  bool last = comesLast(outputs, output);
  int64_t axis = last ? count + 1 : 1;
  return {b.splitAxis(b.moveAxis(result, count + 1, axis), axis,
                      getExtents(body, outputs)),
          last ? join({batch, window.positions, outputs})
               : join({batch, outputs, window.positions})};
}

Placed raisePool(TensorBuilder &b, Body &body, const Combiner &combiner,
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

} // namespace mlir::qfuse::raising
