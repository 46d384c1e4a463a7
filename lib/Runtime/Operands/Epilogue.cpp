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

Output Epilogue::output(int64_t addendStride, int64_t outStride) const {
  auto elementOf = [](const View &view) {
    return view.dtype == QFUSE_BF16 ? Element::BF16 : Element::F32;
  };
  Output made;
  made.bias = bias;
  made.addend = addend.data;
  made.addendStride = addendStride;
  made.addendElement = elementOf(addend);
  made.activation = activation;
  made.out = out.data;
  made.outStride = outStride;
  made.outElement = elementOf(out);
  return made;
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

bool withEpilogue(Call &call, const Dims &extents, const View &bias,
                  const View &residual, const View &out,
                  const Activation &activation, Layout layout, bool takesBF16,
                  FunctionRef<bool(const Epilogue &)> compute) {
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
    return true;

  if (extents != out.extents) {
    product = call.temporary(QFUSE_F32, extents);
    if (!compute({biases, View(), product, Activation()}))
      return false;
    enlarge(call, product, addend, out, activation);
    return true;
  }
  auto typeOf = [&](const View &view) {
    return takesBF16 ? view.dtype : qfuse_dtype(QFUSE_F32);
  };
  StagedResult result(call, out, layout, typeOf(out));
  if (addend)
    addend = stage(call, addend, layout, typeOf(addend));
  if (!compute({biases, addend, result.view, activation}))
    return false;
  result.commit();
  return true;
}

} // namespace qfuse::rt
