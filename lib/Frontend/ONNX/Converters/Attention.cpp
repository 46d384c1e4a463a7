//===- Attention.cpp - Attention and rotary embeddings --------------------===//

#include "Frontend/ONNX/Converter.h"
#include "Frontend/ONNX/Utils/Heads.h"

namespace mlir::qfuse::onnx_import {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

static Value scaleScores(TensorBuilder &b, Node &n, Value scores,
                         Index headSize) {
  if (n.has("scale"))
    return b.mul(scores, n.number("scale", 1));
  Value size = b.fromIndex(headSize, getElementTypeOrSelf(scores));
  return b.div(scores, b.make<SqrtOp>(size));
}

/// Keys beyond the end of a mask take no part.
static Value extendMask(TensorBuilder &b, Value mask, Index keys) {
  int64_t last = getRank(mask) - 1;
  Indices low(last + 1, 0), high = low;
  high[last] = keys - b.extent(mask, last);
  b.require(atMost(0, high[last]), "the mask is longer than the keys");
  Type type = getElementTypeOrSelf(mask);
  return b.pad(mask, low, high,
               b.scalar(type, type.isInteger(1) ? 0 : kMasked));
}

/// How far a window reaches to one side of the query; nothing if it is endless.
static std::optional<int64_t> getReach(TensorBuilder &b, Node &n,
                                       StringRef name) {
  int64_t reach = n.integer(name, -1);
  b.require(reach >= -1, name + " must be -1 or more");
  return reach < 0 || reach >= kMaxElements ? std::nullopt
                                            : std::optional(reach);
}

/// True for the keys that lie at most `distance` after the query. The queries
/// follow the past, or else are the last of the keys that are not padding.
static Value isAtMostAhead(TensorBuilder &b, Node &n, Value scores,
                           int64_t distance) {
  Index queries = b.extent(scores, 2), keys = b.extent(scores, 3);
  if (n[4] || !n[6])
    return CausalMaskOp::create(
        b, b.fromIndex((n[4] ? b.extent(n[4], 2) : 0) + distance),
        b.sizes({1, 1, queries, keys}));
  Value offsets =
      b.add(b.cast(n[6], b.getI64Type()), b.fromIndex(distance - queries));
  return b.compare(
      Predicate::Le, b.iota(keys),
      b.add(b.alongAxis(offsets, 0, 4), b.alongAxis(b.iota(queries), 2, 4)));
}

/// The boolean tensors that say which scores take part.
static SmallVector<Value> getKeeps(TensorBuilder &b, Node &n, Value scores,
                                   Value mask, std::optional<int64_t> left) {
  SmallVector<Value> keeps;
  if (mask && getElementTypeOrSelf(mask).isInteger(1))
    keeps.push_back(mask);
  std::optional<int64_t> right = getReach(b, n, "right_window_size");
  if (n.integer("is_causal", 0))
    right = 0;
  if (right)
    keeps.push_back(isAtMostAhead(b, n, scores, *right));
  if (left)
    keeps.push_back(b.make<NotOp>(isAtMostAhead(b, n, scores, -*left - 1)));
  if (n[6])
    keeps.push_back(b.compare(Predicate::Lt, b.iota(b.extent(scores, 3)),
                              b.alongAxis(b.cast(n[6], b.getI64Type()), 0, 4)));
  return keeps;
}

/// Casts the scores to `softmax_precision`. The query's own type asks for no
/// cast, so 16-bit floats still round only at the end.
static Value castForSoftmax(TensorBuilder &b, Node &n, Value scores) {
  Type own = getElementTypeOrSelf(n[0]);
  Type type = n.elementType("softmax_precision", own);
  if (!type || type == own ||
      !b.require(isa<FloatType>(type), "softmax_precision must be a float"))
    return scores;
  return b.round(scores, type);
}

static Value convertAttention(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  if (rank > 4 || getRank(n[1]) != rank || getRank(n[2]) != rank)
    return b.fail("Q, K and V must all have rank 3, or all rank 4");
  if (!n[4] != !n[5] || (n[3] && getRank(n[3]) > 4))
    return b.fail("a past needs keys and values, and a mask at most 4 axes");
  // With rank 4 the heads have an axis of their own.
  if (rank == 4)
    n.ignore({"q_num_heads", "kv_num_heads"});
  Value query = n[0], key = n[1], value = n[2];
  if (rank == 3) {
    query = splitHeads(b, query, n.count("q_num_heads"));
    key = splitHeads(b, key, n.count("kv_num_heads"));
    value = splitHeads(b, value, n.count("kv_num_heads"));
  }
  if (n[4]) {
    key = b.concat({n[4], key}, 2);
    value = b.concat({n[5], value}, 2);
  }
  n.set(1, key);
  n.set(2, value);

  Index heads = b.extent(query, 1), group = heads / b.extent(key, 1);
  if (!b.require(equal(group * b.extent(key, 1), heads),
                 "the query's heads are no multiple of the key's"))
    return nullptr;
  key = b.repeatEach(b.widen(key), 1, group);
  value = b.repeatEach(b.widen(value), 1, group);
  Value scores = b.matmul(b.widen(query), b.transpose(key, {0, 1, 3, 2}));
  Type type = getElementTypeOrSelf(scores);
  scores = scaleScores(b, n, scores, b.extent(query, 3));

  // What qk_matmul_output_mode chooses from.
  SmallVector<Value> stages = {scores};
  // A cap would bring masked keys back, so the masks come after it.
  if (double cap = n.number("softcap", 0); cap > 0)
    scores = b.mul(b.make<TanhOp>(b.div(scores, cap)), cap);
  stages.push_back(scores);

  Value mask = n[3] ? extendMask(b, n[3], b.extent(key, 2)) : nullptr;
  if (mask && !getElementTypeOrSelf(mask).isInteger(1))
    scores = b.add(scores, b.cast(mask, type));
  std::optional<int64_t> left = getReach(b, n, "left_window_size");
  for (Value keep : getKeeps(b, n, scores, mask, left))
    scores = b.select(keep, scores, kMasked);
  stages.push_back(scores);

  scores = castForSoftmax(b, n, scores);
  // A causal mask alone leaves each query its first key.
  bool mayMaskAll = mask || n[6] || left;
  Value weights =
      mayMaskAll ? b.maskedSoftmax(scores, 3) : b.make<SoftmaxOp>(scores, 3);
  stages.push_back(weights);

  uint64_t stage = n.integer("qk_matmul_output_mode", 0);
  if (stage >= stages.size())
    return b.fail("qk_matmul_output_mode must be 0 to 3");
  n.set(3, b.round(stages[stage], getElementTypeOrSelf(n[0])));
  Value result = b.matmul(b.cast(weights, getElementTypeOrSelf(value)), value);
  result = b.round(result, getElementTypeOrSelf(n[0]));
  return rank == 3 ? mergeHeads(b, result) : result;
}

static Value convertRotaryEmbedding(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]), tableRank = n[3] ? 2 : 3;
  if (rank > 4 || getRank(n[1]) != tableRank || getRank(n[2]) != tableRank)
    return b.fail("the input must have rank 3 or 4, and the caches rank " +
                  Twine(tableRank));
  if (rank == 4)
    n.ignore({"num_heads"});
  Value x = rank == 3 ? splitHeads(b, n[0], n.count("num_heads")) : n[0];
  Index rotated = n.integer("rotary_embedding_dim", 0)
                      ? n.count("rotary_embedding_dim")
                      : b.extent(x, 3);
  Value cosine = n[3] ? b.gather(n[1], n[3], 0) : n[1];
  Value sine = n[3] ? b.gather(n[2], n[3], 0) : n[2];
  Value result =
      rotateHeads(b, x, cosine, sine, rotated, n.integer("interleaved", 0));
  return result && rank == 3 ? mergeHeads(b, result) : result;
}

ArrayRef<Converter> getAttentionConverters() {
  static const Converter table[] = {
      {"Attention", "F3 F3 f3 t1? F=4? f=4? i=1?", convertAttention},
      {"RotaryEmbedding", "F3 F F i=2?", convertRotaryEmbedding},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
