//===- Normalization.cpp - ONNX Runtime's norms of sums -------------------===//

#include "Contrib.h"

#include "Frontend/ONNX/Converters/Layers.h"

namespace mlir::qfuse::onnx_import {

/// The default of the layer norms, which is BERT's.
constexpr float kEpsilon = 1e-12;

/// `bias` may be null.
static Value normalize(TensorBuilder &b, Node &n, Value x, Value scale,
                       Value bias, bool isRms = false) {
  Index width = b.extents(x).back();
  requireShape(b, scale, width, "gamma");
  if (bias)
    requireShape(b, bias, width, "beta");
  return LayerNormOp::create(b, x, scale, bias, n.number("epsilon", kEpsilon),
                             isRms);
}

template <bool isRms>
static Value convertSkipLayerNorm(TensorBuilder &b, Node &n) {
  // The bias comes first, since it is that of the product before this op.
  Value sum = addTerm(b, addBias(b, n[0], n[isRms ? 3 : 4]), n[1], "the skip");
  n.set(3, sum);
  if (n.wants(1) || n.wants(2)) {
    int64_t last = getRank(sum) - 1;
    Value x = b.widen(sum), mean = b.reduce(ReduceKind::Mean, x, last);
    // An RMS norm takes the mean to be 0.
    if (isRms)
      mean = b.broadcast(b.scalarLike(x, 0), b.extents(mean));
    x = b.sub(x, mean);
    Value deviation =
        b.make<SqrtOp>(b.add(b.reduce(ReduceKind::Mean, b.mul(x, x), last),
                             n.number("epsilon", kEpsilon)));
    n.set(1, b.cast(mean, b.getF32Type()));
    n.set(2, b.cast(b.div(1, deviation), b.getF32Type()));
  }
  return normalize(b, n, sum, n[2], isRms ? nullptr : n[3], isRms);
}

/// The two forms of EmbedLayerNormalization have their first inputs in common.
/// `toFloats` takes the index of an input, and that input or rows of it.
static Value embed(TensorBuilder &b, Node &n, Value positions,
                   function_ref<Value(size_t, Value)> toFloats) {
  if (!n[1] != !n[4])
    return b.fail("segment ids and their embedding must come together");
  Indices tokens = b.extents(n[0]);
  for (Value table : {n[3], n[4]})
    if (table)
      b.require(equal(b.extent(table, 1), b.extent(n[2], 1)),
                "the embeddings differ in their hidden size");
  if (positions)
    requireShape(b, positions, {b.extent(positions, 0), tokens[1]},
                 "position_ids");
  else
    b.require(atMost(tokens[1], b.extent(n[3], 0)),
              "the sequence is longer than the position embedding");
  if (n[1])
    requireShape(b, n[1], tokens, "segment_ids");
  if (n[7])
    requireShape(b, n[7], tokens, "the mask");
  if (b.hasFailed())
    return nullptr;

  Value sum = toFloats(2, lookUpRows(b, n[2], n[0]));
  Value rows = positions ? lookUpRows(b, n[3], positions)
                         : b.slice(n[3], 0, 0, tokens[1]);
  sum = addTerm(b, sum, toFloats(3, rows), "the position embedding");
  if (n[1])
    sum = b.add(sum, toFloats(4, lookUpRows(b, n[4], n[1])));
  n.set(2, sum);

  // The second output is the length of each sequence, or 0 without a mask.
  Value lengths = b.broadcast(b.scalar(b.getI32Type(), 0), tokens[0]);
  if (n[7]) {
    Value isToken = b.cast(b.compare(Predicate::Eq, n[7], 1), b.getI32Type());
    lengths = b.reshape(b.reduce(ReduceKind::Sum, isToken, 1), tokens[0]);
  }
  n.set(1, lengths);
  Value scale = toFloats(5, n[5]);
  return normalize(b, n, sum, scale, toFloats(6, n[6]));
}

static Value convertEmbedLayerNorm(TensorBuilder &b, Node &n) {
  // This only guides ONNX Runtime's shape inference.
  n.ignore({"mask_index_type"});
  return embed(b, n, n[8], [](size_t, Value x) { return x; });
}

static Value convertQEmbedLayerNorm(TensorBuilder &b, Node &n) {
  if (!n[4] != !n[10] || !n[4] != !n[15])
    return b.fail("a segment embedding needs a scale and a zero point");
  return embed(b, n, nullptr, [&](size_t index, Value x) {
    Value scale = b.toScalar(n[index + 6]);
    return dequantize(b, x, scale, b.toScalar(n[index + 11]));
  });
}

template <bool hasSkip>
static Value convertGroupNorm(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]), activation = n.integer("activation");
  if (activation != 0 && activation != 1)
    return b.fail("the activation must be 0 for none or 1 for SiLU");
  bool isChannelsLast = n.integer("channels_last", 1);
  int64_t axis = isChannelsLast ? rank - 1 : 1;
  Index channels = b.extent(n[0], axis);
  if (!requireShape(b, n[1], channels, "gamma") ||
      !requireShape(b, n[2], channels, "beta"))
    return nullptr;

  // The parameters may have another type than the input.
  Type own = getElementTypeOrSelf(n[0]);
  Value x = b.widen(b.widen(n[0]), getElementTypeOrSelf(n[1]));
  Type type = getElementTypeOrSelf(x);
  if (hasSkip) {
    Value skip = n[3];
    if (getRank(skip) == 2) {
      Indices shape(rank, 1);
      shape[0] = b.extent(skip, 0);
      shape[axis] = b.extent(skip, 1);
      skip = b.reshape(skip, shape);
    }
    if (n[4])
      x = addTerm(b, x, b.alongAxis(n[4], axis, rank), "the bias");
    x = addTerm(b, x, skip, "the skip");
    n.set(1, b.round(x, own));
  }
  Value scale = b.cast(n[1], type), bias = b.cast(n[2], type);
  x = normalizeGroups(b, n, x, axis, n.count("groups"), scale, bias);
  if (!x)
    return nullptr;
  if (activation)
    x = b.activation(x, ActivationKind::Silu);
  return b.round(x, own);
}

ArrayRef<Converter> getContribNormalizationConverters() {
  static const Converter table[] = {
      {"com.microsoft.EmbedLayerNormalization",
       "i=2 i=2? F=2 F=2 F=2? F=1 F=1 i=2? i=2?", convertEmbedLayerNorm},
      {"com.microsoft.GroupNorm", "f3 F=1 F=1", convertGroupNorm<false>},
      {"com.microsoft.QEmbedLayerNormalization",
       "i=2 i=2? Q=2 Q=2 Q=2? Q=1 Q=1 i=2? F F F? F F Q Q Q? Q Q",
       convertQEmbedLayerNorm},
      {"com.microsoft.SkipGroupNorm", "F3 f=1 f=1 F2 F=1?",
       convertGroupNorm<true>},
      {"com.microsoft.SkipLayerNormalization", "F2 F2 F=1 F=1? F=1?",
       convertSkipLayerNorm<false>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", "F2 F2 F=1 F=1?",
       convertSkipLayerNorm<true>},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
