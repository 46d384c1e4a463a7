//===- MatMul.cpp - qfuse_quantized_matmul --------------------------------===//

#include "Int8/Product.h"
#include "Operands/Epilogue.h"
#include "qfuse-c/Int8Kernels.h"

using namespace qfuse::rt;
using namespace qfuse::rt::int8;

namespace {
struct QuantizedMatMulAttributes {
  explicit QuantizedMatMulAttributes(Spec &spec)
      : activation(readActivation(spec)), noWrap(spec.flag("no_wrap")) {}
  Activation activation;
  bool noWrap;
};
} // namespace

static void multiplyMatrices(Call &call, const ProductOperands &operands) {
  const auto &attributes = call.attributes<QuantizedMatMulAttributes>();
  const View &out = operands.out;
  for (const View *view : {&operands.lhs, &operands.rhs, &out})
    view->requireRank(2);
  int64_t depth = operands.lhs.extents[-1];
  require(depth == operands.rhs.extents[-2], "cannot multiply lhs {} by rhs {}",
          operands.lhs.extents, operands.rhs.extents);
  if (attributes.noWrap && depth > kLongestExactDepth)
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
  int64_t stride = matrixAxes ? lhs.strides[-2] : rowStrideOf(lhs);
  auto gather = [&](int64_t matrix, int64_t first, int64_t rows, uint8_t *to,
                    int64_t toStride) {
    const uint8_t *from = lhs.as<uint8_t>() + lhs.offsetOf(matrix, matrixAxes);
    for (int64_t row = 0; row < rows; ++row)
      std::memcpy(to + row * toStride, from + (first + row) * stride, depth);
  };
  LeftRows left = {out.extents.product(matrixAxes, out.rank() - 1), flipOf(lhs),
                   gather, matrixAxes ? nullptr : lhs.as<uint8_t>(), stride};

  Weights weights(call, rhs, matrixAxes, operands.rhsZeroPoint,
                  /*grouped=*/false);
  Results results(call, operands, attributes.activation);
  multiply(call, left, weights, results, /*grouped=*/false);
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
