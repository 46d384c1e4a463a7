//===- DecoderDecompositions.cpp - What the decoders' ops mean ------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {

using Shape = SmallVector<OpFoldResult>;

/// Shorthands for the primitives that the decompositions are made of.
struct Primitives {
  template <typename Op, typename... Args>
  Value make(Args... args) {
    return Op::create(builder, loc, args...);
  }
  Value number(Value like, double value) {
    return createScalar(builder, loc, getElementTypeOrSelf(like), value);
  }
  Value castLike(Value input, Value like) {
    return createCast(builder, loc, input, getElementTypeOrSelf(like));
  }
  /// 16-bit floats are computed in f32 and rounded once, as the kernels do.
  Value widen(Value input) {
    if (getElementTypeOrSelf(input).isF64())
      return input;
    return createCast(builder, loc, input, builder.getF32Type());
  }
  Value less(Value lhs, Value rhs) {
    return make<CompareOp>(Predicate::Lt, lhs, rhs);
  }
  Value along(Value vector, int64_t axis, int64_t rank) {
    return alongAxis(builder, loc, vector, axis, rank);
  }

  OpFoldResult index(int64_t value) { return builder.getIndexAttr(value); }
  Value valueOf(OpFoldResult extent) {
    return getValueOrCreateConstantIndexOp(builder, loc, extent);
  }
  Shape shapeOf(Value tensor) {
    return tensor::getMixedSizes(builder, loc, tensor);
  }
  Value toI64(Value position) {
    return make<arith::IndexCastOp>(builder.getI64Type(), position);
  }
  Value toTensor(OpFoldResult extent) {
    Value element = toI64(valueOf(extent));
    return make<tensor::FromElementsOp>(
        RankedTensorType::get({}, element.getType()), ValueRange(element));
  }

  /// 0, 1, ... as i64.
  Value iota(OpFoldResult count) {
    auto [known, values] = splitExtents(count);
    auto element = [](OpBuilder &inner, Location at, ValueRange indices) {
      tensor::YieldOp::create(inner, at,
                              Primitives{inner, at}.toI64(indices[0]));
    };
    return tensor::GenerateOp::create(
        builder, loc, RankedTensorType::get(known, builder.getI64Type()),
        values, element);
  }

  Value slice(Value input, int64_t axis, int64_t first, OpFoldResult count,
              int64_t step = 1) {
    Shape sizes = shapeOf(input), offsets(sizes.size(), index(0)),
          steps(sizes.size(), index(1));
    offsets[axis] = index(first);
    sizes[axis] = count;
    steps[axis] = index(step);
    return make<tensor::ExtractSliceOp>(input, offsets, sizes, steps);
  }
  Value concat(int64_t axis, ArrayRef<Value> parts) {
    return make<tensor::ConcatOp>(axis, ValueRange(parts));
  }
  Value insertAxis(Value input, int64_t axis) {
    Shape shape = shapeOf(input);
    shape.insert(shape.begin() + axis, index(1));
    return make<ReshapeOp>(input, shape);
  }

  /// Puts `count` positions of `fill` behind those of `input`.
  Value extend(Value input, int64_t axis, OpFoldResult count, Value fill) {
    Shape shape = shapeOf(input);
    shape[axis] = count;
    return concat(axis, {input, make<BroadcastOp>(fill, shape)});
  }

  OpBuilder &builder;
  Location loc;
};

} // namespace

Value AppendOp::decompose(OpBuilder &builder) {
  Primitives p{builder, getLoc()};
  int64_t axis = getAxis(), rank = getRank(getPast());
  Value past = getPast(), zero = p.number(past, 0);
  Shape shape = p.shapeOf(getUpdate());
  OpFoldResult batch = shape[0], added = shape[axis];
  OpFoldResult length = p.shapeOf(past)[axis];
  if (getLength()) {
    length = getAsOpFoldResult(getLength());
    past = p.slice(p.extend(past, axis, length, zero), axis, 0, length);
  }

  // Each position looks up a row of the update, which gets one more so that it
  // is never empty. The rows of all sequences lie along one axis.
  SmallVector<int64_t> order = computePermutationVector(rank, axis, 1);
  Value rows =
      p.make<TransposeOp>(p.extend(getUpdate(), axis, p.index(1), zero), order);
  Shape merged = p.shapeOf(rows);
  Value pitch = p.toTensor(merged[1]), count = p.toTensor(added);
  merged[1] = getAsOpFoldResult(builder.createOrFold<arith::MulIOp>(
      getLoc(), p.valueOf(batch), p.valueOf(merged[1])));
  merged.erase(merged.begin());
  rows = p.make<ReshapeOp>(rows, merged);

  Value starts = p.along(getStarts(), 0, 2), none = p.number(starts, 0);
  Value row = p.make<SubOp>(p.along(p.iota(length), 1, 2), starts);
  Value picks =
      p.make<AddOp>(p.make<MinOp>(p.make<MaxOp>(row, none), count),
                    p.make<MulOp>(p.along(p.iota(batch), 0, 2), pitch));
  // An update that does not fit asks for a row that is not there.
  Value room = p.make<SubOp>(p.toTensor(length), count);
  Value misfits = p.make<OrOp>(p.less(starts, none), p.less(room, starts));
  picks = p.make<SelectOp>(misfits, p.toTensor(merged[0]), picks);
  Value placed = p.make<TransposeOp>(p.make<GatherOp>(rows, picks, int64_t(0)),
                                     invertPermutationVector(order));

  Shape spread(rank, p.index(1));
  spread[0] = p.shapeOf(row)[0];
  spread[axis] = length;
  row = p.make<ReshapeOp>(row, spread);
  Value rest = getTruncates() ? zero : past;
  return p.make<SelectOp>(p.less(row, none), past,
                          p.make<SelectOp>(p.less(row, count), placed, rest));
}

