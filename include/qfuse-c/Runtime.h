//===- Runtime.h - Models, contexts, memory and threads -----------*- C -*-===//
//
// The interface of libQFuseRuntime.so, for generated code and for hosts. The
// kernels are in Kernels.h. No function throws or aborts.
//
// A model holds options, plans and packed weights; any number of threads may
// share it. A context holds the memory and the status of one call at a time.
//
//   qfuse_context_reset(context);
//   status = qfuse_entry_main(context, inputs, outputs);
//   if (status != QFUSE_OK) puts(qfuse_context_message(context));
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_RUNTIME_H
#define QFUSE_C_RUNTIME_H

#include <stdint.h>

#define QFUSE_RUNTIME_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/// Grows when something is added. Nothing is ever removed or changed, so code
/// built for one version runs on every later one.
#define QFUSE_ABI_VERSION 3

/// The QFUSE_ABI_VERSION of the loaded library.
QFUSE_RUNTIME_API int32_t qfuse_abi_version(void);

//===----------------------------------------------------------------------===//
// Statuses and tensors
//===----------------------------------------------------------------------===//

typedef int32_t qfuse_status;
enum {
  QFUSE_OK = 0,
  /// A wrong type, rank, extent, index, option or spec.
  QFUSE_INVALID_ARGUMENT = 1,
  /// An allocation failed, or its size overflowed.
  QFUSE_OUT_OF_MEMORY = 2,
  /// A valid request that this library cannot serve.
  QFUSE_UNSUPPORTED = 3,
  QFUSE_INTERNAL_ERROR = 4
};

/// A static description of a status, such as "out of memory".
QFUSE_RUNTIME_API const char *qfuse_status_string(qfuse_status status);

typedef int32_t qfuse_dtype;
enum {
  QFUSE_F32 = 1,
  QFUSE_F64 = 2,
  QFUSE_F16 = 3,
  QFUSE_BF16 = 4,
  /// One byte, 0 or 1.
  QFUSE_BOOL = 5,
  QFUSE_I8 = 6,
  QFUSE_U8 = 7,
  QFUSE_I16 = 8,
  QFUSE_U16 = 9,
  QFUSE_I32 = 10,
  QFUSE_U32 = 11,
  QFUSE_I64 = 12,
  QFUSE_U64 = 13
};

/// The bytes of one element, or 0 for an unknown type.
QFUSE_RUNTIME_API int64_t qfuse_dtype_size(qfuse_dtype dtype);

/// The highest rank that a kernel takes.
#define QFUSE_MAX_RANK 12

enum {
  /// The elements keep their address and values for the model's lifetime, so
  /// a kernel may pack them once and keep the result.
  QFUSE_TENSOR_CONSTANT = 1
};

/// A strided view. In LLVM: `{ptr, i32, i32, i64, ptr, ptr}`.
typedef struct qfuse_tensor {
  /// The element whose indices are all 0.
  void *data;
  qfuse_dtype dtype;
  uint32_t flags;
  int64_t rank;
  const int64_t *extents;
  /// In elements; may be 0 or negative. NULL means dense and row-major.
  const int64_t *strides;
} qfuse_tensor;

//===----------------------------------------------------------------------===//
// Models
//===----------------------------------------------------------------------===//

typedef struct qfuse_model qfuse_model;

enum {
  /// The kernels that are known to be the fastest on this processor.
  QFUSE_KERNELS_AUTO = 0,
  /// oneDNN's, wherever they give the right answer.
  QFUSE_KERNELS_ONEDNN = 1,
  /// The runtime's own, even where oneDNN's are faster.
  QFUSE_KERNELS_OWN = 2
};
enum { QFUSE_INT8_EXACT = 0, QFUSE_INT8_SATURATING = 1 };
enum {
  QFUSE_PRECISION_F32 = 0,
  QFUSE_PRECISION_BF16 = 1,
  QFUSE_PRECISION_INT8 = 2
};

/// The most threads that one call may use.
#define QFUSE_MAX_THREADS 1024

