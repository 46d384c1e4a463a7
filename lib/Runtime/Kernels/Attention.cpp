//===- Attention.cpp - qfuse_attention ------------------------------------===//
//
// A task takes a few queries of one head: it multiplies them by the keys, runs
// the steps and the softmax on their whole rows of scores while those are in
// the cache, and multiplies by the values. Whole rows keep every rule about NaN
// and masks exactly that of the unfused softmax, and their memory is still
// linear in the length.
//
//===----------------------------------------------------------------------===//

#include "Core/Cpu.h"
#include "Kernels/Gemm.h"
#include "Kernels/Scores.h"
#include "OneDNN/Kernels.h"
#include "Operands/Staging.h"
#include "qfuse-c/Kernels.h"

#include <algorithm>
#include <cmath>

using namespace qfuse::rt;

namespace {

/// How the two products are computed.
enum class Method {
  /// On packed copies of one head's keys and values.
  Packed,
  /// In place, for so few queries that packing would take longer.
  Direct,
  OneDNN
};

/// The keys and values of one head.
struct Head {
  const float *key = nullptr, *value = nullptr;
  float *packedKey = nullptr, *packedValue = nullptr;
  /// Whether the values are so moderate that their sum cannot overflow before
  /// it is normalized, and that those with probability 0 add nothing.
  bool moderate = false;
  /// The largest magnitude among the keys, if the scores need a bound.
  float largestKey = 0;
};

/// All views are [..., heads, rows, columns] and have Layout::Rows, except that
/// the packed method takes keys and values with any strides.
class Attention {
public:
  Attention(Call &call, Method method, const View &query, const View &key,
            const View &value, const View &out, Scores &scores)
      : call(call), method(method), query(query), key(key), value(value),
        out(out), scores(scores),
        boundsScores(scores.surveyMasks(call) && method == Method::Packed) {}
  void run();

private:
  static constexpr int64_t mostQueries = 8 * stripRows, mostLanes = 16;

  const float *matrixOf(const View &view, int64_t matrix) const {
    return view.as<float>() + headOffset(view, out, matrix);
  }
  void load(Head &head, int64_t matrix) const;
  void scoreKeys(const Head &head, const float *from, int64_t rows,
                 KeySpans &spans, float *buffer, float *largest) const;
  void weighValues(const Head &head, const float *buffer, int64_t rows,
                   int64_t live, const float *factors, float *to) const;
  void attend(const Head &head, int64_t matrix, int64_t block,
              float *buffer) const;

  Call &call;
  Method method;
  const View &query, &key, &value, &out;
  const Scores &scores;
  bool boundsScores;
  const Routines &simd = routines();
  int axes = out.rank() - 2;
  int64_t queries = out.extents[-2], keys = key.extents[-2];
  int64_t depth = key.extents[-1], valueSize = value.extents[-1];
  /// An odd number of cache lines keeps rows out of each other's sets.
  int64_t pitch = roundUp(keys, std::max<int64_t>(simd.panelWidth, 32)) + 16;
  int64_t height = std::clamp<int64_t>(
      cpu().level2 / 2 / (pitch * sizeof(float)) / stripRows * stripRows,
      2 * stripRows, mostQueries);
  int64_t blocks = divideUp(queries, height);
};

} // namespace

int64_t qfuse::rt::headOffset(const View &view, const View &out,
                              int64_t matrix) {
  if (!view.count())
    return 0;
  int64_t heads = out.extents[-3], served = heads / view.extents[-3];
  return view.offsetOf(matrix / heads, out.rank() - 3) +
         matrix % heads / served * view.strides[-3];
}

/// Prefetches some rows of the matrix of `view` that starts at `data`.
static void prefetchRows(const View &view, const float *data, int64_t first,
                         int64_t count) {
  if (!view.hasDenseRows())
    return;
  for (int64_t row = first; row < first + count; ++row)
    for (int64_t column = 0; column < view.extents[-1]; column += 16)
      __builtin_prefetch(data + row * view.strides[-2] + column, 0, 2);
}

