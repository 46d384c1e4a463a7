//===- LayerNorm.cpp - qfuse_layer_norm -----------------------------------===//

#include "Kernels/Extrema.h"
#include "OneDNN/Kernels.h"
#include "Operands/Staging.h"
#include "qfuse-c/Kernels.h"

#include <array>
#include <cmath>

using namespace qfuse::rt;

namespace {
struct LayerNormAttributes {
  explicit LayerNormAttributes(Spec &spec)
      : epsilon(spec.number("epsilon", 0)), rms(spec.flag("rms")),
        moments(spec.flag("moments")), clamped(spec.flag("clamped")) {}
  float epsilon;
  bool rms, moments, clamped;
};
} // namespace

/// Takes the variance as E[x²] - E[x]² in f32, so that it cancels and overflows
/// as the model's does.
static void normalizeByMoments(const float *in, float *out, int64_t length,
                               const float *scales, const float *biases,
                               const LayerNormAttributes &attributes) {
  constexpr int64_t part = longestPlainSum;
  static constexpr std::array<float, part> zeros = {}, ones = [] {
    std::array<float, part> all = {};
    for (float &each : all)
      each = 1;
    return all;
  }();
  double sums[2] = {};
  for (int64_t i = 0; i < length; i += part) {
    for (int power : {0, 1}) {
      float sum;
      routines().dotRows(power ? in + i : ones.data(), in + i, 0, 1,
                         std::min(part, length - i), &sum);
      sums[power] += sum;
    }
  }
  float mean = float(sums[0]) / length;
  // Fused with the subtraction, the square would not be rounded.
  volatile float square = mean * mean;
  float variance = float(sums[1]) / length - square;
  if (attributes.clamped && variance < 0)
    variance = 0;
  float factor = 1 / std::sqrt(variance + attributes.epsilon);

  for (int64_t i = 0; i < length; i += part) {
    MapBlock block = {};
    block.in = in + i;
    block.out = out + i;
    block.rows = 1;
    block.columns = std::min(part, length - i);
    block.parameters[0] = &mean;
    block.parameters[1] = &factor;
    block.parameters[2] = zeros.data();
    routines().batchNorm(block);
    if (!scales && !biases)
      continue;
    block.in = block.out;
    block.perColumn = true;
    block.parameters[0] = zeros.data();
    block.parameters[1] = scales ? scales + i : ones.data();
    block.parameters[2] = biases ? biases + i : zeros.data();
    routines().batchNorm(block);
  }
}

/// `extrema` may be null.
static void normalize(Call &call, const qfuse_tensor *input,
                      const qfuse_tensor *scale, const qfuse_tensor *bias,
                      const qfuse_tensor *out, const Extrema *extrema) {
  const auto &attributes = call.attributes<LayerNormAttributes>();
  View from = call.operand(input, "input"), to = call.operand(out, "out");
  from.requireFloat();
  from.requireRank(1);
  to.requireFloat();
  to.requireExtents(from.extents);
  int64_t length = from.extents[-1];
  const float *scales =
      stageVector(call, call.optionalOperand(scale, "scale"), length);
  const float *biases =
      stageVector(call, call.optionalOperand(bias, "bias"), length);
  if (!to.count())
    return;
  call.operations = 7.0 * to.count();

  bool useOneDNN = call.prefersOneDNN() && !attributes.rms &&
                   !attributes.moments && length <= onednn::longestSum;
  Layout layout = useOneDNN ? Layout::Dense : Layout::Rows;
  from = stage(call, from, layout);
  StagedResult result(call, to, layout);
  if (useOneDNN) {
    onednn::layerNorm(call, from, scales, biases, attributes.epsilon,
                      result.view);
    return result.commit();
  }
  auto rowOf = [](const View &view, int64_t row) {
    return view.as<float>() + view.offsetOf(row, view.rank() - 1);
  };
  parallelRanges(
      call.threads(), to.count() / length, 2 * length,
      [&](int64_t begin, int64_t end, int thread) {
        for (int64_t row = begin; row < end; ++row) {
          float *in = rowOf(from, row), *to = rowOf(result.view, row);
          if (attributes.moments)
            normalizeByMoments(in, to, length, scales, biases, attributes);
          else
            routines().normalize(in, to, length, scales, biases,
                                 attributes.epsilon, attributes.rms);
          if (extrema)
            extrema->include(to, 1, length, 0, thread);
        }
      });
  result.commit();
  call.useOwn("layer_norm");
}

qfuse_status qfuse_layer_norm(qfuse_context *context, qfuse_plan *plan,
                              const qfuse_tensor *input,
                              const qfuse_tensor *scale,
                              const qfuse_tensor *bias,
                              const qfuse_tensor *out) {
  return runKernel(context, plan, "layer_norm", [&](Call &call) {
    normalize(call, input, scale, bias, out, nullptr);
  });
}

qfuse_status qfuse_layer_norm_with_extrema(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *input,
    const qfuse_tensor *scale, const qfuse_tensor *bias,
    const qfuse_tensor *out, const qfuse_tensor *least,
    const qfuse_tensor *greatest) {
  return runKernel(context, plan, "layer_norm_with_extrema", [&](Call &call) {
    call.choice.op = "layer_norm";
    Extrema extrema(call, least, greatest);
    normalize(call, input, scale, bias, out, &extrema);
    extrema.commit(View::of(out, "out"));
  });
}