Value CachedAttentionOp::decompose(OpBuilder &builder) {
  Primitives p{builder, getLoc()};
  OpFoldResult keys = p.shapeOf(getKey())[2];
  Value keyAt = p.along(p.iota(keys), 3, 4);
  Value queryAt = p.make<AddOp>(p.along(p.iota(p.shapeOf(getQuery())[2]), 2, 4),
                                p.along(getOffsets(), 0, 4));
  Value back = p.make<SubOp>(queryAt, keyAt);
  Value sees = p.less(keyAt, p.along(getLengths(), 0, 4));
  if (!getBidirectional())
    sees = p.make<AndOp>(sees, p.less(p.number(back, -1), back));
  if (std::optional<int64_t> window = getWindow())
    sees = p.make<AndOp>(sees, p.less(back, p.toTensor(p.index(*window))));

  // The unused part of a buffer may hold anything, NaN too.
  Value isRead = p.make<TransposeOp>(
      p.make<ReduceOp>(ReduceKind::Max, sees, ArrayRef<int64_t>{2}),
      swapLastAxes(4));
  Value query = p.widen(getQuery()), key = p.widen(getKey());
  Value value = p.widen(getValue());
  value = p.make<SelectOp>(isRead, value, p.number(value, 0));
  key = repeatHeads(builder, getLoc(), query, key);
  value = repeatHeads(builder, getLoc(), query, value);

  Value scores =
      p.make<MatMulOp>(query, p.make<TransposeOp>(key, swapLastAxes(4)));
  scores = p.make<MulOp>(scores, p.number(scores, getScale()));
  if (std::optional<double> softcap = getSoftcap()) {
    Value cap = p.number(scores, *softcap);
    scores = p.make<MulOp>(p.make<TanhOp>(p.make<DivOp>(scores, cap)), cap);
  }
  if (getBias())
    scores = p.make<AddOp>(scores, p.widen(getBias()));
  scores = p.make<SelectOp>(
      sees, scores, p.number(scores, -std::numeric_limits<double>::infinity()));
  if (getSinks())
    scores =
        p.extend(scores, 3, p.index(1), p.along(p.widen(getSinks()), 1, 4));
  Value weights = buildMaskedSoftmax(builder, getLoc(), scores, {},
                                     builder.getArrayAttr({}),
                                     /*nanToZero=*/false, /*maskedToZero=*/true,
                                     /*byLogSumExp=*/false, /*axis=*/3);
  if (getSinks())
    weights = p.slice(weights, 3, 0, keys);
  return p.castLike(p.make<MatMulOp>(weights, value), getQuery());
}

Value RotaryOp::decompose(OpBuilder &builder) {
  Primitives p{builder, getLoc()};
  int64_t last = getRank(getInput()) - 1, rotated = getRotated();
  // The first or the second element of each pair.
  auto part = [&](Value tensor, int64_t second) {
    OpFoldResult half = p.index(rotated / 2);
    return getInterleaved() ? p.slice(tensor, last, second, half, 2)
                            : p.slice(tensor, last, second * rotated / 2, half);
  };
  Value x = p.widen(getInput());
  Value cosine = p.widen(getCosine()), sine = p.widen(getSine());
  auto times = [&](int64_t element, Value table, int64_t column) {
    Value factor = getPerPair() ? table : part(table, column);
    return p.make<MulOp>(part(x, element), factor);
  };
  Value straight = times(0, cosine, 0);
  Value first = p.make<SubOp>(straight, times(1, sine, 0));
  straight = times(1, cosine, 1);
  Value second = p.make<AddOp>(straight, times(0, sine, 1));

  SmallVector<Value> parts = {first, second};
  Shape shape = p.shapeOf(first);
  if (getInterleaved()) {
    for (Value &each : parts)
      each = p.insertAxis(each, last + 1);
    shape[last] = p.index(rotated);
    parts = {p.make<ReshapeOp>(p.concat(last + 1, parts), shape)};
  }
  if (int64_t rest = getInput().getType().getDimSize(last) - rotated) {
    shape[last] = p.index(rest);
    parts.push_back(
        p.make<BroadcastOp>(p.slice(x, last, rotated, shape[last]), shape));
  }
  return p.castLike(parts.size() > 1 ? p.concat(last, parts) : parts[0],
                    getInput());
}

Value GatedOp::decompose(OpBuilder &builder) {
  Primitives p{builder, getLoc()};
  Value factor = p.make<ActivationOp>(p.widen(getGate()), getActivation());
  return p.castLike(p.make<MulOp>(factor, p.widen(getUp())), getGate());
}

Value ResidualNormOp::decompose(OpBuilder &builder) {
  Primitives p{builder, getLoc()};
  Value input = p.widen(getInput());
  Value sum = p.make<AddOp>(input, p.widen(getResidual()));
  Value norm =
      p.make<LayerNormOp>(sum, getScale() ? p.widen(getScale()) : Value(),
                          Value(), getEpsilon(), /*rms=*/true);
  return p.castLike(p.concat(0, {p.insertAxis(sum, 0), p.insertAxis(norm, 0)}),
                    getInput());
}
