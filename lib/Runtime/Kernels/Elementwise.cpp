//===- Elementwise.cpp - Batch norm, activations and copies ---------------===//

#include "Operands/Epilogue.h"
#include "Operands/Map.h"
#include "qfuse-c/Kernels.h"

#include <cmath>

using namespace qfuse::rt;

namespace {
struct BatchNormAttributes {
  explicit BatchNormAttributes(Spec &spec)
      : axis(spec.integer("axis", 0)), epsilon(spec.number("epsilon", 0)),
        relu(spec.flag("relu")) {}
  int64_t axis;
  float epsilon;
  bool relu;
};

struct ActivationAttributes {
  explicit ActivationAttributes(Spec &spec)
      : activation(readActivation(spec)) {}
  Activation activation;
};

struct NoAttributes {
  explicit NoAttributes(Spec &) {}
};
} // namespace

static void mapFloats(Call &call, const View &input, const View &out,
                      const MapFunction &function) {
  input.requireFloat();
  out.requireFloat();
  out.requireExtents(input.extents);
  StagedResult result(call, out, Layout::Any);
  map(call, stage(call, input, Layout::Any), result.view, function);
  result.commit();
  call.useOwn("map",
              call.prefersOneDNN() ? "oneDNN's ReLU turns NaN into 0" : "");
}

qfuse_status
qfuse_batch_norm(qfuse_context *context, qfuse_plan *plan,
                 const qfuse_tensor *input, const qfuse_tensor *scale,
                 const qfuse_tensor *bias, const qfuse_tensor *mean,
                 const qfuse_tensor *variance, const qfuse_tensor *out) {
  return runKernel(context, plan, "batch_norm", [&](Call &call) {
    const auto &attributes = call.attributes<BatchNormAttributes>();
    View from = call.operand(input, "input");
    require(attributes.axis >= 0 && attributes.axis < from.rank(),
            "input has no axis {}", attributes.axis);
    int64_t channels = from.extents[attributes.axis];
    auto vector = [&](const qfuse_tensor *tensor, const char *name) {
      return stageVector(call, call.operand(tensor, name), channels);
    };
    const float *scales = vector(scale, "scale");
    const float *variances = vector(variance, "variance");
    float *factors = call.allocate<float>(channels),
          epsilon = attributes.epsilon;
    for (int64_t c = 0; c < channels; ++c)
      factors[c] = scales[c] / std::sqrt(variances[c] + epsilon);
    mapFloats(
        call, from, call.operand(out, "out"),
        {routines().batchNorm,
         {vector(mean, "mean"), factors, vector(bias, "bias")},
         int(attributes.axis),
         {attributes.relu ? ActivationKind::Relu : ActivationKind::None}});
    call.operations = 3.0 * from.count();
  });
}

qfuse_status qfuse_activation(qfuse_context *context, qfuse_plan *plan,
                              const qfuse_tensor *input,
                              const qfuse_tensor *out) {
  return runKernel(context, plan, "activation", [&](Call &call) {
    MapFunction function = {routines().activateBlock};
    function.activation = call.attributes<ActivationAttributes>().activation;
    View from = call.operand(input, "input");
    mapFloats(call, from, call.operand(out, "out"), function);
    call.operations = from.count();
  });
}

qfuse_status qfuse_copy(qfuse_context *context, qfuse_plan *plan,
                        const qfuse_tensor *input, const qfuse_tensor *out) {
  return runKernel(context, plan, "copy", [&](Call &call) {
    call.attributes<NoAttributes>();
    copy(call, call.operand(input, "input"), call.operand(out, "out"));
    call.useOwn("map");
    call.choice.arithmetic = "none";
  });
}
