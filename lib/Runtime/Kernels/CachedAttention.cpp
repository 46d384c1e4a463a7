//===- CachedAttention.cpp - qfuse_cached_attention -----------------------===//
//
// Cuts the operands down to the keys that some query sees, and states the rest
// as steps for the attention of Attention.cpp.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Attention.h"
#include "Operands/Staging.h"
#include "qfuse-c/DecoderKernels.h"

#include <algorithm>
#include <cmath>

using namespace qfuse::rt;
using Kind = ScoreAttributes::Kind;

/// Positions beyond this act as it does, and sums of a few cannot overflow.
static constexpr int64_t farthest = int64_t(1) << 60;

namespace {

struct CachedAttentionAttributes {
  explicit CachedAttentionAttributes(Spec &spec)
      : scale(spec.number("scale", 1)), softcap(spec.number("softcap", 0)),
        window(std::min(spec.integer("window", -1), farthest)),
        bidirectional(spec.flag("bidirectional")) {}

  float scale, softcap;
  /// Negative if there is none.
  int64_t window;
  bool bidirectional;
};

/// The operands of some sequences that have one offset and one length.
struct Sequences {
  void attend(Call &call, const CachedAttentionAttributes &attributes,
              int64_t firstQuery, int64_t queries) const;

  View query, key, value, bias, out;
  const float *sinks;
  int64_t offset, length;
};

} // namespace

static qfuse_tensor recordOf(const View &view) {
  return {view.data,   view.dtype,           0,
          view.rank(), view.extents.begin(), view.strides.begin()};
}

/// The mask [queries, keys] that keeps a key if it is after `query + edge`.
/// Each row is the one before it shifted, so they all share their memory.
static View makeWindowMask(Call &call, int64_t queries, int64_t keys,
                           int64_t edge) {
  auto *bytes = call.allocate<uint8_t>(queries + keys) + queries;
  for (int64_t distance = -queries; distance < keys; ++distance)
    bytes[distance] = distance > edge;
  View mask = View::dense(bytes, QFUSE_BOOL, {queries, keys});
  mask.strides[0] = -1;
  return mask;
}

void Sequences::attend(Call &call, const CachedAttentionAttributes &attributes,
                       int64_t firstQuery, int64_t queries) const {
  int64_t position = offset + firstQuery, window = attributes.window;
  int64_t end = attributes.bidirectional
                    ? length
                    : std::clamp<int64_t>(position + queries, 0, length);
  int64_t first =
      window < 0 ? 0 : std::clamp<int64_t>(position - window + 1, 0, end);
  int64_t keys = end - first, diagonal = position - first;

  ScoreAttributes steps;
  steps.maskedToZero = true;
  constexpr size_t mostSteps = 5;
  View views[mostSteps];
  qfuse_tensor operands[mostSteps];
  auto add = [&](Kind kind, const View &operand) {
    size_t index = steps.steps.size();
    operands[index] = recordOf(views[index] = operand);
    steps.steps.push_back({kind, -INFINITY});
  };
  float cap = attributes.softcap;
  float scale = cap ? attributes.scale / cap : attributes.scale;
  add(Kind::Scale, View::dense(&scale, QFUSE_F32, {}));
  if (cap)
    add(Kind::Tanh, View::dense(&cap, QFUSE_F32, {}));
  if (bias)
    add(Kind::Add, bias.sliced(2, firstQuery, queries).sliced(3, first, keys));
  if (window >= 0 && diagonal + queries > window)
    add(Kind::Keep, makeWindowMask(call, queries, keys, diagonal - window));
  if (!attributes.bidirectional && diagonal + 1 < keys)
    add(Kind::Causal, View::dense(&diagonal, QFUSE_I64, {}));
  computeAttention(call, query.sliced(2, firstQuery, queries),
                   key.sliced(2, first, keys), value.sliced(2, first, keys),
                   out.sliced(2, firstQuery, queries), steps, operands, sinks);
}

qfuse_status
qfuse_cached_attention(qfuse_context *context, qfuse_plan *plan,
                       const qfuse_tensor *query, const qfuse_tensor *key,
                       const qfuse_tensor *value, const qfuse_tensor *offsets,
                       const qfuse_tensor *lengths, const qfuse_tensor *bias,
                       const qfuse_tensor *sinks, const qfuse_tensor *out) {
  return runKernel(context, plan, "cached_attention", [&](Call &call) {
    const auto &attributes = call.attributes<CachedAttentionAttributes>();
    View q = call.operand(query, "query"), k = call.operand(key, "key");
    View v = call.operand(value, "value"), o = call.operand(out, "out");
    for (const View *view : {&q, &k, &v, &o})
      view->requireRank(4, 4);
    int64_t batch = q.extents[0], heads = q.extents[1], queries = q.extents[2];
    int64_t keys = k.extents[2];
    k.requireExtents({batch, k.extents[1], keys, q.extents[3]});
    v.requireExtents({batch, k.extents[1], keys, v.extents[3]});
    o.requireExtents({batch, heads, queries, v.extents[3]});
    View starts = call.operand(offsets, "offsets");
    View ends = call.operand(lengths, "lengths");
    for (const View *view : {&starts, &ends}) {
      view->requireType({QFUSE_I64});
      view->requireExtents({batch});
    }
    View added = call.optionalOperand(bias, "bias");
    if (added)
      added = added.broadcastTo({batch, heads, queries, keys});
    const float *sinkScores =
        stageVector(call, call.optionalOperand(sinks, "sinks"), heads);

    auto placeOf = [&](int64_t sequence) {
      auto at = [&](const View &view) {
        return view.as<int64_t>()[sequence * view.strides[0]];
      };
      return std::pair(std::clamp(at(starts), -farthest, farthest),
                       std::clamp<int64_t>(at(ends), 0, keys));
    };
    // Under a window, queries go in groups that read only the keys near them.
    constexpr int64_t fewestInGroup = 192;
    int64_t group = attributes.window < 0
                        ? queries
                        : std::max(attributes.window / 4, fewestInGroup);
    for (int64_t first = 0, end = 0; first < batch; first = end) {
      while (end < batch && placeOf(end) == placeOf(first))
        ++end;
      auto cut = [&](const View &view) {
        return view ? view.sliced(0, first, end - first) : view;
      };
      auto [offset, length] = placeOf(first);
      Sequences sequences = {cut(q), cut(k),     cut(v), cut(added),
                             cut(o), sinkScores, offset, length};
      for (int64_t done = 0; done < queries; done += group)
        sequences.attend(call, attributes, done,
                         std::min(group, queries - done));
    }
  });
}
