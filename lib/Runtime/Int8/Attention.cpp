//===- Attention.cpp - qfuse_quantized_attention --------------------------===//
//
// As in the float kernel, a task takes a few queries of one head through both
// products while their rows of scores are in the cache. Keys and values change
// with every call, so they are packed as wide panels, which need no proof.
//
//===----------------------------------------------------------------------===//

#include "Core/Cpu.h"
#include "Int8/Operands.h"
#include "Kernels/Scores.h"
#include "Operands/Staging.h"
#include "qfuse-c/Int8Kernels.h"

#include <algorithm>
#include <cmath>

using namespace qfuse::rt;
using namespace qfuse::rt::int8;

namespace {

struct QuantizedAttentionAttributes : ScoreAttributes {
  explicit QuantizedAttentionAttributes(Spec &spec)
      : ScoreAttributes(spec), byRow(spec.flag("by_row")) {
    for (std::string_view fill : spec.list("roundings"))
      roundings.push_back(Spec::parseNumber(fill));
    require(!byRow || roundings.empty(), "by_row takes no roundings");
  }
  bool byRow;
  std::vector<float> roundings;
};

/// What happens to the probabilities and to the result.
struct Outcome {
  /// The step and the lowest multiple of each rounding.
  std::vector<std::pair<float, float>> roundings;
  Grid probabilities;
  bool byRow;
  /// Absent for a result in f32.
  std::optional<Grid> out;
};

/// One head's keys or values as wide panels, for each thread.
class PackedHeads {
public:
  /// `tensor` is [..., heads, depth, columns].
  PackedHeads(Call &call, const GridTensor &tensor)
      : depth(roundUp(tensor.view.extents[-2], 2)),
        columns(roundUp(tensor.view.extents[-1], kPanelColumns)),
        tensor(tensor), panels(call, checkedProduct({depth, columns})),
        sums(call, columns), sources(call, 1) {
    for (int thread = 0; thread < call.threads(); ++thread)
      *sources[thread] = nullptr;
  }

  void load(const uint8_t *data, int thread) const {
    if (std::exchange(*sources[thread], data) == data && data)
      return;
    const View &view = tensor.view;
    uint8_t zeroPoint = tensor.grid.zero ^ tensor.grid.flip;
    RightMatrix matrix = {data,
                          view.extents[-2],
                          view.extents[-1],
                          view.strides[-2],
                          view.strides[-1],
                          nullptr,
                          &zeroPoint,
                          0,
                          tensor.grid.flip};
    for (int64_t first = 0; first < columns; first += kPanelColumns) {
      int16_t *panel = panels[thread] + first * depth;
      int8Routines().center(matrix, first, depth, panel, sums[thread] + first);
      int8Routines().makeWide(panel, depth);
    }
  }

  /// Multiplies rows of codes by the first `wanted` columns, and finishes them.
  void multiply(const int16_t *codes, SumTile tile, int64_t wanted,
                int thread) const {
    for (int64_t first = 0; first < wanted; first += kPanelColumns)
      int8Routines().multiplyWide(codes, tile.rows, depth,
                                  panels[thread] + first * depth,
                                  tile.sums + first, tile.sumStride);
    tile.columns = wanted;
    tile.columnSums = sums[thread];
    int8Routines().finish(tile);
  }

  /// Both padded.
  const int64_t depth, columns;

private:
  const GridTensor &tensor;
  PerThread<int16_t> panels;
  PerThread<int32_t> sums;
  PerThread<const uint8_t *> sources;
};

/// The views are [..., heads, rows, columns], with the key transposed.
class QuantizedAttention {
public:
  QuantizedAttention(Call &call, const GridTensor &query, const GridTensor &key,
                     const GridTensor &value, const View &out, Scores &scores,
                     const Outcome &outcome)
      : call(call), query(query), key(key), value(value), out(out),
        scores(scores), outcome(outcome) {
    scores.surveyMasks(call);
  }
  void run();

private:
  static constexpr int64_t kMostQueries = 32;

  const uint8_t *matrixOf(const View &view, int64_t matrix) const;
  SumTile describeScores();
  SumTile describeResults();
  void score(int64_t matrix, int64_t first, int64_t rows, int64_t visible,
             int thread) const;
  void quantizeRow(float *row, const Exponentials &exponentials,
                   int16_t *to) const;
  void attend(int64_t matrix, int64_t first, int thread) const;

