//===- Rewriter.cpp - Builds the quantized form of a layer ----------------===//

#include "Rewriter.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

LayerRewriter::LayerRewriter(ArrayRef<Layer> layers, const Ranges *ranges) {
  if (!ranges)
    return;
  grids.emplace(layers, *ranges);
  // In this order no chain of moves is followed by recursion.
  for (Value tensor : grids->getTensors())
    quantizeStatically(tensor);
}

/// The scale and the zero point: u8 for a range with no negative values, and
/// else i8.
LayerRewriter::Quantized LayerRewriter::createParameters(OpBuilder &builder,
                                                         Location loc,
                                                         const Grid &grid) {
  float step = grid.range.getWidth() / 255;
  if (!std::isnormal(step))
    step = 1;
  SmallVector<int64_t> shape;
  SmallVector<double> scales = {step};
  if (!grid.factors.empty()) {
    shape.push_back(grid.factors.size());
    scales = llvm::map_to_vector(
        grid.factors, [&](float factor) -> double { return step * factor; });
  }
  Value scale = createConstant(
      builder, loc,
      makeConstant(RankedTensorType::get(shape, builder.getF32Type()), scales));
  Value zero =
      grid.range.low < 0
          ? createScalar(builder, loc, builder.getI8Type(),
                         std::round(-grid.range.low / step) - 128)
          : createScalar(builder, loc, builder.getIntegerType(8, false), 0);
  return {Value(), scale, zero};
}

static int64_t getScaleAxis(Value tensor, Value scale) {
  return getRank(scale) ? getRank(tensor) - 1 : 0;
}

LayerRewriter::Quantized
LayerRewriter::quantize(OpBuilder &builder, Value tensor, const Grid &grid) {
  Quantized result = createParameters(builder, tensor.getLoc(), grid);
  result.integers =
      QuantizeOp::create(builder, tensor.getLoc(), tensor, result.scale,
                         result.zeroPoint, getScaleAxis(tensor, result.scale));
  return result;
}

Value LayerRewriter::dequantize(OpBuilder &builder, const Quantized &tensor) {
  auto [integers, scale, zeroPoint] = tensor;
  return DequantizeOp::create(builder, integers.getLoc(), integers, scale,
                              zeroPoint, getScaleAxis(integers, scale));
}

static OpBuilder builderAfter(Value value) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  return builder;
}

LayerRewriter::Quantized LayerRewriter::quantizeStatically(Value tensor) {
  if (Quantized known = quantized.lookup({tensor, false}); known.integers)
    return known;
  OpBuilder builder = builderAfter(tensor);
  const Grids::Tensor &held = *grids->find(tensor);
  if (!held.isMoved)
    return quantized[{tensor, false}] = quantize(builder, tensor, held.grid);

  Quantized result = createParameters(builder, tensor.getLoc(), held.grid);
  Operation *move = builder.clone(*tensor.getDefiningOp());
  for (OpOperand &operand : move->getOpOperands())
    if (operand.getOperandNumber() == 0 || isa<tensor::ConcatOp>(move))
      operand.set(quantizeStatically(operand.get()).integers);
  result.integers = move->getResult(0);
  result.integers.setType(
      getTensorType(tensor).clone(getElementTypeOrSelf(result.zeroPoint)));
  return quantized[{tensor, false}] = result;
}

