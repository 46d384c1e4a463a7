//===- Attention.cpp - qfuse_quantized_attention --------------------------===//
//
// As in the float kernel, a task takes a few queries of one head through both
// products while their rows of scores are in the cache. Keys and values change
// with every call, so they go to a microkernel that needs no proof about them.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Quantized/Product.h"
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
  Quantization probabilities;
  bool byRow;
  /// Absent for a result in f32.
  std::optional<Quantization> out;
};

/// One head's keys or values as panels, for each thread.
class PackedHeads {
public:
  /// `tensor` is [..., heads, depth, columns]. The left operands have the zero
  /// point `leftZero`, and `height` rows at most.
  PackedHeads(Call &call, const Microkernel &kernel,
              const QuantizedTensor &tensor, int32_t leftZero, int64_t height)
      : kernel(kernel), tensor(tensor), leftZero(leftZero),
        depth(tensor.view.extents[-2]), columns(tensor.view.extents[-1]),
        leftStride(roundUp(depth, kernel.depthMultiple)),
        panels(call, kernel.packedSize(depth, columns)), offsets(call, columns),
        left(call, checkedProduct({height, leftStride})),
        prepared(call, kernel.leftScratchBytes(height, depth)),
        sources(call, 1) {
    for (int thread = 0; thread < call.threads(); ++thread)
      *sources[thread] = nullptr;
    if (int32_t remainder = 0x80 - tensor.quantization.zero;
        remainder && kernel.operands == Operands::Bytes)
      remainders = allocateFilled(call, columns, remainder);
  }

  void load(const uint8_t *data, int thread) const {
    if (std::exchange(*sources[thread], data) == data && data)
      return;
    auto [scale, zero, flip] = tensor.quantization;
    uint8_t zeroPoint = zero ^ flip;
    int32_t *sums = offsets[thread];
    kernel.pack({data, depth, columns, tensor.view.strides[-2],
                 tensor.view.strides[-1], nullptr, &zeroPoint, 0, flip},
                panels[thread], kernel.wordsOf(depth) * kernel.panelWidth,
                sums);
    for (int64_t column = 0; column < columns; ++column)
      sums[column] *= -leftZero;
  }

  /// Where a row of the left operand is to be written, as unsigned bytes.
  uint8_t *leftRow(int64_t row, int thread) const {
    return left[thread] + row * leftStride;
  }

  /// Multiplies those rows by the first `wanted` columns.
  void multiply(int64_t rows, int64_t wanted, const Output &output,
                int thread) const {
    Block block = {};
    block.rows = rows;
    block.depth = kernel.wordsOf(depth);
    block.columns = wanted;
    block.left = {left[thread], leftStride};
    if (remainders || kernel.operands == Operands::WidenedBytes)
      kernel.prepareLeft(block.left, rows, depth, prepared[thread]);
    block.right = panels[thread];
    block.panelStride = block.depth * kernel.panelWidth;
    block.output = output;
    block.output.offsets = offsets[thread];
    block.output.rightZeroPointTerm = {block.left.sums, remainders};
    kernel.multiply(block);
  }

private:
  const Microkernel &kernel;
  const QuantizedTensor &tensor;
  const int32_t leftZero;
  const int64_t depth, columns, leftStride;
  const int32_t *remainders = nullptr;
  PerThread<Word> panels;
  PerThread<int32_t> offsets;
  PerThread<uint8_t> left, prepared;
  PerThread<const uint8_t *> sources;
};

/// The views are [..., heads, rows, columns], with the key transposed.
class QuantizedAttention {
public:
  QuantizedAttention(Call &call, const Microkernel &kernel,
                     const QuantizedTensor &query, const QuantizedTensor &key,
                     const QuantizedTensor &value, const View &out,
                     Scores &scores, const Outcome &outcome)
      : call(call), kernel(kernel), query(query), key(key), value(value),
        out(out), scores(scores), outcome(outcome) {
    scores.surveyMasks(call);
  }
  void run();

private:
  static constexpr int64_t mostQueries = 8 * stripRows;

  const uint8_t *matrixOf(const View &view, int64_t matrix) const;
  Output describeScores();
  Output describeResults();
  void score(int64_t matrix, int64_t first, int64_t rows, int64_t visible,
             int thread) const;
  void quantizeRow(float *row, const Exponentials &exponentials,
                   uint8_t *to) const;
  void attend(int64_t matrix, int64_t first, int thread) const;

  Call &call;
  const Microkernel &kernel;
  const QuantizedTensor &query, &key, &value;
  const View &out;
  const Scores &scores;
  const Outcome &outcome;
  int axes = out.rank() - 2;
  int64_t queries = out.extents[-2], keys = key.view.extents[-1];
  /// An odd number of cache lines keeps rows out of each other's sets.
  int64_t pitch = roundUp(keys, 32) + 16;
  int64_t height =
      std::clamp<int64_t>(cpu().level2 / 16 / pitch / stripRows * stripRows,
                          2 * stripRows, mostQueries);
  PackedHeads packedKeys{call, kernel, key, query.quantization.zero, height};
  PackedHeads packedValues{call, kernel, value, outcome.probabilities.zero,
                           height};
  PerThread<float> scoreRows{call, checkedProduct({height, pitch})};
  Output scoreOutput = describeScores(), resultOutput = describeResults();
};

} // namespace

