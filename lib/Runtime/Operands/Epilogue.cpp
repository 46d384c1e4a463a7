//===- Epilogue.cpp - Bias, residual and activation -----------------------===//

#include "Operands/Epilogue.h"
#include "Operands/Map.h"

namespace qfuse::rt {

Activation readActivation(Spec &spec) {
  std::vector<std::string_view> items = spec.list("activation");
  require(items.size() <= 3, "the activation has too many parameters");
  Activation activation;
  if (items.empty())
    return activation;
  activation.kind = ActivationKind(Spec::parseChoice(
      items[0], "activation",
      {"none", "relu", "clamp", "leaky_relu", "gelu", "gelu_tanh", "sigmoid",
       "tanh", "silu", "hard_sigmoid", "hard_swish"}));
  if (items.size() > 1)
    activation.alpha = Spec::parseNumber(items[1]);
  if (items.size() > 2)
    activation.beta = Spec::parseNumber(items[2]);
  return activation;
}

/// Finishes a product that is smaller than `out`.
static void enlarge(Call &call, const View &product, const View &residual,
                    const View &out, const Activation &activation) {
  View sum = call.temporary(QFUSE_F32, out.extents);
  copy(call, product, sum);
  if (residual)
    routines().scaleAdd(sum.as<float>(), sum.count(), 1,
                        stage(call, residual, Layout::Dense).as<float>());
  routines().activate(sum.as<float>(), sum.as<float>(), sum.count(),
                      activation);
  copy(call, sum, out);
  call.noteReorder();
}

void withEpilogue(Call &call, const Dims &extents, const View &bias,
                  const View &residual, const View &out,
                  const Activation &activation, Layout layout,
                  FunctionRef<void(const Epilogue &)> compute) {
  out.requireFloat();
  View product = View::dense(nullptr, QFUSE_F32, extents);
  product.name = "the product";
  product.broadcastTo(out.extents);
  View addend;
  if (residual) {
    residual.requireFloat();
    addend = residual.broadcastTo(out.extents);
  }
  const float *biases = stageVector(call, bias, extents[-1]);
  if (!out.count())
    return;

  if (extents != out.extents) {
    product = call.temporary(QFUSE_F32, extents);
    compute({biases, View(), product, Activation()});
    return enlarge(call, product, addend, out, activation);
  }
  StagedResult result(call, out, layout);
  compute({biases, addend ? stage(call, addend, layout) : addend, result.view,
           activation});
  result.commit();
}

} // namespace qfuse::rt
