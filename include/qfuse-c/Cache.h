//===- Cache.h - Keys and values that are appended to in place ----*- C -*-===//
//
// A decoder takes its past keys and values as inputs, and gives them back as
// outputs with the new ones added. qfuse_executable_run copies them all to do
// so. A cache instead keeps each such tied pair in one buffer, where a call
// writes only what is new. Since version 3.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_CACHE_H
#define QFUSE_C_CACHE_H

#include "qfuse-c/Executable.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Gives the ties of `function`, or of the one that a NULL name stands for.
/// They last as long as the executable.
QFUSE_RUNTIME_API qfuse_status qfuse_executable_ties(
    const qfuse_executable *executable, const qfuse_function *function,
    const qfuse_tie **ties, int64_t *count);

/// The tied tensors of one function, for one batch of sequences. It serves one
/// thread at a time, and its executable must outlive it.
typedef struct qfuse_cache qfuse_cache;

/// Makes a cache of length 0 with room for `capacity` positions, whose memory
/// is taken only as it is written. A tensor that does not grow starts as zeros,
/// of the length that the model states or else of the capacity. `batch` is the
/// extent of one more axis that the model leaves dynamic.
QFUSE_RUNTIME_API qfuse_status
qfuse_cache_create(qfuse_executable *executable, const qfuse_function *function,
                   int64_t capacity, int64_t batch, qfuse_cache **cache);

/// NULL is ignored.
QFUSE_RUNTIME_API void qfuse_cache_destroy(qfuse_cache *cache);

/// The positions that the longest growing tensor holds.
QFUSE_RUNTIME_API int64_t qfuse_cache_length(const qfuse_cache *cache);

/// Says, before the first call, that `length` positions are sure to be used. If
/// those are over half, all the memory is taken in huge pages, which are
/// faster.
QFUSE_RUNTIME_API void qfuse_cache_expect(qfuse_cache *cache, int64_t length);

/// Forgets the positions from `length` on, which is at most the present length.
QFUSE_RUNTIME_API qfuse_status qfuse_cache_truncate(qfuse_cache *cache,
                                                    int64_t length);

/// A strided view of what the tensor of the function's `index`th tie holds now;
/// NULL if there is no such tie. Valid until the cache is next used.
QFUSE_RUNTIME_API const qfuse_tensor *
qfuse_cache_tensor(const qfuse_cache *cache, int64_t index);

/// As qfuse_executable_run, with only the inputs and the outputs that are not
/// tied, in their order. A failure, such as that of a full cache, leaves the
/// length as it was. Positions that the model overwrites may have changed.
QFUSE_RUNTIME_API qfuse_status qfuse_cache_run(qfuse_cache *cache,
                                               const qfuse_tensor *inputs,
                                               int64_t input_count,
                                               qfuse_tensor *outputs,
                                               int64_t output_count);

/// As qfuse_cache_run, and then visits each kernel call and loop that ran.
QFUSE_RUNTIME_API qfuse_status qfuse_cache_profile(
    qfuse_cache *cache, const qfuse_tensor *inputs, int64_t input_count,
    qfuse_tensor *outputs, int64_t output_count,
    void (*visit)(void *user, const qfuse_profile_event *event), void *user);

//===----------------------------------------------------------------------===//
// Services for generated code
//===----------------------------------------------------------------------===//

/// 1 if two records have one type and one shape, as a cache's many tensors
/// must.
QFUSE_RUNTIME_API int32_t qfuse_tensors_agree(const qfuse_tensor *lhs,
                                              const qfuse_tensor *rhs);

// A host offers an entry point its buffers by filling the records of all tied
// outputs, in place of zeroing them. Each describes the dense buffer at which
// the tied input starts, and all that grow have one capacity along their axis.
// Such an input has the strides of its buffer, and only a shorter extent.

/// The extent of an offered buffer along `axis`, or 0 if none is offered.
QFUSE_RUNTIME_API int64_t qfuse_output_capacity(const qfuse_tensor *output,
                                                int64_t axis);

/// As qfuse_output_alloc, unless a buffer is offered. That must have the
/// extents, or be longer along `axis`, which is -1 for a tie that does not
/// grow. The extent is then written over the capacity in the record.
QFUSE_RUNTIME_API qfuse_status qfuse_output_tie(qfuse_context *context,
                                                qfuse_dtype dtype, int64_t rank,
                                                const int64_t *extents,
                                                qfuse_tensor *output,
                                                int64_t axis);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_CACHE_H
