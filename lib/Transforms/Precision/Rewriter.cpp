//===- Rewriter.cpp - Builds the quantized form of a layer ----------------===//

#include "Rewriter.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

/// The softmax picks out the largest queries and keys, so clipping one that
/// calibration did not see costs far more than slightly coarser steps.
static constexpr double kAttentionHeadroom = 1.25;

LayerRewriter::LayerRewriter(ArrayRef<Layer> layers, const Ranges *ranges)
    : ranges(ranges) {
  if (!ranges)
    return;
  SmallVector<std::pair<Value, ValueInterval>> inputs;
  for (const Layer &layer : layers) {
    double room = layer.isAttention() ? kAttentionHeadroom : 1;
    for (unsigned index = 0;
         layer.isQuantized() && index < layer.getActivationCount(); ++index) {
      auto [low, high] = ranges->byName.at(layer.getRangeNames()[index]);
      inputs.push_back(
          {layer.op->getOperand(index), {low * room, high * room}});
    }
  }
  for (auto [tensor, range] : inputs)
    alignConcat(tensor);
  for (auto [tensor, range] : inputs) {
    ValueInterval &all =
        groupRanges[groups.getLeaderValue(tensor.getAsOpaquePointer())];
    all = {std::min(all.low, range.low), std::max(all.high, range.high)};
  }
}

/// Gives the pieces of a concatenation the scale of the whole.
void LayerRewriter::alignConcat(Value tensor) {
  if (groups.contains(tensor.getAsOpaquePointer()))
    return;
  groups.insert(tensor.getAsOpaquePointer());
  if (auto concat = tensor.getDefiningOp<tensor::ConcatOp>()) {
    for (Value piece : concat.getInputs()) {
      alignConcat(piece);
      groups.unionSets(tensor.getAsOpaquePointer(), piece.getAsOpaquePointer());
    }
  }
}

/// Takes u8 for a range with no negative values, and else i8.
LayerRewriter::Quantized
LayerRewriter::quantize(OpBuilder &builder, Value tensor, ValueInterval range) {
  Location loc = tensor.getLoc();
  float step = (range.high - range.low) / 255;
  if (!std::isnormal(step))
    step = 1;
  Value scale = createScalar(builder, loc, builder.getF32Type(), step);
  Value zero =
      range.low < 0
          ? createScalar(builder, loc, builder.getI8Type(),
                         std::round(-range.low / step) - 128)
          : createScalar(builder, loc, builder.getIntegerType(8, false), 0);
  auto concat = tensor.getDefiningOp<tensor::ConcatOp>();
  if (!concat)
    return {QuantizeOp::create(builder, loc, tensor, scale, zero), scale, zero};
  SmallVector<Value> pieces =
      llvm::map_to_vector(concat.getInputs(), [&](Value piece) {
        return quantizeStatically(piece).integers;
      });
  return {tensor::ConcatOp::create(
              builder, loc, concat.getType().clone(getElementTypeOrSelf(zero)),
              concat.getDim(), pieces),
          scale, zero};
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
  Quantized result = quantize(
      builder, tensor,
      groupRanges.lookup(groups.getLeaderValue(tensor.getAsOpaquePointer())));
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
  auto [integers, scale, zeroPoint] = quantizeStatically(tensor);
  return DequantizeOp::create(builder, tensor.getLoc(), integers, scale,
                              zeroPoint);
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
      builder.getI64IntegerAttr(keys));
  Value largest = ReduceOp::create(builder, loc, ReduceKind::Max, probabilities,
                                   ArrayRef(keys));
  auto [integers, scale, zeroPoint] = quantize(
      builder, DivOp::create(builder, loc, probabilities, largest), {0, 1});
  Value rounded =
      DequantizeOp::create(builder, loc, integers, scale, zeroPoint);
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
  if (ranges) {
    Value weights = orient(DequantizeOp::create(builder, loc, integers, scales,
                                                zero, weight.axis));
    return buildLike<MatMulOp, ConvOp>(builder, layer.op, round(builder, input),
                                       weights);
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
  llvm::TypeSwitch<Operation *>(layer.op).Case<FusedMatMulOp, FusedConvOp>(
      [&](auto op) {
        // A convolution's residual is read from its integers where there are
        // any, so that no float copy is written. A transformer's stream has
        // outliers and stays in float.
        Value residual = op.getResidual();
        if (residual && isa<FusedConvOp>(layer.op) &&
            groups.contains(residual.getAsOpaquePointer()))
          residual = round(builder, residual);
        result = buildEpilogue(builder, loc, result, op.getBias(), residual,
                               op.getActivationAttr());
      });
  return createTypeCast(builder, loc, result, layer.op->getResult(0).getType());
}
