//===- GroupQueryAttention.cpp - ONNX Runtime's attention for decoders ----===//
//
// It becomes `qfuse.rotary`, `qfuse.append` and `qfuse.cached_attention`. Their
// primitives would need a mask of queries by keys, and could not show which
// part of a buffer is unused. The kernels also check the extents, so that a
// layer needs next to no code of its own.
//
// All arithmetic is in f32 or wider. Only the cache keeps a narrower type, so
// that its output can be tied to its input.
//
//===----------------------------------------------------------------------===//

#include "Contrib.h"

#include "Frontend/ONNX/Utils/Heads.h"
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"

#include <cmath>

namespace mlir::qfuse::onnx_import {

namespace {

enum Input {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kSinks,
  kQueryNorm = 14,
  kKeyNorm,
  kQueryCounts
};

class GroupQueryAttention {
public:
  GroupQueryAttention(TensorBuilder &b, Node &n) : b(b), n(n) {}
  Value convert();

private:
  /// An input, widened; null if it is left out.
  Value wide(Input input) { return n[input] ? b.widen(n[input]) : nullptr; }
  Value narrow(Value x) { return b.round(x, getElementTypeOrSelf(n[kQuery])); }
  bool checkAttributes();
  void placeQueries();
  Value getPositions();
  Value rotate(Value x);
  void prepareHeads();
  Value append(Input past, Value update, size_t output);
  Value attend(Value values);
  Value getScores(int64_t stage);

