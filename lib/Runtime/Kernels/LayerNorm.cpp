//===- LayerNorm.cpp - qfuse_layer_norm -----------------------------------===//

#include "OneDNN/Kernels.h"
#include "Operands/Staging.h"
#include "qfuse-c/Kernels.h"

using namespace qfuse::rt;

namespace {
struct LayerNormAttributes {
  explicit LayerNormAttributes(Spec &spec)
      : epsilon(spec.number("epsilon", 0)), rms(spec.flag("rms")) {}
  float epsilon;
  bool rms;
};
} // namespace

qfuse_status qfuse_layer_norm(qfuse_context *context, qfuse_plan *plan,
                              const qfuse_tensor *input,
                              const qfuse_tensor *scale,
                              const qfuse_tensor *bias,
                              const qfuse_tensor *out) {
  return runKernel(context, plan, "layer_norm", [&](Call &call) {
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

    bool useOneDNN =
        call.prefersOneDNN() && !attributes.rms && length <= onednn::longestSum;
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
    parallelRanges(call.threads(), to.count() / length, 2 * length,
                   [&](int64_t begin, int64_t end, int) {
                     for (int64_t row = begin; row < end; ++row)
                       routines().normalize(
                           rowOf(from, row), rowOf(result.view, row), length,
                           scales, biases, attributes.epsilon, attributes.rms);
                   });
    result.commit();
    call.useOwn("layer_norm");
  });
}
