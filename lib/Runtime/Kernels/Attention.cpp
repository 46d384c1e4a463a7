//===- Attention.cpp - qfuse_attention ------------------------------------===//
//
// A task takes a few queries of one head: it multiplies them by the keys, runs
// the steps and the softmax on their whole rows of scores while those are in
// the cache, and multiplies by the values. Whole rows keep every rule about NaN
// and masks exactly that of the unfused softmax, and their memory is still
// linear in the length.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Attention.h"
#include "Kernels/RelativePositions.h"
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
  /// In place, for so few queries that packing would take longer: in parts as
  /// DecodeAttention.cpp does it, and if that declines, on whole rows.
  Direct,
  OneDNN
};

/// The keys and values of one head.
struct Head {
  const char *key = nullptr, *value = nullptr;
  Word *packedKey = nullptr, *packedValue = nullptr;
  /// Whether the values are so moderate that their sum cannot overflow before
  /// it is normalized, and that those with probability 0 add nothing.
  bool moderate = false;
  /// The largest magnitude among the keys, if the scores need a bound.
  float largestKey = 0;
};

/// All views are [..., heads, rows, columns] and have Layout::Rows, except that
/// the packed method takes keys and values with any strides. The operands have
/// the microkernel's type, and the result has that or is f32.
class Attention {
public:
  Attention(Call &call, Method method, const Microkernel &kernel,
            const View &query, const View &key, const View &value,
            const View &out, Scores &scores, const RelativePositions *relative)
      : call(call), method(method), kernel(kernel), query(query), key(key),
        value(value), out(out), scores(scores), relative(relative),
        boundsScores(!relative && scores.surveyMasks(call) &&
                     method == Method::Packed) {}
  void run();

private:
  static constexpr int64_t mostQueries = 8 * stripRows, mostLanes = 16;

  const char *matrixOf(const View &view, int64_t matrix) const {
    return view.as<char>() + headOffset(view, out, matrix) * size;
  }
  float largestAmong(const void *words, int64_t count) const {
    return (isBF16 ? simd.largestMagnitudeOfPairs : simd.largestMagnitude)(
        static_cast<const float *>(words), count);
  }
  void load(Head &head, int64_t matrix) const;
  void scoreKeys(const Head &head, const char *from, int64_t rows,
                 KeyRanges &ranges, float *buffer, float *largest) const;
  void weighValues(const Head &head, float *buffer, int64_t rows, int64_t live,
                   const float *factors, char *to) const;
  void attend(const Head &head, int64_t matrix, int64_t block,
              float *buffer) const;

