//===- Conv.cpp - qfuse_conv ----------------------------------------------===//

#include "Kernels/ConvAlgorithms.h"
#include "OneDNN/Kernels.h"
#include "Operands/Map.h"
#include "qfuse-c/Kernels.h"

using namespace qfuse::rt;

static void convolveDepthwise(Call &call, const Conv &conv,
                              const Epilogue &epilogue) {
  Dims order;
  for (int axis = 1; axis <= conv.weights.rank(); ++axis)
    order.append(axis % conv.weights.rank());
  View taps = conv.weights.permuted(order);
  const void *weights = call.packed(
      taps, {"taps", taps.count() * int64_t(sizeof(float)), /*sole=*/true},
      [&](void *packed) {
        copy(call, taps, View::dense(packed, QFUSE_F32, taps.extents));
      });
  WindowRow row = {};
  row.bias = epilogue.bias;
  row.activation = epilogue.activation;
  forEachWindowRow(call, conv.window, stage(call, conv.input, Layout::Rows),
                   static_cast<const float *>(weights), epilogue.addend,
                   epilogue.out, row, routines().depthwise);
  call.useOwn("depthwise");
}

static void convolve(Call &call, const Conv &conv, const Epilogue &epilogue) {
  if (conv.isDepthwise())
    return convolveDepthwise(call, conv, epilogue);
  bool winograd = suitsWinograd(conv);
  if (!winograd || !convolveByWinograd(call, conv, epilogue))
    convolveByGemm(call, conv, epilogue, /*sole=*/!winograd);
}

qfuse_status qfuse_conv(qfuse_context *context, qfuse_plan *plan,
                        const qfuse_tensor *input, const qfuse_tensor *weights,
                        const qfuse_tensor *bias, const qfuse_tensor *residual,
                        const qfuse_tensor *out) {
  return runKernel(context, plan, "conv", [&](Call &call) {
    const auto &attributes = call.attributes<ConvAttributes>();
    Conv conv = Conv::check(attributes, call.operand(input, "input"),
                            call.operand(weights, "weights"));
    conv.input.requireFloat();
    conv.weights.requireFloat();
    qfuse_dtype arithmetic =
        onednn::chooseArithmetic(call, conv.input, conv.weights);
    // Such groups would leave most of our panels empty.
    bool narrow = conv.groups > 1 && !conv.isDepthwise() &&
                  conv.outChannels() < routines().lanes;
    bool useOneDNN = conv.input.count() && (call.prefersOneDNN() ||
                                            arithmetic == QFUSE_BF16 || narrow);
    withEpilogue(
        call,
        conv.window.resultExtents(conv.input.extents[0],
                                  conv.weights.extents[0]),
        call.optionalOperand(bias, "bias"),
        call.optionalOperand(residual, "residual"), call.operand(out, "out"),
        attributes.activation, useOneDNN ? Layout::Dense : Layout::Matrix,
        [&](const Epilogue &epilogue) {
          call.operations = 2.0 * epilogue.out.count() * conv.window.taps() *
                            conv.inChannels();
          if (!useOneDNN || !onednn::conv(call, conv, epilogue, arithmetic))
            convolve(call, conv, epilogue);
        });
  });
}