void Attention::load(Head &head, int64_t matrix) const {
  const float *keyData = matrixOf(key, matrix),
              *valueData = matrixOf(value, matrix);
  bool newKey = std::exchange(head.key, keyData) != keyData;
  bool newValue = std::exchange(head.value, valueData) != valueData;
  if (method != Method::Packed)
    return;
  // Heads lie in short runs within wider rows, so each piece is fetched while
  // the one before it is packed.
  auto fetch = [&](const View &view, const float *data, int64_t first) {
    if (first < keys)
      prefetchRows(view, data, first, std::min(simd.panelWidth, keys - first));
  };
  for (int64_t first = 0; first < keys; first += simd.panelWidth) {
    int64_t count = std::min(simd.panelWidth, keys - first);
    if (newKey && depth) {
      fetch(key, keyData, first + count);
      simd.packPanels(keyData + first * key.strides[-2], key.strides[-1],
                      key.strides[-2], depth, count,
                      head.packedKey + first * depth, depth * simd.panelWidth);
    }
    if (newValue) {
      fetch(value, valueData, first + count);
      simd.packPanels(valueData + first * value.strides[-2], value.strides[-2],
                      value.strides[-1], count, valueSize,
                      head.packedValue + first * simd.panelWidth,
                      keys * simd.panelWidth);
    }
  }
  if (newKey && boundsScores)
    head.largestKey =
        simd.largestMagnitude(head.packedKey, packedSize(depth, keys));
  if (newValue) {
    constexpr float limit = 1e25f;
    head.moderate = simd.largestMagnitude(head.packedValue,
                                          packedSize(keys, valueSize)) < limit;
  }
}

/// Leaves in `spans` the plain keys that it has scaled, as
/// Scores::exponentiate() wants them.
void Attention::scoreKeys(const Head &head, const float *from, int64_t rows,
                          KeySpans &spans, float *buffer,
                          float *largest) const {
  int64_t stride = query.strides[-2], visible = spans.visible;
  spans.plain = method == Method::Packed
                    ? spans.plain / simd.panelWidth * simd.panelWidth
                    : 0;
  if (method == Method::OneDNN)
    return onednn::gemm(rows, visible, depth, from, stride, head.key,
                        key.strides[-2], /*transposed=*/true, buffer, pitch);
  if (method == Method::Direct) {
    for (int64_t r = 0; r < rows; ++r)
      simd.dotRows(from + r * stride, head.key, key.strides[-2], visible, depth,
                   buffer + r * pitch);
    return;
  }
  float factors[mostQueries];
  std::fill_n(factors, rows, scores.plainFactor);
  simd.fill(largest, rows * simd.lanes, -INFINITY);
  Block block = {};
  block.rows = rows;
  block.depth = depth;
  block.left = from;
  block.leftStride = stride;
  block.panelStride = depth * simd.panelWidth;
  block.outStride = pitch;
  int64_t group =
      roundUp(cpu().level1 / sizeof(float) / (depth + 1) + 1, simd.panelWidth);
  // Both the keys and the buffer are padded to whole panels.
  visible = roundUp(visible, simd.panelWidth / 2);
  for (int64_t first = 0; first < visible; first += block.columns) {
    bool plain = first < spans.plain;
    block.columns = std::min(group, (plain ? spans.plain : visible) - first);
    block.right = head.packedKey + first * depth;
    block.ahead = first + block.columns < visible
                      ? block.right + block.columns * depth
                      : nullptr;
    block.out = buffer + first;
    block.rowFactors = plain ? factors : nullptr;
    block.largest = plain ? largest : nullptr;
    simd.multiply(block);
  }
}

