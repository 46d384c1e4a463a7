//===- Compiler.h - Compiling a model from C ----------------------*- C -*-===//
//
// Part of libQFuseCAPI.so. Executable.h runs what these functions make, and its
// qfuse_last_error says why one of them failed.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_COMPILER_H
#define QFUSE_C_COMPILER_H

#include "qfuse-c/Executable.h"

#define QFUSE_COMPILER_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/// Zero is the default of every field but `size`, and a NULL record stands for
/// all defaults. The fields are qfuse-run's and qfuse-compile's flags.
typedef struct qfuse_compile_options {
  /// sizeof(qfuse_compile_options), which lets the record grow.
  int64_t size;
  /// As in qfuse_model_options.
  int32_t threads, kernels, int8, precision;
  /// "NAME,...".
  const char *disable;
  /// "NAME:COUNT,...".
  const char *require;
  /// The path of a PDLL or PDL file.
  const char *patterns;
  /// "NAME,...": ONNX inputs that have an initializer, and are to stay inputs.
  const char *overridden;
  /// For a library only.
  const char *cpu;
  /// Has no effect: every model maps a private copy of its file.
  int64_t map_weights;
  /// A folder in which qfuse_compile and qfuse_compile_bytes keep what they
  /// compile, and the most bytes that it may hold.
  const char *cache_dir;
  int64_t cache_limit;
  /// "POSITION,...": compiles only these outputs, of the function `entry`.
  const char *outputs, *entry;
  /// What qfuse_source_visit_files is to a source, for those two functions.
  void (*visit_file)(void *user, const char *location, uint64_t digest);
  void *user;
  /// 1 keeps only the last position of the first output, as generating needs.
  int64_t last_position;
  /// Messages for which qfuse_needs_other_ranks holds, and then NULL. An ONNX
  /// model is compiled for the ranks that those calls needed.
  const char *const *rank_failures;
} qfuse_compile_options;

/// 1 for the message of a call that failed because a rank depends on the
/// inputs, and the model was compiled for another. Else 0.
QFUSE_COMPILER_API int32_t qfuse_needs_other_ranks(const char *message);

/// Compiles a .onnx, .mlir or bytecode file, or opens a library from
/// qfuse-compile. The file and its external data may change afterwards.
QFUSE_COMPILER_API qfuse_status
qfuse_compile(const char *path, const qfuse_compile_options *options,
              qfuse_executable **executable);

/// As qfuse_compile, from what qfuse_source_parse takes.
QFUSE_COMPILER_API qfuse_status qfuse_compile_bytes(
    const void *bytes, int64_t size, const char *name, const char *data_folder,
    const qfuse_compile_options *options, qfuse_executable **executable);

//===----------------------------------------------------------------------===//
// Step by step
//===----------------------------------------------------------------------===//

/// A model as IR. It serves one thread at a time, and after a failure it can
/// only be destroyed.
typedef struct qfuse_source qfuse_source;

/// Reads ONNX, or MLIR text or bytecode of any stage.
QFUSE_COMPILER_API qfuse_status
qfuse_source_open(const char *path, const qfuse_compile_options *options,
                  qfuse_source **source);

/// As qfuse_source_open, from bytes that are not referred to afterwards. Errors
/// call the model `name`. Its external data must lie in `data_folder`. Both may
/// be NULL.
QFUSE_COMPILER_API qfuse_status qfuse_source_parse(
    const void *bytes, int64_t size, const char *name, const char *data_folder,
    const qfuse_compile_options *options, qfuse_source **source);

/// The elements of the constants that a module writes as `dense_resource<key>`,
/// in row-major order, with a byte for each boolean.
typedef struct qfuse_resource {
  const char *key;
  const void *bytes;
  int64_t size;
} qfuse_resource;

/// Copies data into such constants, so that a frontend which writes MLIR text
/// need not print its weights.
QFUSE_COMPILER_API qfuse_status qfuse_source_define_resources(
    qfuse_source *source, const qfuse_resource *resources, int64_t count);

/// NULL is ignored.
QFUSE_COMPILER_API void qfuse_source_destroy(qfuse_source *source);

