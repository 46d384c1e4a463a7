//===- LayerKernels.h - The kernels of rarer layers ---------------*- C -*-===//
//
// These follow the conventions of Kernels.h.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_LAYERKERNELS_H
#define QFUSE_C_LAYERKERNELS_H

#include "qfuse-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Group or instance normalization of floats.
/// Keys: axis, groups (default: one for each channel), epsilon, activation.
///
/// `scale` and `bias` are optional, and broadcast to [samples, channels].
QFUSE_RUNTIME_API qfuse_status qfuse_group_norm(qfuse_context *context,
                                                qfuse_plan *plan,
                                                const qfuse_tensor *input,
                                                const qfuse_tensor *scale,
                                                const qfuse_tensor *bias,
                                                const qfuse_tensor *out);

/// The time steps of a recurrent layer, on floats. NaN stays NaN.
/// Keys: cell (rnn, gru, gru_reset_after or lstm), order (forward, reverse or
/// bidirectional), and gate_activation, candidate_activation and
/// memory_activation, which are written as `activation` is.
///
/// The operands are those of `qfuse.recurrent`; all but the first two are
/// optional. Constant `weights` are packed once.
QFUSE_RUNTIME_API qfuse_status qfuse_recurrent(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *input,
    const qfuse_tensor *weights, const qfuse_tensor *bias,
    const qfuse_tensor *hidden, const qfuse_tensor *memory,
    const qfuse_tensor *lengths, const qfuse_tensor *out);

/// The Fourier transform along axis 1 of [outer, n, inner, parts], in time
/// O(n log n) for any length. Both tensors are floats, or both are f64.
/// Keys: inverse, real (two flags).
QFUSE_RUNTIME_API qfuse_status qfuse_dft(qfuse_context *context,
                                         qfuse_plan *plan,
                                         const qfuse_tensor *input,
                                         const qfuse_tensor *out);

/// The logarithm of the softmax of floats, along the last axis.
QFUSE_RUNTIME_API qfuse_status qfuse_log_softmax(qfuse_context *context,
                                                 qfuse_plan *plan,
                                                 const qfuse_tensor *input,
                                                 const qfuse_tensor *out);

/// Gathers along several axes at once, from a tensor of any type.
/// Keys: axes.
///
/// `indices` points to an array with a vector of i32 or i64 for each of the
/// axes. A negative index counts from the end.
QFUSE_RUNTIME_API qfuse_status qfuse_gather(qfuse_context *context,
                                            qfuse_plan *plan,
                                            const qfuse_tensor *input,
                                            const qfuse_tensor *indices,
                                            const qfuse_tensor *out);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_LAYERKERNELS_H