/// What the runtime may do with a weight's pages once it holds a packed copy.
enum {
  /// Nothing.
  QFUSE_WEIGHT_KEEP = 0,
  /// Drop them: they are an unmodified mapping of a file, and come back if
  /// anything reads them again.
  QFUSE_WEIGHT_MAPPED = 1,
  /// Drop them and lose their contents: they are private memory that nothing
  /// reads but one operand of one kernel call site of this model.
  QFUSE_WEIGHT_DISPOSABLE = 2
};

typedef struct qfuse_weight {
  const void *data;
  int64_t bytes;
  /// One of QFUSE_WEIGHT_*.
  int64_t release;
} qfuse_weight;

/// Zero is the default of every field but `size`.
typedef struct qfuse_model_options {
  /// sizeof(qfuse_model_options), which lets the record grow.
  int64_t size;
  /// Threads for each call; 0 means qfuse_default_threads().
  int32_t threads;
  /// One of QFUSE_KERNELS_*.
  int32_t kernels;
  /// One of QFUSE_INT8_*.
  int32_t int8;
  /// One of QFUSE_PRECISION_*. With bf16, products of f32 tensors may round
  /// their operands to bf16 on a CPU that has such instructions. With int8,
  /// products with blocked weights may round their other operand to 8 bits.
  int32_t precision;
  /// The table is copied. The bytes it points to must outlive the model.
  const qfuse_weight *weights;
  int64_t weight_count;
} qfuse_model_options;

/// The processors that affinity and the cgroup's quota allow this process, or
/// OMP_NUM_THREADS if that is lower.
QFUSE_RUNTIME_API int32_t qfuse_default_threads(void);

/// `options` may be NULL.
QFUSE_RUNTIME_API qfuse_status
qfuse_model_create(const qfuse_model_options *options, qfuse_model **model);

/// The model's contexts must be destroyed first. NULL is ignored.
QFUSE_RUNTIME_API void qfuse_model_destroy(qfuse_model *model);

/// The threads that a call uses, if the system grants them.
QFUSE_RUNTIME_API int32_t qfuse_model_threads(const qfuse_model *model);

//===----------------------------------------------------------------------===//
// Contexts
//===----------------------------------------------------------------------===//

/// Serves one thread at a time, and may move between threads.
///
/// Its status is sticky: after a failure, and until the next reset, kernels and
/// loops do nothing and return that status, and lookups and allocations return
/// NULL. The first message is kept.
typedef struct qfuse_context qfuse_context;

QFUSE_RUNTIME_API qfuse_status qfuse_context_create(qfuse_model *model,
                                                    qfuse_context **context);

/// NULL is ignored.
QFUSE_RUNTIME_API void qfuse_context_destroy(qfuse_context *context);

/// This thread's context on a process-wide model with default options, for
/// hosts that create neither. NULL only if memory has run out; functions that
/// are given a NULL context fail with QFUSE_OUT_OF_MEMORY.
QFUSE_RUNTIME_API qfuse_context *qfuse_default_context(void);

QFUSE_RUNTIME_API qfuse_model *qfuse_context_model(qfuse_context *context);

/// Clears the status and takes back every temporary. Call it before each entry.
QFUSE_RUNTIME_API void qfuse_context_reset(qfuse_context *context);

QFUSE_RUNTIME_API qfuse_status qfuse_context_status(qfuse_context *context);

/// The first failure's message, or "". Valid until the next reset.
QFUSE_RUNTIME_API const char *qfuse_context_message(qfuse_context *context);

//===----------------------------------------------------------------------===//
// Services for generated code
//===----------------------------------------------------------------------===//

/// Records a failure, and returns the context's status. Parallel bodies may
/// call it.
QFUSE_RUNTIME_API qfuse_status qfuse_fail(qfuse_context *context,
                                          qfuse_status status,
                                          const char *message);

/// As qfuse_fail, with `{0}` and `{1}` in the message replaced by the values.
QFUSE_RUNTIME_API qfuse_status qfuse_fail_with_values(qfuse_context *context,
                                                      qfuse_status status,
                                                      const char *message,
                                                      int64_t first,
                                                      int64_t second);

