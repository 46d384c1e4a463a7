//===- Layers.cpp - Raises TOSA's products, windows and reductions --------===//

#include "Tosa.h"

namespace mlir::qfuse::raising {

template <typename OpType>
static void addReduction(RewritePatternSet &patterns, ReduceKind kind) {
  addPattern<OpType>(patterns, [=](TensorBuilder &b, OpType op) {
    int64_t axis = op.getAxis();
    if (!propagatesNaN(op) || axis >= getRank(op.getInput()))
      return Value();
    return b.make<ReduceOp>(kind, b.read(op.getInput()), ArrayRef(axis));
  });
}

static Value raiseMatMul(TensorBuilder &b, tosa::MatMulOp op) {
  Type type = getResultElement(op);
  Value lhs = center(b, b.read(op.getA()), op.getAZp(), type);
  return b.make<MatMulOp>(lhs, center(b, b.read(op.getB()), op.getBZp(), type));
}

/// TOSA lists both pads of each axis in turn.
static SmallVector<int64_t> getPadding(ArrayRef<int64_t> pairs) {
  SmallVector<int64_t> padding;
  for (size_t side : {0, 1})
    for (size_t i = side; i < pairs.size(); i += 2)
      padding.push_back(pairs[i]);
  return padding;
}

/// `weights` are laid out as `qfuse.conv` takes them.
template <typename OpType>
static Value convolve(TensorBuilder &b, OpType op, Value weights,
                      int64_t groups) {
  if (!getTensorType(weights).hasStaticShape())
    return {};
  Type type = getResultElement(op);
  Value input = center(b, b.read(op.getInput()), op.getInputZp(), type);
  Value result = b.make<ConvOp>(
      input, center(b, weights, op.getWeightZp(), type), op.getStride(),
      op.getDilation(), getPadding(op.getPad()), groups);
  Value bias = b.read(op.getBias());
  if (getUniformValue(bias) == 0)
    return result;
  int64_t rank = getRank(result);
  return b.add(result, b.alongAxis(b.cast(bias, type), rank - 1, rank));
}

template <typename OpType>
static Value raiseConv(TensorBuilder &b, OpType op) {
  Value weights = b.read(op.getWeight());
  return convolve(b, op, b.moveAxis(weights, getRank(weights) - 1, 1), 1);
}

/// The weights are `[height, width, channels, multiplier]`.
static Value raiseDepthwise(TensorBuilder &b, tosa::DepthwiseConv2DOp op) {
  Value weights = b.read(op.getWeight());
  if (!getTensorType(weights).hasStaticShape())
    return {};
  ArrayRef<int64_t> shape = getTensorType(weights).getShape();
  weights = b.reshape(weights, {shape[0], shape[1], shape[2] * shape[3], 1});
  return convolve(b, op, b.transpose(weights, {2, 3, 0, 1}), shape[2]);
}

template <typename OpType>
static Value pool(TensorBuilder &b, OpType op, PoolKind kind) {
  if (!propagatesNaN(op))
    return {};
  return b.make<PoolOp>(kind, b.read(op.getInput()), op.getKernel(),
                        op.getStride(), ArrayRef<int64_t>{1, 1},
                        getPadding(op.getPad()));
}

void populateTosaLayerPatterns(RewritePatternSet &patterns) {
  addReduction<tosa::ReduceSumOp>(patterns, ReduceKind::Sum);
  addReduction<tosa::ReduceProductOp>(patterns, ReduceKind::Product);
  addReduction<tosa::ReduceMaxOp>(patterns, ReduceKind::Max);
  addReduction<tosa::ReduceMinOp>(patterns, ReduceKind::Min);
  addReduction<tosa::ReduceAnyOp>(patterns, ReduceKind::Max);
  addReduction<tosa::ReduceAllOp>(patterns, ReduceKind::Min);
  addPattern<tosa::MatMulOp>(patterns, raiseMatMul);
  addPattern<tosa::Conv2DOp>(patterns, raiseConv<tosa::Conv2DOp>);
  addPattern<tosa::Conv3DOp>(patterns, raiseConv<tosa::Conv3DOp>);
  addPattern<tosa::DepthwiseConv2DOp>(patterns, raiseDepthwise);
  addPattern<tosa::MaxPool2dOp>(patterns, [](TensorBuilder &b, auto op) {
    return pool(b, op, PoolKind::Max);
  });
  addPattern<tosa::AvgPool2dOp>(patterns, [](TensorBuilder &b, auto op) {
    return pool(b, op, PoolKind::Average);
  });
}

} // namespace mlir::qfuse::raising
