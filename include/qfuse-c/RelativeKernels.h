//===- RelativeKernels.h - Attention with relative positions ------*- C -*-===//
//
// The conventions are those of Kernels.h. Since version 3.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_RELATIVEKERNELS_H
#define QFUSE_C_RELATIVEKERNELS_H

#include "qfuse-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// As qfuse_attention, with its keys, for N queries and N keys. For query i,
/// row j - i + N - 1 of `relative_key` is added to key j, and that row of
/// `relative_value` to value j.
QFUSE_RUNTIME_API qfuse_status qfuse_relative_attention(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *query,
    const qfuse_tensor *key, const qfuse_tensor *value,
    const qfuse_tensor *relative_key, const qfuse_tensor *relative_value,
    const qfuse_tensor *steps, const qfuse_tensor *out);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_RELATIVEKERNELS_H