/// Visits a digest of the contents of each file that the source was read from,
/// which tells whether a second reading gave the same model. `location` is ""
/// for the model itself, and else names its external data.
QFUSE_COMPILER_API qfuse_status qfuse_source_visit_files(
    qfuse_source *source,
    void (*visit)(void *user, const char *location, uint64_t digest),
    void *user);

enum {
  QFUSE_STAGE_IMPORTED = 0,
  QFUSE_STAGE_FUSED = 1,
  /// Buffers, and calls into the runtime.
  QFUSE_STAGE_RUNTIME = 2,
  QFUSE_STAGE_LLVM = 3
};

/// Runs the stages up to a QFUSE_STAGE_* that the source has not been through.
QFUSE_COMPILER_API qfuse_status qfuse_source_lower(
    qfuse_source *source, int32_t stage, const qfuse_compile_options *options);

enum {
  QFUSE_FORMAT_TEXT = 0,
  /// For reading only: large constants are left out.
  QFUSE_FORMAT_ABRIDGED_TEXT = 1,
  QFUSE_FORMAT_BYTECODE = 2
};

/// Gives the QFUSE_FORMAT_* for a file of this name. Fails if the name promises
/// something else, as .onnx does.
QFUSE_COMPILER_API qfuse_status qfuse_choose_format(const char *path,
                                                    int32_t *format);

/// Writes the IR in a QFUSE_FORMAT_*.
QFUSE_COMPILER_API qfuse_status qfuse_source_write(qfuse_source *source,
                                                   int32_t format,
                                                   qfuse_writer write,
                                                   void *user);

/// Compiles the source, which can only be destroyed afterwards.
QFUSE_COMPILER_API qfuse_status
qfuse_source_compile(qfuse_source *source, const qfuse_compile_options *options,
                     qfuse_executable **executable);

/// Does what qfuse-compile does. The source can only be destroyed afterwards.
QFUSE_COMPILER_API qfuse_status qfuse_source_compile_library(
    qfuse_source *source, const qfuse_compile_options *options,
    const char *path);

//===----------------------------------------------------------------------===//
// Quantization
//===----------------------------------------------------------------------===//

enum {
  QFUSE_QUANTIZE_STATIC = 0,
  QFUSE_QUANTIZE_DYNAMIC = 1,
  QFUSE_QUANTIZE_WEIGHTS = 2
};
enum {
  QFUSE_TUNE_FOR_HOST = 0,
  QFUSE_TUNE_FOR_AVX2 = 1,
  QFUSE_TUNE_FOR_VNNI = 2
};
enum {
  QFUSE_CALIBRATE_MINMAX = 0,
  QFUSE_CALIBRATE_PERCENTILE = 1,
  QFUSE_CALIBRATE_ENTROPY = 2
};

/// One set of inputs. A name may also be a position, such as "0".
typedef struct qfuse_batch {
  int64_t count;
  const char *const *names;
  const qfuse_tensor *tensors;
} qfuse_batch;

/// Zero is the default of every field but `size`. The fields are the flags of
/// qfuse-quantize.
typedef struct qfuse_quantize_options {
  /// sizeof(qfuse_quantize_options).
  int64_t size;
  /// A QFUSE_QUANTIZE_*, and a QFUSE_CALIBRATE_*.
  int32_t mode, method;
  int64_t threads;
  double percentile;
  /// "NAME,...".
  const char *exclude;
  const char *entry;
  /// Paths.
  const char *load_ranges, *save_ranges;
  /// Called before the first batch or layer of a stage, and after each.
  void (*progress)(void *user, const char *stage, int64_t done, int64_t total);
  double max_error;
  /// A QFUSE_TUNE_FOR_*.
  int32_t tune_for;
  /// For QFUSE_QUANTIZE_WEIGHTS.
  int32_t bits, block, int8_activations;
} qfuse_quantize_options;

/// Quantizes a source that has not been lowered. If `write` is set, it receives
/// each layer's error as JSON. `user` also goes to `progress`.
QFUSE_COMPILER_API qfuse_status qfuse_source_quantize(
    qfuse_source *source, const qfuse_batch *batches, int64_t batch_count,
    const qfuse_quantize_options *options, qfuse_writer write, void *user);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_COMPILER_H
