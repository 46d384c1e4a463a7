//===- Host.h - Lending a call threads and memory -----------------*- C -*-===//
//
// For a host that has a thread pool and an allocator of its own, as another
// inference engine does. Part of libQFuseRuntime.so, since ABI version 3.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_HOST_H
#define QFUSE_C_HOST_H

#include "qfuse-c/Runtime.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Either function may be NULL, and neither may throw or run a model.
typedef struct qfuse_host {
  /// sizeof(qfuse_host), which lets the record grow.
  int64_t size;
  void *user;

  /// Calls `task(closure, index)` at most once for each index below `count`, on
  /// any threads, and returns when those calls have. The tasks share one loop's
  /// work, and none waits for another. The runtime then starts no thread.
  void (*run_tasks)(void *user, int32_t count,
                    void (*task)(void *closure, size_t index), void *closure);

  /// Gives memory for the elements of the output that will fill `record`, or
  /// NULL. It must overlap no input, and qfuse_output_free leaves it alone. The
  /// runtime uses memory of its own instead if this is not aligned to 64 bytes,
  /// and does not ask for an output whose shape may still change.
  void *(*place_output)(void *user, const qfuse_tensor *record,
                        qfuse_dtype dtype, int64_t rank,
                        const int64_t *extents);
} qfuse_host;

/// Serves the models that the calling thread runs from `host`, which must last
/// until the next such call. NULL removes it.
QFUSE_RUNTIME_API void qfuse_set_host(const qfuse_host *host);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_HOST_H
