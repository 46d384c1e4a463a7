//===- Int8Kernels.h - The runtime's 8-bit kernels ----------------*- C -*-===//
//
// The conventions and the shared keys are those of Kernels.h. "8-bit" means i8
// or u8, for each tensor by itself. A zero point has its tensor's type, and a
// scale is f32. Integer sums are exact, modulo 2^32, unless the model was made
// with QFUSE_INT8_SATURATING.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_INT8KERNELS_H
#define QFUSE_C_INT8KERNELS_H

#include "qfuse-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Whether the CPU has VNNI, and QFUSE_MAX_ISA allows it.
QFUSE_RUNTIME_API int32_t qfuse_has_vnni(void);

/// `qfuse.quantized_matmul`. All operands after `rhs_zero_point` are optional.
/// Keys: activation, and no_wrap, a flag that refuses a depth at which a sum
/// could overflow.
///
/// The shapes are those of qfuse_matmul. A parameter of `lhs` has one element,
/// or is [..., M, 1]. The residual's parameters have one element. The others
/// have one element, or one for each column. `out` is i32 without scales, 8-bit
/// with `out_scale`, and else f32. If `rhs` is one matrix, and it and its zero
/// point are constant, it is packed once.
QFUSE_RUNTIME_API qfuse_status qfuse_quantized_matmul(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *lhs,
    const qfuse_tensor *lhs_zero_point, const qfuse_tensor *rhs,
    const qfuse_tensor *rhs_zero_point, const qfuse_tensor *lhs_scale,
    const qfuse_tensor *rhs_scale, const qfuse_tensor *bias,
    const qfuse_tensor *residual, const qfuse_tensor *residual_scale,
    const qfuse_tensor *residual_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out);

/// qfuse_quantized_matmul, and qfuse_extrema of its f32 result in the same
/// pass. Its record has the op "quantized_matmul".
QFUSE_RUNTIME_API qfuse_status qfuse_quantized_matmul_with_extrema(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *lhs,
    const qfuse_tensor *lhs_zero_point, const qfuse_tensor *rhs,
    const qfuse_tensor *rhs_zero_point, const qfuse_tensor *lhs_scale,
    const qfuse_tensor *rhs_scale, const qfuse_tensor *bias,
    const qfuse_tensor *residual, const qfuse_tensor *residual_scale,
    const qfuse_tensor *residual_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out,
    const qfuse_tensor *least, const qfuse_tensor *greatest);

/// `qfuse.quantized_conv`, with the shapes of qfuse_conv and the operands of
/// qfuse_quantized_matmul. The input's parameters have one element.
/// Keys: strides, dilations, padding, groups, activation.
QFUSE_RUNTIME_API qfuse_status qfuse_quantized_conv(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *input,
    const qfuse_tensor *input_zero_point, const qfuse_tensor *weights,
    const qfuse_tensor *weight_zero_point, const qfuse_tensor *input_scale,
    const qfuse_tensor *weight_scale, const qfuse_tensor *bias,
    const qfuse_tensor *residual, const qfuse_tensor *residual_scale,
    const qfuse_tensor *residual_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out);

/// `qfuse.quantized_add` or `qfuse.quantized_mul`, with parameters of one
/// element. `lhs` and `rhs` broadcast to `out`.
/// Keys: kind (add or mul), activation.
QFUSE_RUNTIME_API qfuse_status qfuse_quantized_binary(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *lhs,
    const qfuse_tensor *lhs_scale, const qfuse_tensor *lhs_zero_point,
    const qfuse_tensor *rhs, const qfuse_tensor *rhs_scale,
    const qfuse_tensor *rhs_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out);

/// `qfuse.quantized_lookup`. `table` has 256 entries of `out`'s type, and `out`
/// the extents of `input`.
QFUSE_RUNTIME_API qfuse_status qfuse_quantized_lookup(qfuse_context *context,
                                                      qfuse_plan *plan,
                                                      const qfuse_tensor *input,
                                                      const qfuse_tensor *table,
                                                      const qfuse_tensor *out);

/// `qfuse.quantized_attention`, with the shapes of qfuse_attention and
/// parameters of one element. `out` is 8-bit with `out_scale`, and else f32.
/// Keys: steps, nan_to_zero, masked_to_zero, by_logsumexp, by_row (a flag), and
/// roundings, which lists the FILL of each `round` step on the probabilities.
/// `roundings` points to their scales.
QFUSE_RUNTIME_API qfuse_status qfuse_quantized_attention(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *query,
    const qfuse_tensor *query_scale, const qfuse_tensor *query_zero_point,
    const qfuse_tensor *key, const qfuse_tensor *key_scale,
    const qfuse_tensor *key_zero_point, const qfuse_tensor *value,
    const qfuse_tensor *value_scale, const qfuse_tensor *value_zero_point,
    const qfuse_tensor *steps, const qfuse_tensor *roundings,
    const qfuse_tensor *probability_scale,
    const qfuse_tensor *probability_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_INT8KERNELS_H