/// Puts "LOCATION: " before the message of the failure that was recorded. Not
/// for parallel bodies.
QFUSE_RUNTIME_API void qfuse_locate_failure(qfuse_context *context,
                                            const char *location);

/// The `data` of each weight of the model, in the order of its table.
QFUSE_RUNTIME_API const void *const *qfuse_weights(qfuse_context *context);

/// One kernel call site.
typedef struct qfuse_plan qfuse_plan;

/// The model's plan for `spec` (see Kernels.h), made on first use. A lookup
/// costs a hash of the string. Returns NULL on failure.
QFUSE_RUNTIME_API qfuse_plan *qfuse_plan_get(qfuse_context *context,
                                             const char *spec);

/// As qfuse_plan_get, for the call site that messages and kernel records name
/// as `location`. It may be NULL or empty. Since version 2.
QFUSE_RUNTIME_API qfuse_plan *qfuse_plan_get_at(qfuse_context *context,
                                                const char *spec,
                                                const char *location);

// clang-format off
/// Each element type of a memref as MLIR writes it, with its qfuse_dtype.
#define QFUSE_MEMREF_TYPES(X)                                                  \
  X(f16, QFUSE_F16) X(bf16, QFUSE_BF16) X(f32, QFUSE_F32) X(f64, QFUSE_F64)    \
  X(i1, QFUSE_BOOL) X(index, QFUSE_I64)                                        \
  X(i8, QFUSE_I8) X(si8, QFUSE_I8) X(ui8, QFUSE_U8)                            \
  X(i16, QFUSE_I16) X(si16, QFUSE_I16) X(ui16, QFUSE_U16)                      \
  X(i32, QFUSE_I32) X(si32, QFUSE_I32) X(ui32, QFUSE_U32)                      \
  X(i64, QFUSE_I64) X(si64, QFUSE_I64) X(ui64, QFUSE_U64)
// clang-format on

/// qfuse_describe_f32 and its kin make `*record` a view of an unranked memref,
/// which MLIR passes as a rank and a descriptor. The record points into the
/// descriptor. They return `record + 1`, so that calls can fill an array.
/// Since version 2.
#define QFUSE_DECLARE_DESCRIBE(type, dtype)                                    \
  QFUSE_RUNTIME_API qfuse_tensor *qfuse_describe_##type(                       \
      qfuse_tensor *record, uint32_t flags, int64_t rank,                      \
      const void *descriptor);
QFUSE_MEMREF_TYPES(QFUSE_DECLARE_DESCRIBE)
#undef QFUSE_DECLARE_DESCRIBE

/// A temporary, aligned to 64 bytes, that lasts until qfuse_free or the next
/// reset. The context keeps the memory, so calls that need no more than earlier
/// ones allocate nothing. Returns NULL only on failure; a negative size counts
/// as an overflow. Not for parallel bodies.
QFUSE_RUNTIME_API void *qfuse_alloc(qfuse_context *context, int64_t bytes);

/// Takes back a temporary, in any order. NULL is ignored.
QFUSE_RUNTIME_API void qfuse_free(qfuse_context *context, void *temporary);

/// Fills `output` with a new dense tensor, aligned to 64 bytes, and with its
/// own copy of the extents and strides. It outlives the context and the model.
/// The caller may overwrite those copies to give the same memory another shape.
QFUSE_RUNTIME_API qfuse_status qfuse_output_alloc(qfuse_context *context,
                                                  qfuse_dtype dtype,
                                                  int64_t rank,
                                                  const int64_t *extents,
                                                  qfuse_tensor *output);

/// Frees what qfuse_output_alloc made, on any thread, and zeroes the record. A
/// zeroed record is ignored: a host zeroes an entry's outputs before the call,
/// and frees them all afterwards whether or not it failed.
QFUSE_RUNTIME_API void qfuse_output_free(qfuse_tensor *output);

typedef void (*qfuse_loop_body)(void *closure, int64_t begin, int64_t end);

/// Calls `body` on disjoint ranges that cover [0, count), on the threads that
/// the kernels use, and returns the context's status. `cost` is about the
/// number of elements that one iteration touches; cheap loops and nested ones
/// run on the calling thread.
QFUSE_RUNTIME_API qfuse_status qfuse_parallel_for(qfuse_context *context,
                                                  int64_t count, int64_t cost,
                                                  qfuse_loop_body body,
                                                  void *closure);