/// The packed method multiplies each row of the result by its factor, if any.
void Attention::weighValues(const Head &head, const float *buffer, int64_t rows,
                            int64_t live, const float *factors,
                            float *to) const {
  int64_t stride = out.strides[-2];
  if (method == Method::OneDNN)
    return onednn::gemm(rows, valueSize, live, buffer, pitch, head.value,
                        value.strides[-2], /*transposed=*/false, to, stride);
  if (method == Method::Direct) {
    for (int64_t r = 0; r < rows; ++r)
      simd.combineRows(buffer + r * pitch, head.value, value.strides[-2], live,
                       valueSize, to + r * stride);
    return;
  }
  constexpr int64_t deepest = 512;
  int64_t slab =
      live ? roundUp(divideUp(live, divideUp(live, deepest)), 16) : 1;
  Block block = {};
  block.leftStride = pitch;
  block.rows = rows;
  block.columns = valueSize;
  block.panelStride = keys * simd.panelWidth;
  block.out = to;
  block.outStride = block.addendStride = stride;
  for (int64_t first = 0; first == 0 || first < live; first += slab) {
    block.depth = std::min(slab, live - first);
    block.right = head.packedValue + first * simd.panelWidth;
    block.ahead =
        first + slab < live ? block.right + slab * simd.panelWidth : nullptr;
    block.left = buffer + first;
    block.rowFactors = block.ahead ? nullptr : factors;
    simd.multiply(block);
    block.addend = to;
  }
}

void Attention::attend(const Head &head, int64_t matrix, int64_t block,
                       float *buffer) const {
  int64_t strips = divideUp(queries, stripRows);
  int64_t first = strips * block / blocks * stripRows;
  int64_t rows =
      std::min(strips * (block + 1) / blocks * stripRows, queries) - first;
  const float *from =
      matrixOf(query, matrix) + (depth ? first * query.strides[-2] : 0);
  float *to =
      out.as<float>() + out.offsetOf(matrix, axes) + first * out.strides[-2];

  prefetchRows(query, from, 0, rows);
  double largestScore = INFINITY;
  if (boundsScores) {
    double queryBound = 0;
    for (int64_t r = 0; r < rows; ++r)
      queryBound += simd.largestMagnitude(from + r * query.strides[-2], depth);
    largestScore = queryBound * head.largestKey * depth;
  }
  KeySpans spans = scores.spansOf(matrix, first, rows, largestScore);
  alignas(64) float largest[mostQueries * mostLanes];
  scoreKeys(head, from, rows, spans, buffer, largest);
  Exponentials results[mostQueries];
  prefetchRows(out, to, 0, rows);
  scores.exponentiate(matrix, first, rows, buffer, pitch, results, spans,
                      largest);
  if (!head.moderate) {
    for (int64_t r = 0; r < rows; ++r)
      scores.normalize(buffer + r * pitch, results[r]);
    return weighValues(head, buffer, rows, keys, nullptr, to);
  }
  int64_t live = 0;
  float factors[mostQueries];
  for (int64_t r = 0; r < rows; ++r) {
    live = std::max(live, results[r].length);
    factors[r] = results[r].factor;
  }
  for (int64_t r = 0; r < rows; ++r)
    if (int64_t length = results[r].length; length < live)
      simd.fill(buffer + r * pitch + length, live - length, 0);
  weighValues(head, buffer, rows, live, factors, to);
}

void Attention::run() {
  int64_t matrices = out.extents.product(0, axes);
  call.operations = 2.0 * matrices * queries * keys * (depth + valueSize);
  constexpr double leastForThreads = 1 << 16;
  int threads = call.operations < leastForThreads ? 1 : call.threads();
  PerThread<float> buffers(call,
                           checkedProduct({std::min(height, queries), pitch}));

  // Each thread packs the heads that it works on, unless that takes much
  // memory.
  bool packs = method == Method::Packed;
  int64_t keySize = packs ? packedSize(depth, keys) : 0;
  int64_t valuesSize = packs ? packedSize(keys, valueSize) : 0;
  constexpr int64_t mostPackedFloats = 4 << 20;
  bool shared = keySize + valuesSize > mostPackedFloats / threads;
  PerThread<Head> heads(call, 1);
  for (int thread = 0; thread < (shared ? 1 : threads); ++thread)
    *heads[thread] = {nullptr, nullptr, call.allocate<float>(keySize),
                      call.allocate<float>(valuesSize)};
  if (!shared)
    return parallelFor(
        threads, matrices * blocks, [&](int64_t task, int thread) {
          load(*heads[thread], task / blocks);
          attend(*heads[thread], task / blocks, task % blocks, buffers[thread]);
        });
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    load(*heads[0], matrix);
    parallelFor(threads, blocks, [&](int64_t block, int thread) {
      attend(*heads[0], matrix, block, buffers[thread]);
    });
  }
}

