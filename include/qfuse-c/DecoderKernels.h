//===- DecoderKernels.h - The kernels of transformer decoders -----*- C -*-===//
//
// The conventions are those of Kernels.h. Since version 3.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_DECODERKERNELS_H
#define QFUSE_C_DECODERKERNELS_H

#include "qfuse-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// out = `past`, cut or padded with zeros along an axis, with `update` written
/// over it, on any type.
/// Keys: axis, truncates (a flag).
///
/// `starts` holds the i64 position of the update, for each index of the first
/// axis or once for all. Without it, the update follows the past. `out` may
/// have the address and the strides of `past`, which is then not copied.
QFUSE_RUNTIME_API qfuse_status qfuse_append(qfuse_context *context,
                                            qfuse_plan *plan,
                                            const qfuse_tensor *past,
                                            const qfuse_tensor *update,
                                            const qfuse_tensor *starts,
                                            const qfuse_tensor *out);

/// Attention of floats to the keys that `offsets` and `lengths`, which are i64
/// vectors along the batch, say are in use.
/// Keys: scale, softcap, window, bidirectional (a flag).
///
/// `query`, `key`, `value`, `out` and the optional `bias` have rank 4. `sinks`
/// is an optional vector along the heads.
QFUSE_RUNTIME_API qfuse_status
qfuse_cached_attention(qfuse_context *context, qfuse_plan *plan,
                       const qfuse_tensor *query, const qfuse_tensor *key,
                       const qfuse_tensor *value, const qfuse_tensor *offsets,
                       const qfuse_tensor *lengths, const qfuse_tensor *bias,
                       const qfuse_tensor *sinks, const qfuse_tensor *out);

/// Rotary position embedding of floats, along the last axis. The other axes of
/// the operands broadcast to those of `out`.
/// Keys: interleaved, per_pair (both flags).
QFUSE_RUNTIME_API qfuse_status qfuse_rotary(qfuse_context *context,
                                            qfuse_plan *plan,
                                            const qfuse_tensor *input,
                                            const qfuse_tensor *cosine,
                                            const qfuse_tensor *sine,
                                            const qfuse_tensor *out);

/// out = activation(gate) * up, on floats of one shape.
/// Keys: activation.
QFUSE_RUNTIME_API qfuse_status qfuse_gated(qfuse_context *context,
                                           qfuse_plan *plan,
                                           const qfuse_tensor *gate,
                                           const qfuse_tensor *up,
                                           const qfuse_tensor *out);

/// out[0] = input + residual, and out[1] is the RMS norm of that along the last
/// axis, on floats. `scale` is an optional vector.
/// Keys: epsilon.
QFUSE_RUNTIME_API qfuse_status qfuse_residual_norm(qfuse_context *context,
                                                   qfuse_plan *plan,
                                                   const qfuse_tensor *input,
                                                   const qfuse_tensor *residual,
                                                   const qfuse_tensor *scale,
                                                   const qfuse_tensor *out);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_DECODERKERNELS_H
