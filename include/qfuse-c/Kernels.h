//===- Kernels.h - The runtime's float kernels --------------------*- C -*-===//
//
// A kernel computes the qfuse op of its name into `out`, which the caller has
// allocated with the result's extents. It checks types and extents, and fails
// with a message that names the plan's location.
//
// Operands and `out` take any strides; `out` must not overlap itself or an
// operand, except where stated. Optional operands are NULL. Tensors may be
// empty. "Float" means f32 or bf16, for each tensor by itself. An operand that
// "broadcasts" has rank 0, or extent 1 or stride 0 on the axes that it repeats.
//
// A plan's spec is the kernel's name without `qfuse_`, then `key=value` pairs,
// separated by single spaces:
//
//   conv strides=2,2 dilations=1,1 padding=1,1,1,1 activation=relu
//
// qfuse_plan_get_at takes the location. For qfuse_plan_get, a spec may end with
// `at=`, and all the text after that is the location. Lists are separated by
// commas. Numbers are decimal, `inf`, `-inf` or `nan`. Flags are 0 or 1 and
// default to 0. Keys that several kernels share:
//
//   activation=KIND[,ALPHA[,BETA]]
//       KIND is relu, clamp, leaky_relu, gelu, gelu_tanh, sigmoid, tanh, silu,
//       hard_sigmoid or hard_swish, as in `#qfuse.activation`. Default: none.
//   strides=, dilations=, padding=
//       One value for each spatial axis, default 1; `padding` lists the low
//       pads, then the high pads, default 0.
//   steps=STEP,...
//       STEP is scale, add, keep:FILL, causal:FILL, tanh or round:FILL, as in
//       `#qfuse.score_step`. The kernel's `steps` points to an array with one
//       record for each, which broadcasts with the scores: a float for scale,
//       add and tanh, a boolean or any integer for keep, one i64 for causal and
//       one float for round.
//   microkernel=NAME
//       For products and convolutions: runs on that row of the table, in place
//       of the fastest. It is meant for tests and benchmarks.
//   nan_to_zero=FLAG
//       NaN probabilities become 0.
//   masked_to_zero=FLAG
//       A row whose scores are all -inf after the steps becomes 0.
//   by_logsumexp=FLAG
//       The softmax is exp(x - logsumexp(x)), with logsumexp rounded to f32.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_KERNELS_H
#define QFUSE_C_KERNELS_H

#include "qfuse-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The names of the microkernels that this processor can run, the fastest of
/// each arithmetic first; NULL past the last. Each starts with its arithmetic:
/// "f32", "bf16" or "int8".
QFUSE_RUNTIME_API const char *qfuse_microkernel_name(int32_t index);

/// As qfuse_measure_peak, for the instructions of the first microkernel whose
/// name starts with `prefix`; 0 if there is none.
QFUSE_RUNTIME_API double qfuse_measure_peak_of(const char *prefix,
                                               int32_t threads);

/// out = activation(lhs · rhs + bias + residual), on floats.
/// Keys: activation.
///
/// `lhs` is [..., M, K]; `rhs` is [K, N] or [..., K, N]; `bias` is [N]. The
/// leading axes, `residual` and the product itself broadcast to `out`. A
/// constant `rhs` that is one matrix is packed once. `out` may be the very same
/// view as `residual`.
QFUSE_RUNTIME_API qfuse_status
qfuse_matmul(qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *lhs,
             const qfuse_tensor *rhs, const qfuse_tensor *bias,
             const qfuse_tensor *residual, const qfuse_tensor *out);

/// out = activation(conv(input, weights) + bias + residual), on floats.
/// Keys: strides, dilations, padding, groups (default 1), activation.
///
/// `input` and `out` are [batch, spatial..., channels] with one to three
/// spatial axes; `weights` is [outputs, channels / groups, window...], and is
/// packed once if constant. The epilogue is that of qfuse_matmul.
QFUSE_RUNTIME_API qfuse_status
qfuse_conv(qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *input,
           const qfuse_tensor *weights, const qfuse_tensor *bias,
           const qfuse_tensor *residual, const qfuse_tensor *out);

/// Channels-last pooling of floats; `max` also takes i8 and u8.
/// Keys: kind (max, average or average_with_padding), window, strides,
/// dilations, padding.
QFUSE_RUNTIME_API qfuse_status qfuse_pool(qfuse_context *context,
                                          qfuse_plan *plan,
                                          const qfuse_tensor *input,
                                          const qfuse_tensor *out);

/// Softmax of floats, after the steps if there are any.
/// Keys: axis, steps, nan_to_zero, masked_to_zero, by_logsumexp.
///
/// `input` broadcasts to `out`, and may be the very same view. For a causal
/// step the last two axes are the query and the key.
QFUSE_RUNTIME_API qfuse_status qfuse_softmax(qfuse_context *context,
                                             qfuse_plan *plan,
                                             const qfuse_tensor *input,
                                             const qfuse_tensor *steps,
                                             const qfuse_tensor *out);

