//===- Attention.cpp - ONNX Runtime's attention and rotary embedding ------===//

#include "Contrib.h"

#include "Frontend/ONNX/Converters/Layers.h"
#include "Frontend/ONNX/Utils/Heads.h"

namespace mlir::qfuse::onnx_import {

namespace {
/// The operands of one attention. All but the first three may be null.
struct Operands {
  /// Each is [batch, heads, length, size].
  Value query, key, value, pastKey, pastValue;
  Value mask, bias;
};

/// `key` and `value` include the past.
struct Attended {
  Value result, key, value, scores;
};
} // namespace

//===----------------------------------------------------------------------===//
// What the ops share
//===----------------------------------------------------------------------===//

/// A vector holds the end of each sequence. If it is twice as long as the
/// batch, their starts follow. The rest of one of 3 * batch + 2 elements only
/// serves GPU kernels.
static Value keepBetweenBounds(TensorBuilder &b, Value bounds, Index batch,
                               Index keys) {
  Index length = b.extent(bounds, 0), hasStarts = 0;
  if (!length.isSame(batch)) {
    hasStarts = equal(length, batch * 2);
    if (!b.require(maximum(hasStarts, maximum(equal(length, batch),
                                              equal(length, batch * 3 + 2))),
                   "a mask of rank 1 must have batch, 2 * batch or "
                   "3 * batch + 2 elements"))
      return nullptr;
  }
  bounds = b.cast(bounds, b.getI64Type());
  auto from = [&](Index start) {
    return b.alongAxis(b.slice(bounds, 0, start, batch), 0, 4);
  };
  Value positions = b.iota(keys);
  Value keep = b.compare(Predicate::Lt, positions, from(0));
  if (hasStarts.is(0))
    return keep;
  Value starts = b.mul(from(hasStarts * batch), b.fromIndex(hasStarts));
  return b.apply<AndOp>(keep, b.compare(Predicate::Ge, positions, starts));
}

/// True for the scores that `mask` leaves as they are. Null if that is all of
/// them, or on failure.
static Value readMask(TensorBuilder &b, Value mask, Index batch, Index queries,
                      Index keys) {
  int64_t rank = getRank(mask);
  if (rank == 1)
    return keepBetweenBounds(b, mask, batch, keys);
  if (rank > 3)
    return b.fail("a mask of rank 4 or more is not supported");
  // One element for all keys shifts a whole row, which a softmax undoes.
  if (rank == 2 && b.extent(mask, 1).is(1))
    return nullptr;
  Indices shape = {batch, keys};
  if (rank == 3)
    shape.insert(shape.begin() + 1, queries);
  if (!requireShape(b, mask, shape, "the mask"))
    return nullptr;
  mask = b.reshape(mask, {batch, 1, rank == 3 ? queries : 1, keys});
  return b.compare(Predicate::Gt, mask, 0);
}

static Value maskFuture(TensorBuilder &b, Value scores, Index past,
                        Index queries, Index keys) {
  Value keep = CausalMaskOp::create(b, b.fromIndex(past),
                                    b.sizes({1, 1, queries, keys}));
  // The last query sees all keys, even if more keys than queries are new.
  if (!keys.isSame(past + queries))
    keep = b.apply<OrOp>(keep, b.compare(Predicate::Eq,
                                         b.alongAxis(b.iota(queries), 2, 4),
                                         b.fromIndex(queries - 1)));
  return b.select(keep, scores, std::numeric_limits<float>::lowest());
}

static std::optional<Attended> attend(TensorBuilder &b, Node &n, Operands x) {
  Indices e = b.extents(x.query);
  Index batch = e[0], heads = e[1], queries = e[2], size = e[3];
  Index past = 0, fresh = b.extent(x.key, 2), width = b.extent(x.value, 3);
  requireShape(b, x.key, {batch, heads, fresh, size}, "the key");
  requireShape(b, x.value, {batch, heads, fresh, width}, "the value");
  if (x.pastKey) {
    past = b.extent(x.pastKey, 2);
    requireShape(b, x.pastKey, {batch, heads, past, size}, "the past key");
    requireShape(b, x.pastValue, {batch, heads, past, width}, "the past value");
    x.key = b.concat({x.pastKey, x.key}, 2);
    x.value = b.concat({x.pastValue, x.value}, 2);
  }
  if (b.hasFailed())
    return std::nullopt;

  Value scores = b.matmul(x.query, b.transpose(x.key, {0, 1, 3, 2}));
  Type type = getElementTypeOrSelf(scores);
  double scale = n.number("scale", 0);
  scores = scale != 0 ? b.mul(scores, scale)
                      : b.div(scores, b.make<SqrtOp>(b.fromIndex(size, type)));
  scores = addTerm(b, scores, x.bias, "the attention bias");

  // A mask is added, so a row without keys attends as if it had no mask.
  Index keys = past + fresh;
  Value filter = b.scalar(type, n.number("mask_filter_value", -10000));
  if (Value keep = x.mask ? readMask(b, x.mask, batch, queries, keys) : nullptr)
    scores = b.add(scores, b.select(keep, 0, filter));
  if (n.integer("unidirectional", 0) == 1)
    scores = maskFuture(b, scores, past, queries, keys);

  Value result = b.matmul(b.make<SoftmaxOp>(scores, 3), x.value);
  result = b.reshape(b.transpose(result, {0, 2, 1, 3}),
                     {batch, queries, heads * width});
  return Attended{result, x.key, x.value, scores};
}

/// The part at `index` of an axis that stacks several tensors.
static Value unstack(TensorBuilder &b, Value stack, int64_t axis,
                     int64_t index) {
  return b.removeAxes(b.slice(stack, axis, index, 1), axis);
}

//===----------------------------------------------------------------------===//
// Attention and QAttention, which include the projections
//===----------------------------------------------------------------------===//

/// `projected` has the queries, keys and values side by side, `sizes` wide.
static Value attendToSelf(TensorBuilder &b, Node &n, Value projected,
                          ArrayRef<Index> sizes, Value mask, Value past,
                          Value bias) {
  for (StringRef name : {"do_rotary", "past_present_share_buffer"})
    b.require(!n.integer(name, 0), name + " is not supported");
  if (past)
    b.require(equal(b.extent(past, 0), 2),
              "the past must stack the keys and the values");
  std::optional<SmallVector<Value>> parts = b.split(projected, 2, sizes);
  if (!parts)
    return nullptr;
  for (Value &part : *parts)
    part = splitHeads(b, part, n.count("num_heads"));
  Operands x = {(*parts)[0], (*parts)[1], (*parts)[2], {}, {}, mask, bias};
  if (past) {
    x.pastKey = unstack(b, past, 0, 0);
    x.pastValue = unstack(b, past, 0, 1);
  }
  std::optional<Attended> y = attend(b, n, x);
  if (y && n.wants(1))
    n.set(1, b.concat({b.insertAxis(y->key, 0), b.insertAxis(y->value, 0)}, 0));
  return y ? y->result : nullptr;
}

static Value convertAttention(TensorBuilder &b, Node &n) {
  // Without do_rotary, nothing is rotated.
  n.ignore({"rotary_embedding_dim"});
  Indices sizes = llvm::to_vector_of<Index>(n.integers("qkv_hidden_sizes"));
  if (sizes.empty())
    sizes.assign(3, b.extent(n[1], 1) / 3);
  if (sizes.size() != 3)
    return b.fail("qkv_hidden_sizes must have 3 elements");
  return attendToSelf(b, n, addBias(b, b.matmul(n[0], n[1]), n[2]), sizes, n[3],
                      n[4], n[5]);
}

static Value convertQAttention(TensorBuilder &b, Node &n) {
  for (Value parameter : {n[3], n[6]})
    if (parameter &&
        !b.require(equal(product(b.extents(parameter)), 1),
                   "the input's scale and zero point must have one element"))
      return nullptr;
  Value input =
      dequantize(b, n[0], b.toScalar(n[3]), n[6] ? b.toScalar(n[6]) : nullptr);
  Value projected = b.matmul(input, dequantize(b, n[1], n[4], n[7], 1));
  return attendToSelf(b, n, addBias(b, projected, n[2]),
                      Indices(3, b.extent(n[1], 1) / 3), n[5], n[8],
                      /*bias=*/nullptr);
}

//===----------------------------------------------------------------------===//
// MultiHeadAttention
//===----------------------------------------------------------------------===//

/// The query, the key and the value: of rank 3, or of rank 4 if the key and the
/// value come from a cache. Empty on failure.
static SmallVector<Value> unpack(TensorBuilder &b, Node &n, Index heads) {
  SmallVector<Value> parts;
  for (Value input : {n[0], n[1], n[2]}) {
    if (input && getRank(input) == 5) {
      Indices shape = b.extents(input);
      int64_t count = parts.empty() ? 3 : 2;
      shape[2] = heads;
      shape[3] = count;
      if (!requireShape(b, input, shape, "a packed input"))
        return {};
      for (int64_t index = 0; index < count; ++index)
        parts.push_back(b.reshape(b.slice(input, 3, index, 1),
                                  {shape[0], shape[1], heads * shape[4]}));
    } else if (input) {
      parts.push_back(input);
    }
  }
  if (parts.size() == 3 && getRank(parts[0]) == 3 && getRank(parts[1]) <= 4 &&
      getRank(parts[1]) == getRank(parts[2]))
    return parts;
  b.fail("it needs a query of rank 3, and a key and a value both of rank 3 or "
         "4, or else their packed form of rank 5");
  return {};
}

static Value convertMultiHeadAttention(TensorBuilder &b, Node &n) {
  Index heads = n.count("num_heads");
  SmallVector<Value> parts = unpack(b, n, heads);
  if (parts.empty() ||
      !b.require(!n[6] == !n[7], "a past needs keys and values"))
    return nullptr;
  std::optional<SmallVector<Value>> biases = SmallVector<Value>(3);
  if (n[3])
    biases = b.split(n[3], 0, llvm::map_to_vector(parts, [&](Value part) {
                       return getRank(part) == 3 ? b.extent(part, 2)
                                                 : heads * b.extent(part, 3);
                     }));
  if (!biases)
    return nullptr;
  // Keys and values from a cache have had their bias.
  for (auto [part, bias] : llvm::zip(parts, *biases))
    if (getRank(part) == 3)
      part = splitHeads(b, addBias(b, part, bias), heads);

  std::optional<Attended> y =
      attend(b, n, {parts[0], parts[1], parts[2], n[6], n[7], n[4], n[5]});
  if (!y)
    return nullptr;
  n.set(1, y->key);
  n.set(2, y->value);
  n.set(3, y->scores);
  return y->result;
}

//===----------------------------------------------------------------------===//
// RotaryEmbedding
//===----------------------------------------------------------------------===//

static Value convertRotaryEmbedding(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  b.require(rank <= 4, "the input must have rank 3 or 4");
  b.require(!n.integer("is_packed_batching", 0),
            "is_packed_batching is not supported");
  b.require(n.number("scale", 1) == 1, "a scale other than 1 is not supported");
  bool isPartial = n.integer("rotary_embedding_dim", 0);
  bool hasHeads = n.integer("num_heads", 0);
  Index rotated =
      isPartial ? n.count("rotary_embedding_dim") : b.extent(n[2], 1) * 2;
  Value x = n[0];
  if (rank == 3)
    x = splitHeads(b, x,
                   hasHeads || isPartial ? n.count("num_heads")
                                         : b.extent(x, 2) / rotated);
  if (b.hasFailed())
    return nullptr;

  // A single position is that of the first token.
  Value positions = b.cast(n[1], b.getI64Type());
  Index length = b.extent(x, 2);
  if (getRank(positions) > 1)
    requireShape(b, positions, {b.extent(x, 0), length}, "position_ids");
  else if (requireShape(b, b.raiseRank(positions, 1), {1}, "position_ids"))
    positions = b.add(b.alongAxis(b.iota(length), 1, 2), b.toScalar(positions));
  if (b.hasFailed())
    return nullptr;

  Value cosine = lookUpRows(b, n[2], positions);
  Value result = rotateHeads(b, x, cosine, lookUpRows(b, n[3], positions),
                             isPartial ? rotated : b.extent(x, 3),
                             n.integer("interleaved", 0) == 1);
  return result && rank == 3 ? mergeHeads(b, result) : result;
}

ArrayRef<Converter> getContribAttentionConverters() {
  static const Converter table[] = {
      {"com.microsoft.Attention", "F=3 F=2 F=1? i1? F=5? F=4? i?",
       convertAttention, "no `do_rotary`, shared buffer or mask of rank 4"},
      {"com.microsoft.GroupQueryAttention",
       "F=3 F=3? F=3? F=4? F=4? i1 i F=2? F=2? i=2? F=4? F=1? f? f? F=1? F=1? "
       "i=1?",
       convertGroupQueryAttention,
       "no quantized cache; a `sliding_window_cache` must hold the total "
       "length"},
      {"com.microsoft.MultiHeadAttention",
       "F3 F3? F3? F=1? i1? F=4? F=4? F=4? i? i?", convertMultiHeadAttention,
       "no shared buffer or `cache_indirection`"},
      {"com.microsoft.QAttention", "q=3 Q=2 F=1 F F i1? q? Q? F=5?",
       convertQAttention, "as com.microsoft.Attention"},
      {"com.microsoft.RotaryEmbedding", "F3 i F=2 F=2", convertRotaryEmbedding,
       "no `is_packed_batching` or `scale`"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