  TensorBuilder &b;
  Node &n;
  const int64_t heads = n.count("num_heads"), shared = n.count("kv_num_heads");
  const Index batch = b.extent(n[kQuery], 0), queries = b.extent(n[kQuery], 1);
  Index total;
  /// Each is [batch, heads, length, size].
  Value query, key, value;
  /// For each sequence: the position of its first query, and its length.
  Value offsets, lengths;
  double scale = n.number("scale", 0), softcap = n.number("softcap", 0);
  /// Whether the past is a buffer that keeps its length.
  const bool isBounded = n.integer("sliding_window_cache", 0);
};

} // namespace

bool GroupQueryAttention::checkAttributes() {
  // These matter only with the inputs that they are about.
  n.ignore({"kv_cache_bit_width", "rotary_interleaved", "qk_norm_epsilon",
            "q_norm_epsilon", "k_norm_epsilon"});
  b.require(n.text("k_quant_type", "NONE") == "NONE" &&
                n.text("v_quant_type", "NONE") == "NONE",
            "a quantized cache is not supported");
  b.require(heads % shared == 0, "num_heads is no multiple of kv_num_heads");
  b.require(!n[kKey] == !n[kValue] && !n[kPastKey] == !n[kPastValue],
            "keys and values must come together");
  b.require(!n[kQueryNorm] == !n[kKeyNorm],
            "q_norm_weight and k_norm_weight must come together");
  b.require(!n.integer("do_rotary", 0) || (n[kCosines] && n[kSines]),
            "do_rotary needs cos_cache and sin_cache");
  return !b.hasFailed();
}

/// A first prompt may be padded at its end, and any other call ends with its
/// last query. A negative `seqlens_k` gives a position that fails.
void GroupQueryAttention::placeQueries() {
  total = b.element(n[kTotalLength]);
  auto perSequence = [&](Value x) {
    return b.reshape(b.cast(x, b.getI64Type()), batch);
  };
  Value last = perSequence(n[kLastPositions]);
  lengths = b.add(last, 1);
  offsets = n[kQueryCounts]
                ? b.sub(lengths, perSequence(n[kQueryCounts]))
                : b.max(b.sub(lengths, b.fromIndex(queries)), b.min(last, 0));
}

/// [batch, queries]. A first prompt counts from the first of `position_ids`.
Value GroupQueryAttention::getPositions() {
  Value steps = b.iota(queries), given = n[kPositions];
  if (!given)
    return b.add(b.alongAxis(offsets, 0, 2), steps);
  given = b.cast(given, b.getI64Type());
  if (n[kQueryCounts])
    return given;
  b.require(atMost(1, product(b.extents(given))), "position_ids is empty");
  Value first = b.slice(b.flatten(given), 0, 0, 1);
  return b.select(b.fromIndex(equal(total, queries), b.getI1Type()),
                  b.add(first, steps), given);
}

Value GroupQueryAttention::rotate(Value x) {
  if (!n.integer("do_rotary", 0))
    return x;
  // Keys are as many as the queries, or none if another layer has cached them.
  Index count = b.extent(x, 2);
  if (count.is(0))
    return x;
  Value positions = getPositions();
  if (!count.isSame(queries))
    b.require(atMost(count, b.extent(positions, 1)),
              "there are more new keys than queries");
  positions =
      count.isSame(queries) ? positions : b.slice(positions, 1, 0, count);
  Value cosine = b.widen(lookUpRows(b, n[kCosines], positions));
  Value sine = b.widen(lookUpRows(b, n[kSines], positions));
  bool interleaved = n.integer("rotary_interleaved", 0);
  Index pairs = b.extent(cosine, 2);
  if (pairs.isConstant() && b.extent(sine, 2).isConstant() &&
      b.extent(x, 3).isConstant())
    return RotaryOp::create(b, x, b.insertAxis(cosine, 1),
                            b.insertAxis(sine, 1), interleaved,
                            /*per_pair=*/true);
  Value rotated = rotateHeads(b, x, cosine, sine, pairs * 2, interleaved);
  return rotated ? rotated : x;
}

void GroupQueryAttention::prepareHeads() {
  if (n[kKey]) {
    query = splitHeads(b, wide(kQuery), heads);
    key = splitHeads(b, wide(kKey), shared);
    value = splitHeads(b, wide(kValue), shared);
  } else {
    Value all = splitHeads(b, wide(kQuery), heads + 2 * shared);
    value = b.slice(all, 1, heads + shared, shared);
    // One call rotates the queries and the keys.
    all = b.slice(all, 1, 0, heads + shared);
    if (!n[kQueryNorm])
      all = rotate(all);
    query = b.slice(all, 1, 0, heads);
    key = b.slice(all, 1, heads, shared);
    if (!n[kQueryNorm])
      return;
  }
  auto normalize = [&](Value x, Value weights, StringRef name) -> Value {
    double epsilon = n.number(name, n.number("qk_norm_epsilon", 1e-6f));
    if (!weights)
      return x;
    return LayerNormOp::create(b, x, weights, Value(), epsilon, /*rms=*/true);
  };
  query = rotate(normalize(query, wide(kQueryNorm), "q_norm_epsilon"));
  key = rotate(normalize(key, wide(kKeyNorm), "k_norm_epsilon"));
}

/// The present is as long as a past that is a whole buffer, and otherwise
/// grows. Sets `output` to it, and returns what attention is to read.
Value GroupQueryAttention::append(Input past, Value update, size_t output) {
  if (!n[past]) {
    n.set(output, narrow(update));
    return n[kBias] || n.wants(3) ? b.slice(update, 2, 0, total) : update;
  }
  Index added = b.extent(update, 2);
  Value starts = added.isSame(queries) || n[kQueryCounts]
                     ? offsets
                     : b.max(b.sub(lengths, b.fromIndex(added)), 0);
  Value length =
      isBounded ? Value() : b.materialize(maximum(b.extent(n[past], 2), total));
  Value present = AppendOp::create(b, n[past], narrow(update), starts, length,
                                   /*axis=*/2, /*truncates=*/true);
  n.set(output, present);
  // A bias and the scores cover the total length, and not the whole buffer.
  // Nor is the rest of it worth widening.
  if (n[kBias] || n.wants(3) || isHalf(getElementTypeOrSelf(present)))
    present = b.slice(present, 2, 0, total);
  return b.widen(present);
}

Value GroupQueryAttention::attend(Value values) {
  Value sinks = wide(kSinks);
  if (n.integer("smooth_softmax", 0) == 1 && !sinks)
    sinks = b.broadcast(b.scalarLike(query, 0), Index(heads));
  int64_t window = n.integer("local_window_size", -1);
  return CachedAttentionOp::create(
      b, query, key, values, offsets, lengths, wide(kBias), sinks,
      b.getF64FloatAttr(scale),
      softcap > 0 ? b.getF64FloatAttr(softcap) : nullptr,
      window >= 0 ? b.getI64IntegerAttr(window) : nullptr,
      n.integer("causal", 1) ? nullptr : b.getUnitAttr());
}

/// The scores before the softmax, or after it. Both are 0 for hidden keys.
Value GroupQueryAttention::getScores(int64_t stage) {
  Value keyAt = b.iota(total);
  // With these values, attention gives its probabilities.
  Value identity =
      b.cast(b.compare(Predicate::Eq, b.alongAxis(keyAt, 2, 4), keyAt),
             getElementTypeOrSelf(query));
  if (stage == 2)
    return attend(b.broadcast(identity, {batch, shared, total, total}));

  Value keys = b.transpose(b.repeatEach(key, 1, heads / shared), {0, 1, 3, 2});
  Value scores = b.mul(b.matmul(query, keys), scale);
  if (softcap > 0)
    scores = b.mul(b.make<TanhOp>(b.div(scores, softcap)), softcap);
  if (n[kBias])
    scores = b.add(scores, wide(kBias));
  Value back = b.sub(
      b.add(b.alongAxis(offsets, 0, 4), b.alongAxis(b.iota(queries), 2, 4)),
      keyAt);
  scores = b.select(b.compare(Predicate::Lt, keyAt, b.alongAxis(lengths, 0, 4)),
                    scores, 0);
  if (n.integer("causal", 1))
    scores = b.select(b.compare(Predicate::Ge, back, 0), scores, 0);
  if (int64_t window = n.integer("local_window_size", -1); window >= 0)
    scores = b.select(b.compare(Predicate::Lt, back, window), scores, 0);
  return scores;
}

Value GroupQueryAttention::convert() {
  int64_t stage = n.integer("qk_output", 0);
  if (!checkAttributes())
    return nullptr;
  if (n.wants(3) && stage != 1 && stage != 2)
    return b.fail("the scores are an output, so qk_output must be 1 or 2");
  // Without rotation, the tables and the positions have no effect.
  for (Input input : {kCosines, kSines, kPositions})
    (void)n[input];
  placeQueries();
  prepareHeads();
  Index past = n[kPastKey] ? b.extent(n[kPastKey], 2) : 0;
  if (isBounded && n[kPastKey])
    b.require(atMost(total, past),
              "a cache that evicts positions is not supported; give the past "
              "room for total_sequence_length");
  b.require(atMost(total, past + b.extent(key, 2)),
            "total_sequence_length exceeds the past and the new keys");
  if (b.hasFailed())
    return nullptr;
  key = append(kPastKey, key, 1);
  value = append(kPastValue, value, 2);

  Index size = b.extent(query, 3);
  if (scale == 0 && size.isConstant()) {
    scale = 1 / std::sqrt(double(std::max<int64_t>(size.getConstant(), 1)));
  } else if (scale == 0) {
    Value number = b.fromIndex(size, getElementTypeOrSelf(query));
    query = b.div(query, b.make<SqrtOp>(number));
    scale = 1;
  }
  if (n.wants(3))
    n.set(3, narrow(getScores(stage)));
  return narrow(mergeHeads(b, attend(value)));
}

Value convertGroupQueryAttention(TensorBuilder &b, Node &n) {
  return GroupQueryAttention(b, n).convert();
}

} // namespace mlir::qfuse::onnx_import
