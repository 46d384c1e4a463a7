//===- BlockedKernels.h - The kernels for blocked weights ---------*- C -*-===//
//
// The conventions are those of Kernels.h. A matrix is given as for
// `qfuse.blocked_dequantize`: `data` is [N, bytes] of u8, or of i8 for signed
// integers; `scales` is [N, blocks] of floats; and `zero_points`, which is
// optional, is [N, blocks] of floats or of the type of `data`. Both kernels
// need the keys bits, block and depth. A block is a multiple of
// QFUSE_BLOCK_MULTIPLE, or no less than the depth.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_BLOCKEDKERNELS_H
#define QFUSE_C_BLOCKEDKERNELS_H

#include "qfuse-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

// clang-format off
/// The formats: the bits of an integer as it is given, and as the runtime holds
/// it for the microkernels.
#define QFUSE_BLOCKED_FORMATS(X)                                               \
  X(2, 4)                                                                      \
  X(4, 4)                                                                      \
  X(8, 8)
// clang-format on

#define QFUSE_BLOCK_MULTIPLE 16

/// The names of the microkernels for blocked weights that this processor can
/// run, the fastest of each arithmetic first; NULL past the last. Each starts
/// with "blocked_int8" or "blocked_f32".
QFUSE_RUNTIME_API const char *qfuse_blocked_microkernel_name(int32_t index);

/// `qfuse.blocked_matmul`, on floats.
/// Keys: activation, microkernel, matrices (default 1), and the flags gated and
/// int8.
///
/// `lhs` is [..., depth]. `data` and `scales` point to one record for each
/// matrix, and so does `zero_points` unless it is NULL. Constant ones are
/// packed once. The epilogue is that of qfuse_matmul. With int8, a row of `lhs`
/// that holds a NaN or an infinity gives a row of NaN.
QFUSE_RUNTIME_API qfuse_status qfuse_blocked_matmul(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *lhs,
    const qfuse_tensor *data, const qfuse_tensor *scales,
    const qfuse_tensor *zero_points, const qfuse_tensor *bias,
    const qfuse_tensor *residual, const qfuse_tensor *out);

/// `qfuse.blocked_gather`. `indices` is i32 or i64.
/// Keys: tied, a flag for a table that qfuse_blocked_matmul reads too. Both
/// then use one packed copy, so that the original need not stay in memory.
QFUSE_RUNTIME_API qfuse_status qfuse_blocked_gather(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *indices,
    const qfuse_tensor *data, const qfuse_tensor *scales,
    const qfuse_tensor *zero_points, const qfuse_tensor *out);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_BLOCKEDKERNELS_H