  Call &call;
  const GridTensor &query, &key, &value;
  const View &out;
  const Scores &scores;
  const Outcome &outcome;
  int axes = out.rank() - 2;
  int64_t queries = out.extents[-2], keys = key.view.extents[-1];
  PackedHeads packedKeys{call, key}, packedValues{call, value};
  /// An odd number of cache lines keeps rows out of each other's sets.
  int64_t pitch = roundUp(keys, 32) + 16;
  int64_t height =
      std::clamp<int64_t>(cpu().level2 / 16 / pitch / 8 * 8, 8, kMostQueries);
  PerThread<int16_t> codes{
      call,
      checkedProduct({height, std::max(packedKeys.depth, packedValues.depth)})};
  PerThread<int32_t> scoreRows{call, checkedProduct({height, pitch})};
  PerThread<int32_t> sums{call, checkedProduct({height, packedValues.columns})};
  SumTile scoreTile = describeScores(), resultTile = describeResults();
};

} // namespace

const uint8_t *QuantizedAttention::matrixOf(const View &view,
                                            int64_t matrix) const {
  return view.as<uint8_t>() + headOffset(view, out, matrix);
}

SumTile QuantizedAttention::describeScores() {
  SumTile tile = {};
  tile.sumStride = tile.outStride = pitch;
  tile.zero = query.grid.zero;
  tile.scales = allocateFilled(call, packedKeys.columns,
                               query.grid.scale * key.grid.scale);
  tile.outElement = Element::Float;
  return tile;
}

SumTile QuantizedAttention::describeResults() {
  SumTile tile = {};
  int64_t columns = tile.sumStride = packedValues.columns;
  tile.zero = outcome.probabilities.zero;
  tile.scales = allocateFilled(call, columns,
                               outcome.probabilities.scale * value.grid.scale);
  tile.outStride = out.strides[-2];
  tile.outElement = outcome.out ? Element::Byte : Element::Float;
  if (outcome.out) {
    tile.outScales = allocateFilled(call, columns, outcome.out->scale);
    tile.outZeros = allocateFilled(call, columns, outcome.out->zero);
    tile.outFlip = outcome.out->flip;
  }
  return tile;
}

void QuantizedAttention::score(int64_t matrix, int64_t first, int64_t rows,
                               int64_t visible, int thread) const {
  const View &view = query.view;
  const uint8_t *from = matrixOf(view, matrix);
  for (int64_t row = 0; row < rows; ++row)
    int8Routines().widen(from + (first + row) * view.strides[-2],
                         codes[thread] + row * packedKeys.depth,
                         view.extents[-1], query.grid.flip);
  SumTile tile = scoreTile;
  tile.out = tile.sums = scoreRows[thread];
  tile.rows = rows;
  packedKeys.multiply(codes[thread], tile, visible, thread);
}

void QuantizedAttention::quantizeRow(float *row,
                                     const Exponentials &exponentials,
                                     int16_t *to) const {
  // Exponentials are already relative to their row's largest.
  float factor = outcome.byRow ? 1 : exponentials.factor;
  if (outcome.byRow) {
    std::fill(row + exponentials.length, row + keys, 0);
  } else if (exponentials.length < keys || !outcome.roundings.empty()) {
    scores.normalize(row, exponentials);
    factor = 1;
  }
  for (auto [step, lowest] : outcome.roundings)
    routines().roundToGrid(row, keys, step, lowest);
  int8Routines().quantizeToCodes(row, factor, outcome.probabilities, to, keys);
}