/// Quantizes to u8 by the range of each row along the last axis, or of the
/// whole tensor.
LayerRewriter::Quantized LayerRewriter::quantizeDynamically(Value tensor,
                                                            bool byRow) {
  Quantized &result = quantized[{tensor, byRow}];
  if (result.integers)
    return result;
  OpBuilder builder = builderAfter(tensor);
  Location loc = tensor.getLoc();
  auto number = [&](double value) {
    return createScalar(builder, loc, builder.getF32Type(), value);
  };
  auto reshape = [&](Value input, ArrayRef<OpFoldResult> extents) {
    return builder.createOrFold<ReshapeOp>(loc, input, extents);
  };

  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, loc, tensor);
  SmallVector<OpFoldResult> rows;
  SmallVector<int64_t> axes = llvm::to_vector(llvm::seq(getRank(tensor)));
  if (byRow) {
    Value count = arith::ConstantIndexOp::create(builder, loc, 1);
    for (OpFoldResult extent : ArrayRef(extents).drop_back())
      count = builder.createOrFold<arith::MulIOp>(
          loc, count, getValueOrCreateConstantIndexOp(builder, loc, extent));
    rows = {getAsOpFoldResult(count)};
    axes = {axes.back()};
  }
  auto extreme = [&](ReduceKind kind) {
    return reshape(ReduceOp::create(builder, loc, kind, tensor, axes), rows);
  };
  Value zero = number(0);
  Value low = MinOp::create(builder, loc, extreme(ReduceKind::Min), zero);
  Value high = MaxOp::create(builder, loc, extreme(ReduceKind::Max), zero);
  Value width = SubOp::create(builder, loc, high, low);
  // The floor gives a row of zeros a usable scale, and keeps NaN.
  Value step = DivOp::create(builder, loc, width, number(255));
  Value scale = MaxOp::create(builder, loc, step,
                              number(std::numeric_limits<float>::min()));
  Value depth = NegOp::create(builder, loc, low);
  Value zeroPoint = QuantizeOp::create(
      builder, loc, depth, scale,
      createScalar(builder, loc, builder.getIntegerType(8, false), 0));
  if (!byRow)
    return result = {QuantizeOp::create(builder, loc, tensor, scale, zeroPoint),
                     scale, zeroPoint};

  Value matrix = reshape(tensor, {rows[0], extents.back()});
  result.integers = reshape(
      QuantizeOp::create(builder, loc, matrix, scale, zeroPoint), extents);
  extents.back() = builder.getIndexAttr(1);
  result.scale = reshape(scale, extents);
  result.zeroPoint = reshape(zeroPoint, extents);
  return result;
}

/// `tensor` as its static integers stand for it.
Value LayerRewriter::round(OpBuilder &builder, Value tensor) {
  return dequantize(builder, quantizeStatically(tensor));
}

Value LayerRewriter::roundIfGated(const Layer &layer, Value result) {
  const Grids::Tensor *held =
      grids && layer.isGated() ? grids->find(layer.op->getResult(0)) : nullptr;
  if (!held)
    return result;
  OpBuilder builder = builderAfter(result);
  return dequantize(builder, quantize(builder, result, held->grid));
}

void LayerRewriter::redirectArithmetic() {
  for (Value tensor : grids ? grids->getTensors() : SmallVector<Value>()) {
    if (!grids->find(tensor)->needsNoFloats)
      continue;
    for (OpOperand &use : llvm::make_early_inc_range(tensor.getUses())) {
      OpBuilder builder(use.getOwner());
      if (grids->isArithmetic(use))
        use.set(round(builder, tensor));
    }
  }
}

/// No calibrated scale suits the probabilities: their largest varies too much
/// from row to row. So each row is quantized relative to its own.
Value LayerRewriter::buildAttention(OpBuilder &builder, const Layer &layer) {
  auto attention = cast<AttentionOp>(layer.op);
  Location loc = attention.getLoc();
  Value query = round(builder, attention.getQuery());
  auto heads = [&](Value tensor) {
    return repeatHeads(builder, loc, query, round(builder, tensor));
  };
  int64_t keys = getRank(query) - 1;
  Value key = TransposeOp::create(builder, loc, heads(attention.getKey()),
                                  swapLastAxes(keys + 1));
  Value probabilities = MaskedSoftmaxOp::create(
      builder, loc, MatMulOp::create(builder, loc, query, key),
      attention.getStepOperands(), attention.getStepsAttr(),
      attention.getNanToZeroAttr(), attention.getMaskedToZeroAttr(),
      attention.getByLogsumexpAttr(), builder.getI64IntegerAttr(keys));
  Value largest = ReduceOp::create(builder, loc, ReduceKind::Max, probabilities,
                                   ArrayRef(keys));
  Value relative = DivOp::create(builder, loc, probabilities, largest);
  Value rounded = dequantize(builder, quantize(builder, relative, {{0, 1}}));
  Value weighed =
      MatMulOp::create(builder, loc, rounded, heads(attention.getValue()));
  return MulOp::create(builder, loc, weighed, largest);
}