/// out = softmax(steps(query · keyᵀ)) · value, on floats, in memory that is
/// linear in the lengths.
/// Keys: steps, nan_to_zero, masked_to_zero, by_logsumexp.
///
/// `query` is [..., Q, D], `key` [..., K, D], `value` [..., K, V] and `out`
/// [..., Q, V], all of one rank. The leading axes broadcast to those of `out`.
/// The last of them holds the heads: `key` and `value` may have any divisor of
/// the head count of `out`, and each of their heads then serves adjacent ones.
/// A step may enlarge a Q or K of 1 to that of `out` or `value`.
QFUSE_RUNTIME_API qfuse_status qfuse_attention(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *query,
    const qfuse_tensor *key, const qfuse_tensor *value,
    const qfuse_tensor *steps, const qfuse_tensor *out);

/// Layer or RMS normalization of floats along the last axis.
/// Keys: epsilon, and the flags rms, moments (the variance is E[x^2] - E[x]^2)
/// and clamped (such a variance is at least 0).
///
/// `scale` and `bias` are optional vectors. `out` may be the very same view as
/// `input`.
QFUSE_RUNTIME_API qfuse_status qfuse_layer_norm(qfuse_context *context,
                                                qfuse_plan *plan,
                                                const qfuse_tensor *input,
                                                const qfuse_tensor *scale,
                                                const qfuse_tensor *bias,
                                                const qfuse_tensor *out);

/// The minimum and the maximum of all of an f32 tensor, as dynamic quantization
/// needs them. Each result has one element, and is NaN if any input is. Those
/// of an empty tensor are inf and -inf.
QFUSE_RUNTIME_API qfuse_status qfuse_extrema(qfuse_context *context,
                                             qfuse_plan *plan,
                                             const qfuse_tensor *input,
                                             const qfuse_tensor *least,
                                             const qfuse_tensor *greatest);

/// qfuse_layer_norm, and qfuse_extrema of its result in the same pass. Its
/// record has the op "layer_norm".
QFUSE_RUNTIME_API qfuse_status qfuse_layer_norm_with_extrema(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *input,
    const qfuse_tensor *scale, const qfuse_tensor *bias,
    const qfuse_tensor *out, const qfuse_tensor *least,
    const qfuse_tensor *greatest);

/// Batch normalization of floats, then ReLU if asked. NaN stays NaN.
/// Keys: axis, epsilon, relu (a flag).
///
/// `out` may be the very same view as `input`.
QFUSE_RUNTIME_API qfuse_status
qfuse_batch_norm(qfuse_context *context, qfuse_plan *plan,
                 const qfuse_tensor *input, const qfuse_tensor *scale,
                 const qfuse_tensor *bias, const qfuse_tensor *mean,
                 const qfuse_tensor *variance, const qfuse_tensor *out);

/// An activation function of floats. NaN stays NaN.
/// Keys: activation.
///
/// `out` may be the very same view as `input`.
QFUSE_RUNTIME_API qfuse_status qfuse_activation(qfuse_context *context,
                                                qfuse_plan *plan,
                                                const qfuse_tensor *input,
                                                const qfuse_tensor *out);

/// Copies `input`, which broadcasts, to `out`. They have the same type, or are
/// both floats. With strided views this is a transpose, a slice or one piece of
/// a concatenation.
QFUSE_RUNTIME_API qfuse_status qfuse_copy(qfuse_context *context,
                                          qfuse_plan *plan,
                                          const qfuse_tensor *input,
                                          const qfuse_tensor *out);

/// out = saturate(round_half_even(input / scale) + zero_point), from f32 to i8
/// or u8, in one pass. NaN becomes the lowest value.
/// Keys: axis (default 0).
///
/// `scale` is f32, and the optional `zero_point` has the type of `out`. Each
/// has one element, or is a vector along `axis`. With a permuted view on either
/// side this is `qfuse.quantize_transpose`.
QFUSE_RUNTIME_API qfuse_status qfuse_quantize(qfuse_context *context,
                                              qfuse_plan *plan,
                                              const qfuse_tensor *input,
                                              const qfuse_tensor *scale,
                                              const qfuse_tensor *zero_point,
                                              const qfuse_tensor *out);

/// out = (input - zero_point) * scale, from i8 or u8 to f32, in one pass.
/// Keys: axis (default 0).
///
/// The parameters lie as those of qfuse_quantize do. With a permuted view on
/// either side this is `qfuse.transpose_dequantize`.
QFUSE_RUNTIME_API qfuse_status qfuse_dequantize(qfuse_context *context,
                                                qfuse_plan *plan,
                                                const qfuse_tensor *input,
                                                const qfuse_tensor *scale,
                                                const qfuse_tensor *zero_point,
                                                const qfuse_tensor *out);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_KERNELS_H
