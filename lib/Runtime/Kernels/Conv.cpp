//===- Conv.cpp - qfuse_conv ----------------------------------------------===//

#include "Kernels/ConvAlgorithms.h"
#include "OneDNN/Kernels.h"
#include "Operands/Map.h"
#include "qfuse-c/Kernels.h"

#include <cmath>

using namespace qfuse::rt;

static void convolveDepthwise(Call &call, const Conv &conv,
                              const Epilogue &epilogue, bool sole) {
  Dims order;
  for (int axis = 1; axis <= conv.weights.rank(); ++axis)
    order.append(axis % conv.weights.rank());
  View taps = conv.weights.permuted(order);
  // The largest magnitude follows the weights.
  int64_t count = taps.count();
  auto *weights = static_cast<const float *>(call.packed(
      taps, {"taps", (count + 1) * int64_t(sizeof(float)), sole},
      [&](void *packed) {
        copy(call, taps, View::dense(packed, QFUSE_F32, taps.extents));
        auto *values = static_cast<float *>(packed);
        values[count] = routines().largestMagnitude(values, count);
      }));
  // The routine skips padding, which a weight that is not finite makes NaN.
  Window window = conv.window;
  View input = stage(call, conv.input, Layout::Rows);
  if (!std::isfinite(weights[count]))
    input = window.includePadding(call, Window::withThreeAxes(input), 0);
  WindowRow row = {};
  row.bias = epilogue.bias;
  row.activation = epilogue.activation;
  forEachWindowRow(call, window, input, weights, epilogue.addend, epilogue.out,
                   row, routines().depthwise);
  call.useOwn("depthwise");
}

/// See packMatrices() for `sole`.
static void convolve(Call &call, const Microkernel &kernel, const Conv &conv,
                     const Epilogue &epilogue, bool sole) {
  if (conv.isDepthwise())
    return convolveDepthwise(call, conv, epilogue, sole);
  bool winograd = kernel.operands == Operands::F32 && suitsWinograd(conv);
  if (!winograd || !convolveByWinograd(call, kernel, conv, epilogue))
    convolveByGemm(call, kernel, conv, epilogue, sole && !winograd);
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
    View biases = call.optionalOperand(bias, "bias");
    View addend = call.optionalOperand(residual, "residual");
    View result = call.operand(out, "out");
    int64_t depth = conv.window.taps() * conv.inChannels();
    auto compute = [&](Layout layout, bool takesBF16,
                       FunctionRef<bool(const Epilogue &)> algorithm) {
      return withEpilogue(call,
                          conv.window.resultExtents(conv.input.extents[0],
                                                    conv.weights.extents[0]),
                          biases, addend, result, attributes.activation, layout,
                          takesBF16, [&](const Epilogue &epilogue) {
                            call.operations =
                                2.0 * epilogue.out.count() * depth;
                            return algorithm(epilogue);
                          });
    };

    bool bf16 = onednn::allowsBF16(call, {&conv.input, &conv.weights});
    // Such groups would leave most of our panels empty.
    bool hasSmallGroups = conv.groups > 1 && !conv.isDepthwise() &&
                          conv.outChannels() < routines().lanes;
    qfuse_dtype arithmetic =
        attributes.microkernel
            ? 0
            : onednn::chooseArithmetic(call, bf16, depth, hasSmallGroups);
    if (arithmetic && conv.input.count() &&
        compute(Layout::Dense, arithmetic == QFUSE_BF16,
                [&](const Epilogue &epilogue) {
                  return onednn::conv(call, conv, epilogue, arithmetic);
                }))
      return;
    const Microkernel &kernel =
        chooseFloatMicrokernel(call, attributes.microkernel, bf16);
    compute(Layout::Matrix, kernel.operands == Operands::BF16,
            [&](const Epilogue &epilogue) {
              // oneDNN may take the next image.
              convolve(call, kernel, conv, epilogue, /*sole=*/!arithmetic);
              return true;
            });
  });
}