/// Builds `Op` on `operands`, with the window of `layer` if it is a
/// convolution.
template <typename MatMul, typename Conv, typename... Operands>
static Value buildLike(OpBuilder &builder, Operation *layer,
                       Operands... operands) {
  Location loc = layer->getLoc();
  return llvm::TypeSwitch<Operation *, Value>(layer)
      .Case<ConvOp, FusedConvOp>([&](auto conv) {
        return Conv::create(builder, loc, operands..., conv.getStrides(),
                            conv.getDilations(), conv.getPadding(),
                            conv.getGroups());
      })
      .Default([&](auto) { return MatMul::create(builder, loc, operands...); });
}

Value LayerRewriter::buildProduct(OpBuilder &builder, const Layer &layer) {
  Location loc = layer.op->getLoc();
  const QuantizedWeight &weight = layer.weight;
  Value input = layer.op->getOperand(0);
  Value integers = createConstant(builder, loc, weight.integers);
  Value scales = createConstant(builder, loc, weight.scales);
  Value zero = createScalar(builder, loc, builder.getI8Type(), 0);
  auto orient = [&](Value weights) -> Value {
    if (!weight.permutation)
      return weights;
    return TransposeOp::create(builder, loc, weights, weight.permutation);
  };
  if (grids) {
    Value weights = orient(DequantizeOp::create(builder, loc, integers, scales,
                                                zero, weight.axis));
    // The input's factors are in the weights.
    Quantized lhs = quantizeStatically(input);
    lhs.scale =
        createParameters(builder, loc, {grids->find(input)->grid.range}).scale;
    return buildLike<MatMulOp, ConvOp>(builder, layer.op,
                                       dequantize(builder, lhs), weights);
  }

  Quantized lhs =
      quantizeDynamically(input, /*byRow=*/layer.report.kind == "matmul");
  Value none;
  auto product = buildLike<QuantizedMatMulOp, QuantizedConvOp>(
                     builder, layer.op, lhs.integers, lhs.zeroPoint,
                     orient(integers), zero, lhs.scale, scales, none, none,
                     none, none, none, none, ActivationAttr())
                     .getDefiningOp<FusedOpInterface>();
  Value result = product.decompose(builder);
  product->erase();
  return result;
}

Value LayerRewriter::build(const Layer &layer) {
  OpBuilder builder(layer.op);
  Location loc = layer.op->getLoc();
  Value result = layer.isAttention() ? buildAttention(builder, layer)
                                     : buildProduct(builder, layer);
  Value bias, residual;
  ActivationAttr activation;
  llvm::TypeSwitch<Operation *>(layer.op).Case<FusedMatMulOp, FusedConvOp>(
      [&](auto op) {
        bias = op.getBias();
        residual = op.getResidual();
        activation = op.getActivationAttr();
      });
  if (layer.weight.biasCorrection) {
    Value shift = createConstant(builder, loc, layer.weight.biasCorrection);
    bias = bias ? AddOp::create(builder, loc, bias, shift) : shift;
  }
  if (const Grids::Tensor *held =
          grids && residual ? grids->find(residual) : nullptr)
    if (held->needsNoFloats)
      residual = round(builder, residual);
  result = buildEpilogue(builder, loc, result, bias, residual, activation);
  return createTypeCast(builder, loc, result, layer.op->getResult(0).getType());
}