const uint8_t *QuantizedAttention::matrixOf(const View &view,
                                            int64_t matrix) const {
  return view.as<uint8_t>() + headOffset(view, out, matrix);
}

Output QuantizedAttention::describeScores() {
  Output output;
  output.outStride = pitch;
  output.scales = allocateFilled(
      call, keys, query.quantization.scale * key.quantization.scale);
  return output;
}

Output QuantizedAttention::describeResults() {
  Output output;
  int64_t columns = out.extents[-1];
  output.scales = allocateFilled(
      call, columns, outcome.probabilities.scale * value.quantization.scale);
  output.outStride = out.strides[-2];
  if (outcome.out) {
    output.outElement = Element::Byte;
    output.outScales = allocateFilled(call, columns, outcome.out->scale);
    if (hasUsableReciprocal(outcome.out->scale))
      output.outReciprocals =
          allocateFilled(call, columns, 1 / outcome.out->scale);
    output.outZeros = allocateFilled(call, columns, outcome.out->zero);
    output.outFlip = outcome.out->flip;
  }
  return output;
}

void QuantizedAttention::score(int64_t matrix, int64_t first, int64_t rows,
                               int64_t visible, int thread) const {
  const View &view = query.view;
  for (int64_t row = 0; row < rows; ++row)
    copyUnsigned(matrixOf(view, matrix) + (first + row) * view.strides[-2], 0,
                 packedKeys.leftRow(row, thread), 0, 1, view.extents[-1],
                 query.quantization.flip);
  Output output = scoreOutput;
  output.out = scoreRows[thread];
  packedKeys.multiply(rows, visible, output, thread);
}

void QuantizedAttention::quantizeRow(float *row,
                                     const Exponentials &exponentials,
                                     uint8_t *to) const {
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
  routines().quantizeScaled(row, factor, outcome.probabilities, to, keys);
}

void QuantizedAttention::attend(int64_t matrix, int64_t first,
                                int thread) const {
  int64_t rows = std::min(height, queries - first);
  packedKeys.load(matrixOf(key.view, matrix), thread);
  packedValues.load(matrixOf(value.view, matrix), thread);
  double largestScore =
      std::abs(query.quantization.scale * key.quantization.scale) * 255.0 *
      255 * query.view.extents[-1];
  KeyRanges ranges = scores.rangesOf(matrix, first, rows, largestScore);
  score(matrix, first, rows, ranges.visible, thread);

  float *probabilities = scoreRows[thread];
  Exponentials exponentials[mostQueries];
  scores.exponentiate(matrix, first, rows, probabilities, pitch, exponentials,
                      ranges);
  for (int64_t row = 0; row < rows; ++row)
    quantizeRow(probabilities + row * pitch, exponentials[row],
                packedValues.leftRow(row, thread));

  float largest[mostQueries];
  for (int64_t row = 0; row < rows; ++row)
    largest[row] = keys ? exponentials[row].factor : 1;
  Output output = resultOutput;
  output.rowScales = outcome.byRow ? largest : nullptr;
  output.out =
      out.as<char>() + (out.offsetOf(matrix, axes) + first * out.strides[-2]) *
                           out.elementSize();
  packedValues.multiply(rows, out.extents[-1], output, thread);
}

void QuantizedAttention::run() {
  int64_t matrices = out.extents.product(0, axes);
  int64_t blocks = divideUp(queries, height);
  call.operations = 2.0 * matrices * queries * keys *
                    (query.view.extents[-1] + out.extents[-1]);
  constexpr double leastForThreads = 1 << 16;
  parallelFor(call.operations < leastForThreads ? 1 : call.threads(),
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
  outcome.probabilities = readQuantization(
      call.operand(scale, "the probabilities' scale"),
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
    QuantizedTensor q(call, query, query_scale, query_zero_point, "query");
    QuantizedTensor k(call, key, key_scale, key_zero_point, "key");
    QuantizedTensor v(call, value, value_scale, value_zero_point, "value");
    Outcome outcome =
        readOutcome(call, roundings, probability_scale, probability_zero_point);
    View o = call.operand(out, "out");
    if (out_scale)
      outcome.out = QuantizedTensor(call, out, out_scale, out_zero_point, "out")
                        .quantization;
    else
      o.requireType({QFUSE_F32});
    Dims extents = alignAttention(q.view, k.view, v.view, o);
    Scores scores(call, call.attributes<QuantizedAttentionAttributes>(), steps,
                  extents);
    if (!o.count())
      return;
    if (std::max(extents[-1], q.view.extents[-1]) > longestExactDepth)
      throwError(QFUSE_UNSUPPORTED,
                 "a sum over more than {} keys could overflow i32",
                 {toString(longestExactDepth)});

    q.view = stage(call, q.view, Layout::Rows, q.view.dtype);
    std::swap(k.view.extents[-2], k.view.extents[-1]);
    std::swap(k.view.strides[-2], k.view.strides[-1]);
    StagedResult result(call, o, Layout::Rows, o.dtype);
    const Microkernel &kernel = findGeneralMicrokernel();
    QuantizedAttention(call, kernel, q, k, v, result.view, scores, outcome)
        .run();
    result.commit();
    useMicrokernel(call, "exact_attention", kernel);
    call.choice.reason = "oneDNN has no tiled attention";
  });
}
