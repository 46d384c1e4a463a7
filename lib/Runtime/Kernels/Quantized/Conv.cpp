//===- Conv.cpp - qfuse_quantized_conv ------------------------------------===//

#include "Kernels/Quantized/Product.h"
#include "Kernels/WindowProduct.h"
#include "qfuse-c/Int8Kernels.h"

using namespace qfuse::rt;
using namespace qfuse::rt::int8;

static void convolveByGemm(Call &call, const Microkernel *asked,
                           const Conv &conv, const Image &input,
                           Weights &weights, const Results &results) {
  auto [kernel, panels] = packForGemm(call, asked, weights);
  const Panels &packed = panels;
  Gemm gemm(kernel);
  gemm.preparesLeft = packed.preparesLeft;
  multiplyWindows(
      call, gemm, conv, stageUnsigned(call, input.view),
      input.zeroPoint ^ flipOf(input.view),
      [&](const Gemm &described, const char *left) {
        multiply(call, described, reinterpret_cast<const uint8_t *>(left),
                 left ? conv.inChannels() : 0, weights, packed, results);
      });
}

/// [channels, 1, window...] as one matrix [1, window..., channels].
static View depthwiseMatrix(const View &weights) {
  Dims order;
  for (int axis = 1; axis <= weights.rank(); ++axis)
    order.append(axis % weights.rank());
  return weights.permuted(order);
}

static void convolve(Call &call, const ProductOperands &operands) {
  const auto &attributes = call.attributes<ConvAttributes>();
  const View &out = operands.out;
  Conv conv = Conv::check(attributes, operands.lhs, operands.rhs);
  out.requireRank(conv.input.rank(), conv.input.rank());
  // A residual may enlarge a batch of 1.
  Dims extents = conv.input.extents;
  extents[0] = out.extents[0];
  View input = conv.input.broadcastTo(extents);
  out.requireExtents(
      conv.window.resultExtents(extents[0], conv.weights.extents[0]));
  require(isScalar(operands.lhsZeroPoint) &&
              (!operands.lhsScale || isScalar(operands.lhsScale)),
          "the input's parameters need one element");
  if (!out.count())
    return;

  Image image = {stage(call, input, Layout::Rows, input.dtype),
                 *operands.lhsZeroPoint.as<uint8_t>()};
  Results results(call, operands, attributes.activation);
  call.operations = 2.0 * out.count() * conv.window.taps() * conv.inChannels();
  const Microkernel *asked = attributes.microkernel;
  if (conv.isDepthwise()) {
    Weights weights(call, depthwiseMatrix(conv.weights), 0,
                    operands.rhsZeroPoint,
                    /*grouped=*/false);
    convolveDepthwise(call, asked, conv.window, image, weights, results);
    return results.commit();
  }
  Weights weights(call, conv.weightMatrices(), 1, operands.rhsZeroPoint,
                  /*grouped=*/true);
  if (suitsOneDNN(call, asked, weights)) {
    // Whether oneDNN has a kernel depends on the image.
    weights.expectOtherForms();
    if (convolveWithOneDNN(call, conv.window, image, weights, results))
      return results.commit();
  }
  // VNNI has four times the rate of the 16-bit products that Winograd needs.
  if (asked || findMicrokernel(Operands::Bytes) ||
      !convolveByWinograd(call, conv.window, image, weights, results))
    convolveByGemm(call, asked, conv, image, weights, results);
  results.commit();
}

qfuse_status qfuse_quantized_conv(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *input,
    const qfuse_tensor *input_zero_point, const qfuse_tensor *weights,
    const qfuse_tensor *weight_zero_point, const qfuse_tensor *input_scale,
    const qfuse_tensor *weight_scale, const qfuse_tensor *bias,
    const qfuse_tensor *residual, const qfuse_tensor *residual_scale,
    const qfuse_tensor *residual_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out) {
  return runKernel(context, plan, "quantized_conv", [&](Call &call) {
    convolve(call, {call,
                    {input, input_zero_point, weights, weight_zero_point,
                     input_scale, weight_scale, bias, residual, residual_scale,
                     residual_zero_point, out_scale, out_zero_point, out}});
  });
}