/// Broadcasts an operand to `rows` rows and the leading axes of `out`, where it
/// keeps a head count that divides that of `out`.
static View broadcastHeads(const View &operand, const View &out, int64_t rows) {
  Dims extents = out.extents;
  int64_t heads = operand.extents[-3];
  if (heads && extents[-3] % heads == 0)
    extents[-3] = heads;
  extents[-2] = rows;
  extents[-1] = operand.extents[-1];
  return operand.broadcastTo(extents);
}

Dims qfuse::rt::alignAttention(View &query, View &key, View &value, View &out) {
  out.requireRank(2);
  int rank = out.rank();
  for (View *view : {&query, &key, &value, &out}) {
    view->requireRank(rank, rank);
    if (rank == 2)
      *view = view->withAxis(0);
  }
  require(query.extents[-1] == key.extents[-1],
          "query {} and key {} differ in head size", query.extents,
          key.extents);
  require(value.extents[-1] == out.extents[-1],
          "value {} and out {} differ in head size", value.extents,
          out.extents);
  Dims extents = out.extents;
  extents[-1] = query.extents[-1];
  query = query.broadcastTo(extents);
  extents[-1] = value.extents[-2];
  key = broadcastHeads(key, out, extents[-1]);
  value = broadcastHeads(value, out, extents[-1]);
  return extents;
}

/// Stages an operand for oneDNN, whose rows may neither repeat nor run
/// backwards.
static View stageForward(Call &call, const View &view) {
  bool forward = view.extents[-2] == 1 || view.strides[-2] >= view.extents[-1];
  return stage(call, view, forward ? Layout::Rows : Layout::Dense);
}

qfuse_status qfuse_attention(qfuse_context *context, qfuse_plan *plan,
                             const qfuse_tensor *query, const qfuse_tensor *key,
                             const qfuse_tensor *value,
                             const qfuse_tensor *steps,
                             const qfuse_tensor *out) {
  return runKernel(context, plan, "attention", [&](Call &call) {
    View q = call.operand(query, "query"), k = call.operand(key, "key");
    View v = call.operand(value, "value"), o = call.operand(out, "out");
    for (const View *view : {&q, &k, &v, &o})
      view->requireFloat();
    Dims extents = alignAttention(q, k, v, o);
    int64_t queries = extents[-2], keys = extents[-1];
    Scores scores(call, call.attributes<ScoreAttributes>(), steps, extents);
    if (!o.count())
      return;

    constexpr int64_t fewQueries = 3;
    Method method = Method::Packed;
    if (call.prefersOneDNN() && k.count())
      method = Method::OneDNN;
    else if (!keys ||
             (queries <= fewQueries && k.hasDenseRows() && v.hasDenseRows()))
      method = Method::Direct;
    bool usesOneDNN = method == Method::OneDNN;
    bool backward = o.extents[-2] > 1 && o.strides[-2] < o.extents[-1];
    StagedResult result(call, o,
                        usesOneDNN && backward ? Layout::Dense : Layout::Rows);
    q = usesOneDNN ? stageForward(call, q) : stage(call, q, Layout::Rows);
    for (View *view : {&k, &v})
      *view = usesOneDNN ? stageForward(call, *view)
                         : stage(call, *view, Layout::Any);

    Attention(call, method, q, k, v, result.view, scores).run();
    result.commit();
    if (usesOneDNN)
      call.choice.implementation = "onednn:sgemm";
    else
      call.useOwn(method == Method::Packed ? "attention" : "decode_attention");
  });
}