void QuantizedAttention::attend(int64_t matrix, int64_t first,
                                int thread) const {
  int64_t rows = std::min(height, queries - first);
  packedKeys.load(matrixOf(key.view, matrix), thread);
  packedValues.load(matrixOf(value.view, matrix), thread);
  double largestScore = std::abs(query.grid.scale * key.grid.scale) * 255.0 *
                        255 * packedKeys.depth;
  KeySpans spans = scores.spansOf(matrix, first, rows, largestScore);
  score(matrix, first, rows, spans.visible, thread);

  auto *probabilities = reinterpret_cast<float *>(scoreRows[thread]);
  Exponentials exponentials[kMostQueries];
  scores.exponentiate(matrix, first, rows, probabilities, pitch, exponentials,
                      spans);
  for (int64_t row = 0; row < rows; ++row)
    quantizeRow(probabilities + row * pitch, exponentials[row],
                codes[thread] + row * packedValues.depth);

  float largest[kMostQueries];
  for (int64_t row = 0; row < rows; ++row)
    largest[row] = keys ? exponentials[row].factor : 1;
  SumTile tile = resultTile;
  tile.rowScales = outcome.byRow ? largest : nullptr;
  tile.sums = sums[thread];
  tile.rows = rows;
  tile.out =
      out.as<char>() + (out.offsetOf(matrix, axes) + first * out.strides[-2]) *
                           out.elementSize();
  packedValues.multiply(codes[thread], tile, out.extents[-1], thread);
}

void QuantizedAttention::run() {
  int64_t matrices = out.extents.product(0, axes);
  int64_t blocks = divideUp(queries, height);
  call.operations = 2.0 * matrices * queries * keys *
                    (query.view.extents[-1] + out.extents[-1]);
  constexpr double kLeastForThreads = 1 << 16;
  parallelFor(call.operations < kLeastForThreads ? 1 : call.threads(),
              matrices * blocks, [&](int64_t task, int thread) {
                attend(task / blocks, task % blocks * height, thread);
              });
}

static Outcome readOutcome(Call &call, const qfuse_tensor *roundings,
                           const qfuse_tensor *scale,
                           const qfuse_tensor *zeroPoint) {
  Outcome outcome;
  outcome.byRow = call.attributes<QuantizedAttentionAttributes>().byRow;
  for (float lowest :
       call.attributes<QuantizedAttentionAttributes>().roundings) {
    View step = call.operand(roundings, "a rounding's scale");
    step.requireType({QFUSE_F32});
    require(isScalar(step), "a rounding needs one scale");
    outcome.roundings.push_back({elementAt<float>(step, 0), lowest});
    ++roundings;
  }
  outcome.probabilities =
      readGrid(call.operand(scale, "the probabilities' scale"),
               call.operand(zeroPoint, "the probabilities' zero point"));
  return outcome;
}

qfuse_status qfuse_quantized_attention(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *query,
    const qfuse_tensor *query_scale, const qfuse_tensor *query_zero_point,
    const qfuse_tensor *key, const qfuse_tensor *key_scale,
    const qfuse_tensor *key_zero_point, const qfuse_tensor *value,
    const qfuse_tensor *value_scale, const qfuse_tensor *value_zero_point,
    const qfuse_tensor *steps, const qfuse_tensor *roundings,
    const qfuse_tensor *probability_scale,
    const qfuse_tensor *probability_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out) {
  return runKernel(context, plan, "quantized_attention", [&](Call &call) {
    GridTensor q(call, query, query_scale, query_zero_point, "query");
    GridTensor k(call, key, key_scale, key_zero_point, "key");
    GridTensor v(call, value, value_scale, value_zero_point, "value");
    Outcome outcome =
        readOutcome(call, roundings, probability_scale, probability_zero_point);
    View o = call.operand(out, "out");
    if (out_scale)
      outcome.out =
          GridTensor(call, out, out_scale, out_zero_point, "out").grid;
    else
      o.requireType({QFUSE_F32});
    Dims extents = alignAttention(q.view, k.view, v.view, o);
    Scores scores(call, call.attributes<QuantizedAttentionAttributes>(), steps,
                  extents);
    if (!o.count())
      return;
    if (std::max(extents[-1], q.view.extents[-1]) > kLongestExactDepth)
      throwError(QFUSE_UNSUPPORTED,
                 "a sum over more than {} keys could overflow i32",
                 {toString(kLongestExactDepth)});

    q.view = stage(call, q.view, Layout::Rows, q.view.dtype);
    std::swap(k.view.extents[-2], k.view.extents[-1]);
    std::swap(k.view.strides[-2], k.view.strides[-1]);
    StagedResult result(call, o, Layout::Rows, o.dtype);
    QuantizedAttention(call, q, k, v, result.view, scores, outcome).run();
    result.commit();
    call.choice.arithmetic = "int8";
    call.useOwn("exact_attention", "oneDNN has no tiled attention");
  });
}