  Call &call;
  Method method;
  const Microkernel &kernel;
  const View &query, &key, &value, &out;
  const Scores &scores;
  /// Null, or terms that join the raw scores, so that no step can be applied
  /// together with the product.
  const RelativePositions *relative;
  bool boundsScores;
  const Routines &simd = routines();
  const bool isBF16 = kernel.operands == Operands::BF16;
  const int64_t size = query.elementSize(), width = kernel.panelWidth;
  int axes = out.rank() - 2;
  int64_t queries = out.extents[-2], keys = key.extents[-2];
  int64_t depth = key.extents[-1], valueSize = value.extents[-1];
  int64_t depthWords = kernel.wordsOf(depth), keyWords = kernel.wordsOf(keys);
  /// An odd number of cache lines keeps rows out of each other's sets.
  int64_t pitch = roundUp(keys, std::max<int64_t>(width, 32)) + 16;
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
static void prefetchRows(const View &view, const char *data, int64_t first,
                         int64_t count) {
  if (!view.hasDenseRows())
    return;
  int64_t size = view.elementSize();
  for (int64_t row = first; row < first + count; ++row)
    for (int64_t at = 0; at < view.extents[-1] * size; at += 64)
      __builtin_prefetch(data + row * view.strides[-2] * size + at, 0, 2);
}

void Attention::load(Head &head, int64_t matrix) const {
  const char *keyData = matrixOf(key, matrix),
             *valueData = matrixOf(value, matrix);
  bool newKey = std::exchange(head.key, keyData) != keyData;
  bool newValue = std::exchange(head.value, valueData) != valueData;
  if (method != Method::Packed)
    return;
  // Heads lie in short runs within wider rows, so each piece is fetched while
  // the one before it is packed.
  auto fetch = [&](const View &view, const char *data, int64_t first) {
    if (first < keys)
      prefetchRows(view, data, first, std::min(width, keys - first));
  };
  for (int64_t first = 0; first < keys; first += width) {
    int64_t count = std::min(width, keys - first);
    if (newKey && depth) {
      fetch(key, keyData, first + count);
      kernel.pack({keyData + first * key.strides[-2] * size, depth, count,
                   key.strides[-1], key.strides[-2]},
                  head.packedKey + first * depthWords, depthWords * width,
                  nullptr);
    }
    if (newValue) {
      fetch(value, valueData, first + count);
      kernel.pack({valueData + first * value.strides[-2] * size, count,
                   valueSize, value.strides[-2], value.strides[-1]},
                  head.packedValue + kernel.wordsOf(first) * width,
                  keyWords * width, nullptr);
    }
  }
  if (newKey && boundsScores)
    head.largestKey =
        largestAmong(head.packedKey, kernel.packedSize(depth, keys));
  if (newValue) {
    constexpr float limit = 1e25f;
    head.moderate = largestAmong(head.packedValue,
                                 kernel.packedSize(keys, valueSize)) < limit;
  }
}

/// Leaves in `ranges` the plain keys that it has scaled, as
/// Scores::exponentiate() wants them.
void Attention::scoreKeys(const Head &head, const char *from, int64_t rows,
                          KeyRanges &ranges, float *buffer,
                          float *largest) const {
  int64_t stride = query.strides[-2], visible = ranges.visible;
  ranges.plain = method == Method::Packed ? ranges.plain / width * width : 0;
  auto *queryFloats = reinterpret_cast<const float *>(from);
  auto *keyFloats = reinterpret_cast<const float *>(head.key);
  if (method == Method::OneDNN)
    return onednn::gemm(rows, visible, depth, queryFloats, stride, keyFloats,
                        key.strides[-2], /*transposed=*/true, buffer, pitch);
  if (method == Method::Direct) {
    for (int64_t r = 0; r < rows; ++r)
      simd.dotRows(queryFloats + r * stride, keyFloats, key.strides[-2],
                   visible, depth, buffer + r * pitch);
    return;
  }
  float factors[mostQueries];
  std::fill_n(factors, rows, scores.plainFactor);
  simd.fill(largest, rows * simd.lanes, -INFINITY);
  Block block = {};
  block.rows = rows;
  block.depth = depthWords;
  block.left = {from, stride * size};
  block.panelStride = depthWords * width;
  block.output.outStride = pitch;
  int64_t group =
      roundUp(cpu().level1 / sizeof(Word) / (depthWords + 1) + 1, width);
  // Both the keys and the buffer are padded to whole panels.
  visible = roundUp(visible, width / 2);
  for (int64_t first = 0; first < visible; first += block.columns) {
    bool plain = first < ranges.plain;
    block.columns = std::min(group, (plain ? ranges.plain : visible) - first);
    block.right = head.packedKey + first * depthWords;
    block.ahead = first + block.columns < visible
                      ? block.right + block.columns * depthWords
                      : nullptr;
    block.output.out = buffer + first;
    block.output.rowScales = plain ? factors : nullptr;
    block.output.largest = plain ? largest : nullptr;
    kernel.multiply(block);
  }
}

/// The packed method multiplies each row of the result by its factor, if any.
void Attention::weighValues(const Head &head, float *buffer, int64_t rows,
                            int64_t live, const float *factors,
                            char *to) const {
  int64_t stride = out.strides[-2];
  auto *valueFloats = reinterpret_cast<const float *>(head.value);
  auto *outFloats = reinterpret_cast<float *>(to);
  if (method == Method::OneDNN)
    return onednn::gemm(rows, valueSize, live, buffer, pitch, valueFloats,
                        value.strides[-2], /*transposed=*/false, outFloats,
                        stride);
  if (method == Method::Direct) {
    for (int64_t r = 0; r < rows; ++r)
      simd.combineRows(buffer + r * pitch, valueFloats, value.strides[-2], live,
                       valueSize, outFloats + r * stride);
    return;
  }
  int64_t words = kernel.wordsOf(live), slice = std::max<int64_t>(words, 1);
  if (isBF16) {
    for (int64_t r = 0; live % 2 && r < rows; ++r)
      buffer[r * pitch + live] = 0;
    simd.narrowToBF16({buffer, buffer, rows, 2 * words, pitch, 2 * pitch});
  } else if (words) {
    // Slices stay in the cache, and of very many keys drift least if there are
    // as many as each is long.
    int64_t deepest = std::max<int64_t>(512, std::sqrt(words));
    slice = roundUp(divideUp(words, divideUp(words, deepest)), 16);
  }
  Block block = {};
  block.rows = rows;
  block.columns = valueSize;
  block.panelStride = keyWords * width;
  Output &output = block.output;
  output.out = to;
  output.outStride = output.addendStride = stride;
  output.outElement = out.dtype == QFUSE_BF16 ? Element::BF16 : Element::F32;
  for (int64_t first = 0; first == 0 || first < words; first += slice) {
    block.depth = std::min(slice, words - first);
    block.right = head.packedValue + first * width;
    block.ahead = first + slice < words ? block.right + slice * width : nullptr;
    block.left = {buffer + first, pitch * int64_t(sizeof(float))};
    output.rowScales = block.ahead ? nullptr : factors;
    kernel.multiply(block);
    output.addend = to;
  }
}

void Attention::attend(const Head &head, int64_t matrix, int64_t block,
                       float *buffer) const {
  int64_t strips = divideUp(queries, stripRows);
  int64_t first = strips * block / blocks * stripRows;
  int64_t rows =
      std::min(strips * (block + 1) / blocks * stripRows, queries) - first;
  const char *from =
      matrixOf(query, matrix) + (depth ? first * query.strides[-2] * size : 0);
  char *to =
      out.as<char>() + (out.offsetOf(matrix, axes) + first * out.strides[-2]) *
                           out.elementSize();

  prefetchRows(query, from, 0, rows);
  double largestScore = INFINITY;
  if (boundsScores) {
    double queryBound = 0;
    for (int64_t r = 0; r < rows; ++r)
      queryBound +=
          largestAmong(from + r * query.strides[-2] * size, depthWords);
    largestScore = queryBound * head.largestKey * depth;
  }
  KeyRanges ranges = scores.rangesOf(matrix, first, rows, largestScore);
  alignas(64) float largest[mostQueries * mostLanes];
  scoreKeys(head, from, rows, ranges, buffer, largest);
  for (int64_t r = 0; relative && r < rows; ++r)
    relative->keys.addToScores(matrix, first + r,
                               reinterpret_cast<const float *>(from) +
                                   r * query.strides[-2],
                               buffer + r * pitch);
  Exponentials results[mostQueries];
  prefetchRows(out, to, 0, rows);
  scores.exponentiate(matrix, first, rows, buffer, pitch, results, ranges,
                      largest);
  if (!head.moderate || relative) {
    for (int64_t r = 0; r < rows; ++r)
      scores.normalize(buffer + r * pitch, results[r]);
    weighValues(head, buffer, rows, keys, nullptr, to);
    for (int64_t r = 0; relative && r < rows; ++r)
      relative->values.addToResult(matrix, first + r, buffer + r * pitch,
                                   reinterpret_cast<float *>(to) +
                                       r * out.strides[-2]);
    return;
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
  double operations = 2.0 * matrices * queries * keys * (depth + valueSize);
  call.operations += operations;
  if (method == Method::Direct && !relative &&
      attendInParts(call, query, key, value, out, scores))
    return;
  constexpr double leastForThreads = 1 << 16;
  int threads = operations < leastForThreads ? 1 : call.threads();
  PerThread<float> buffers(call,
                           checkedProduct({std::min(height, queries), pitch}));

  // Each thread packs the heads that it works on, unless that takes much
  // memory.
  bool packs = method == Method::Packed;
  int64_t keySize = packs ? kernel.packedSize(depth, keys) : 0;
  int64_t valuesSize = packs ? kernel.packedSize(keys, valueSize) : 0;
  constexpr int64_t mostPackedWords = 4 << 20;
  bool shared = keySize + valuesSize > mostPackedWords / threads;
  PerThread<Head> heads(call, 1);
  for (int thread = 0; thread < (shared ? 1 : threads); ++thread)
    *heads[thread] = {nullptr, nullptr, call.allocate<Word>(keySize),
                      call.allocate<Word>(valuesSize)};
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

void qfuse::rt::computeAttention(Call &call, View q, View k, View v, View o,
                                 const ScoreAttributes &attributes,
                                 const qfuse_tensor *steps, const float *sinks,
                                 const RelativePositions *relative) {
  for (const View *view : {&q, &k, &v, &o})
    view->requireFloat();
  Dims extents = alignAttention(q, k, v, o);
  int64_t queries = extents[-2], keys = extents[-1];
  Scores scores(call, attributes, steps, extents);
  scores.sinks = sinks;
  scores.heads = o.extents[-3];
  if (!o.count())
    return;

  constexpr int64_t fewQueries = 3;
  Method method = Method::Packed;
  if (call.prefersOneDNN() && k.count() && keys <= onednn::longestSum)
    method = Method::OneDNN;
  else if (!keys ||
           (queries <= fewQueries && k.hasDenseRows() && v.hasDenseRows()))
    method = Method::Direct;
  bool usesOneDNN = method == Method::OneDNN;
  bool backward = o.extents[-2] > 1 && o.strides[-2] < o.extents[-1];
  // bf16 sums all the keys in one run, which could drift beyond this many.
  constexpr int64_t mostKeysInBF16 = 1 << 18;
  const Microkernel &kernel = chooseFloatMicrokernel(
      call, nullptr,
      method == Method::Packed && !relative && keys <= mostKeysInBF16 &&
          onednn::allowsBF16(call, {&q, &k, &v}),
      q.extents[-1]);
  qfuse_dtype dtype = operandTypeOf(kernel);
  StagedResult result(call, o,
                      usesOneDNN && backward ? Layout::Dense : Layout::Rows,
                      dtype == QFUSE_BF16 ? o.dtype : dtype);
  q = usesOneDNN ? stageForward(call, q) : stage(call, q, Layout::Rows, dtype);
  for (View *view : {&k, &v})
    *view = usesOneDNN ? stageForward(call, *view)
                       : stage(call, *view, Layout::Any, dtype);

  Attention(call, method, kernel, q, k, v, result.view, scores, relative).run();
  result.commit();
  if (usesOneDNN)
    call.choice.implementation = "onednn:sgemm";
  else if (method == Method::Packed)
    useMicrokernel(call, "attention", kernel);
  else
    call.useOwn("decode_attention");
}

qfuse_status qfuse_attention(qfuse_context *context, qfuse_plan *plan,
                             const qfuse_tensor *query, const qfuse_tensor *key,
                             const qfuse_tensor *value,
                             const qfuse_tensor *steps,
                             const qfuse_tensor *out) {
  return runKernel(context, plan, "attention", [&](Call &call) {
    View q = call.operand(query, "query"), k = call.operand(key, "key");
    View v = call.operand(value, "value"), o = call.operand(out, "out");
    computeAttention(call, q, k, v, o, call.attributes<ScoreAttributes>(),
                     steps);
  });
}
