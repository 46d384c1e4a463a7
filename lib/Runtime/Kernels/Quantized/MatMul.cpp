//===- MatMul.cpp - qfuse_quantized_matmul --------------------------------===//

#include "Kernels/Quantized/Product.h"
#include "Operands/Epilogue.h"
#include "qfuse-c/Int8Kernels.h"

using namespace qfuse::rt;
using namespace qfuse::rt::int8;

namespace {
struct QuantizedMatMulAttributes {
  explicit QuantizedMatMulAttributes(Spec &spec)
      : activation(readActivation(spec)), noWrap(spec.flag("no_wrap")),
        microkernel(readMicrokernel(spec)) {}
  Activation activation;
  bool noWrap;
  const Microkernel *microkernel;
};
} // namespace

static void multiplyByGemm(Call &call, const Microkernel *asked,
                           const View &lhs, int matrixAxes, Weights &weights,
                           const Results &results, const Extrema *extrema) {
  auto [kernel, panels] = packForGemm(call, asked, weights);
  Gemm gemm(kernel);
  gemm.extrema = extrema;
  gemm.rows = lhs.extents.product(matrixAxes, lhs.rank() - 1);
  gemm.depth = weights.depth;
  gemm.leftStride = matrixAxes ? lhs.strides[-2] : rowStrideOf(lhs);
  auto copyRows = [&](int64_t matrix, int64_t first, int64_t rows, uint8_t *to,
                      int64_t stride) {
    copyUnsigned(lhs.as<uint8_t>() + lhs.offsetOf(matrix, matrixAxes) +
                     first * gemm.leftStride,
                 gemm.leftStride, to, stride, rows, gemm.depth, flipOf(lhs));
  };
  Gemm::CopyRows copyRef = copyRows;
  int64_t step = 0;
  if (flipOf(lhs) || gemm.depth % kernel.depthMultiple ||
      !lhs.collapses(0, matrixAxes, step))
    gemm.copyRows = &copyRef;
  multiply(call, gemm, lhs.as<uint8_t>(), step, weights, panels, results);
}

static void multiplyMatrices(Call &call, const ProductOperands &operands,
                             const Extrema *extrema = nullptr) {
  const auto &attributes = call.attributes<QuantizedMatMulAttributes>();
  const View &out = operands.out;
  for (const View *view : {&operands.lhs, &operands.rhs, &out})
    view->requireRank(2);
  int64_t depth = operands.lhs.extents[-1];
  require(depth == operands.rhs.extents[-2], "cannot multiply lhs {} by rhs {}",
          operands.lhs.extents, operands.rhs.extents);
  if (attributes.noWrap && depth > longestExactDepth)
    throwError(QFUSE_UNSUPPORTED,
               "a sum of {} products could overflow i32; disable the fusion "
               "quantized_matmul",
               {toString(depth)});

  Dims extents = out.extents;
  extents[-1] = depth;
  View lhs = operands.lhs.broadcastTo(extents);
  extents[-2] = depth;
  extents[-1] = out.extents[-1];
  View rhs = operands.rhs.broadcastTo(extents);
  if (!out.count())
    return;

  // Where all rows meet the same matrix, they are one tall operand.
  int matrixAxes = rhs.rank() - 2;
  if (rhs.withoutRepeats().extents.product(0, matrixAxes) == 1) {
    for (; matrixAxes > 0; --matrixAxes) {
      rhs.extents.erase(0);
      rhs.strides.erase(0);
    }
  }
  lhs = stage(call, lhs, matrixAxes ? Layout::Rows : Layout::Matrix, lhs.dtype);
  Weights weights(call, rhs, matrixAxes, operands.rhsZeroPoint,
                  /*grouped=*/false);
  Results results(call, operands, attributes.activation);
  call.operations = 2.0 * out.count() * depth;
  if (suitsOneDNN(call, attributes.microkernel, weights)) {
    // Whether oneDNN has a kernel depends on the rows.
    weights.expectOtherForms();
    if (multiplyWithOneDNN(call, lhs, weights, results))
      return results.commit();
  }
  multiplyByGemm(call, attributes.microkernel, lhs, matrixAxes, weights,
                 results, extrema);
  results.commit();
}

qfuse_status qfuse_quantized_matmul(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *lhs,
    const qfuse_tensor *lhs_zero_point, const qfuse_tensor *rhs,
    const qfuse_tensor *rhs_zero_point, const qfuse_tensor *lhs_scale,
    const qfuse_tensor *rhs_scale, const qfuse_tensor *bias,
    const qfuse_tensor *residual, const qfuse_tensor *residual_scale,
    const qfuse_tensor *residual_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out) {
  return runKernel(context, plan, "quantized_matmul", [&](Call &call) {
    multiplyMatrices(call,
                     {call,
                      {lhs, lhs_zero_point, rhs, rhs_zero_point, lhs_scale,
                       rhs_scale, bias, residual, residual_scale,
                       residual_zero_point, out_scale, out_zero_point, out}});
  });
}

qfuse_status qfuse_quantized_matmul_with_extrema(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *lhs,
    const qfuse_tensor *lhs_zero_point, const qfuse_tensor *rhs,
    const qfuse_tensor *rhs_zero_point, const qfuse_tensor *lhs_scale,
    const qfuse_tensor *rhs_scale, const qfuse_tensor *bias,
    const qfuse_tensor *residual, const qfuse_tensor *residual_scale,
    const qfuse_tensor *residual_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out,
    const qfuse_tensor *least, const qfuse_tensor *greatest) {
  return runKernel(
      context, plan, "quantized_matmul_with_extrema", [&](Call &call) {
        call.choice.op = "quantized_matmul";
        Extrema extrema(call, least, greatest);
        multiplyMatrices(
            call,
            {call,
             {lhs, lhs_zero_point, rhs, rhs_zero_point, lhs_scale, rhs_scale,
              bias, residual, residual_scale, residual_zero_point, out_scale,
              out_zero_point, out}},
            &extrema);
        extrema.commit(View::of(out, "out"));
      });
}