/// As qfuse_parallel_for, and shown in the profile as op "loop" at `location`.
QFUSE_RUNTIME_API qfuse_status qfuse_parallel_for_at(
    qfuse_context *context, int64_t count, int64_t cost, qfuse_loop_body body,
    void *closure, const char *location);

//===----------------------------------------------------------------------===//
// Counters, the kernel record and the profile
//===----------------------------------------------------------------------===//

enum {
  QFUSE_COUNTER_PLANS_CREATED = 0,
  /// oneDNN primitives.
  QFUSE_COUNTER_PRIMITIVES_CREATED = 1,
  QFUSE_COUNTER_WEIGHTS_PACKED = 2,
  QFUSE_COUNTER_PACKED_BYTES = 3,
  /// Bytes of original weights that were given back to the system.
  QFUSE_COUNTER_RELEASED_BYTES = 4,
  /// Times that a context asked the system for temporary memory.
  QFUSE_COUNTER_ALLOCATIONS = 5,
  /// The temporary memory that the model's contexts hold now.
  QFUSE_COUNTER_TEMPORARY_BYTES = 6,
  /// Operands and results that a kernel had to copy to another layout or type.
  QFUSE_COUNTER_REORDERS = 7,
  /// oneDNN primitives that the model holds now.
  QFUSE_COUNTER_PRIMITIVES_CACHED = 8
};

/// The value of a QFUSE_COUNTER_*, or -1 for an unknown one.
QFUSE_RUNTIME_API int64_t qfuse_model_counter(const qfuse_model *model,
                                              int32_t counter);

enum {
  /// oneDNN chose one of its slow reference implementations.
  QFUSE_KERNEL_REFERENCE = 1,
  /// An operand or the result was copied to another layout or type.
  QFUSE_KERNEL_REORDERED = 2
};

/// How a call site ran. No string is NULL; all last as long as the model.
typedef struct qfuse_kernel_record {
  const char *op;
  const char *location;
  /// "f32", "bf16", "int8", or "none" for a copy.
  const char *arithmetic;
  /// Such as "qfuse:gemm:avx2" or "onednn:brg_matmul:avx2".
  const char *implementation;
  /// Why this implementation or arithmetic was chosen; may be "".
  const char *reason;
  /// QFUSE_KERNEL_* bits.
  int64_t flags;
} qfuse_kernel_record;

/// Visits each distinct way in which a call site has run, in order of first
/// use.
QFUSE_RUNTIME_API void qfuse_model_visit_kernels(
    qfuse_model *model,
    void (*visit)(void *user, const qfuse_kernel_record *record), void *user);

/// One timed call of a kernel or a loop.
typedef struct qfuse_profile_event {
  const qfuse_kernel_record *kernel;
  /// On the monotonic clock.
  int64_t start_ns;
  int64_t duration_ns;
  /// A multiply-add counts as two; operations / duration_ns is Gop/s.
  int64_t operations;
  /// The size of the operands and the result.
  int64_t bytes;
} qfuse_profile_event;

/// Starts profiling and drops earlier events, or stops and keeps them. Events
/// outlast resets; those after the first million are not kept.
QFUSE_RUNTIME_API void qfuse_context_set_profiling(qfuse_context *context,
                                                   int32_t enabled);

/// The events so far, in order. Valid until the context is next used.
QFUSE_RUNTIME_API const qfuse_profile_event *
qfuse_context_profile(qfuse_context *context, int64_t *count);

/// The instruction set of the runtime's own kernels: "avx512", "avx2" or
/// "portable". The environment variable QFUSE_MAX_ISA, read once, lowers it.
QFUSE_RUNTIME_API const char *qfuse_isa(void);

/// Measures the f32 multiply-add rate of that instruction set on `threads`
/// threads (0 for the default), in Gop/s. Takes about a tenth of a second.
QFUSE_RUNTIME_API double qfuse_measure_peak(int32_t threads);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_RUNTIME_H
