//===- Executable.h - Running a compiled model --------------------*- C -*-===//
//
// A program is the constant description of compiled code; an executable is a
// program that is ready to run. Both belong to libQFuseRuntime.so, and need no
// LLVM. An executable comes from a library that qfuse-compile made, or from the
// functions in Compiler.h.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_EXECUTABLE_H
#define QFUSE_C_EXECUTABLE_H

#include "qfuse-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Why the calling thread's last failed call to a function of this header or of
/// Compiler.h failed. Valid until the next failure on that thread.
QFUSE_RUNTIME_API const char *qfuse_last_error(void);

/// Sets what qfuse_last_error gives, and returns `status`.
QFUSE_RUNTIME_API qfuse_status qfuse_set_last_error(qfuse_status status,
                                                    const char *message);

/// Receives a piece of a text or a file. The bytes last for the call only.
typedef void (*qfuse_writer)(void *user, const char *bytes, int64_t size);

/// The type's name in MLIR, such as "f32" or "ui8"; "?" for an unknown one.
QFUSE_RUNTIME_API const char *qfuse_dtype_name(qfuse_dtype dtype);

//===----------------------------------------------------------------------===//
// Interrupting
//===----------------------------------------------------------------------===//

/// The status of work that the host has ended.
enum { QFUSE_INTERRUPTED = 5 };

/// Gives 1 to end the work, and must then go on giving 1. It must not run or
/// compile a model on this thread.
typedef int32_t (*qfuse_interrupt_check)(void *user);

/// While the calling thread runs, compiles or quantizes a model, has it call
/// `check` between steps, at most ten times a second. An executable stays
/// usable after an interrupted call. NULL removes the check.
QFUSE_RUNTIME_API void qfuse_set_interrupt_check(qfuse_interrupt_check check,
                                                 void *user);

/// Calls this thread's check if it is due, and gives 1 if the work is to end.
QFUSE_RUNTIME_API int32_t qfuse_is_interrupted(void);

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

/// An input or an output.
typedef struct qfuse_value {
  /// "" if it has none.
  const char *name;
  /// A qfuse_dtype.
  int64_t dtype;
  int64_t rank;
  /// -1 for a dynamic extent.
  const int64_t *extents;
  /// A name for each axis, or "". Inputs' axes of one name have one extent.
  const char *const *dims;
} qfuse_value;

typedef struct qfuse_function {
  const char *name;
  qfuse_status (*entry)(qfuse_context *context, const qfuse_tensor *inputs,
                        qfuse_tensor *outputs);
  int64_t input_count;
  const qfuse_value *inputs;
  int64_t output_count;
  const qfuse_value *outputs;
} qfuse_function;

/// An output that is an input with positions added or replaced along one axis,
/// as a decoder's keys and values are. Cache.h keeps such a pair in one buffer.
typedef struct qfuse_tie {
  /// A position among the program's functions, and two among that function's
  /// inputs and outputs.
  int64_t function, input, output;
  int64_t axis;
  /// 1 if the output may be longer than the input, 0 if it has the same shape.
  int64_t grows;
} qfuse_tie;

typedef struct qfuse_program {
  /// The QFUSE_ABI_VERSION that it was compiled for, which fixes the layout of
  /// the rest.
  int64_t abi_version;
  /// The x86-64 level, 2 to 4, that the code needs; 0 if it needs none.
  int64_t cpu_level;
  /// As in qfuse_model_options.
  int64_t kernels, int8, precision;
  int64_t function_count;
  const qfuse_function *functions;
  int64_t weight_count;
  const qfuse_weight *weights;
  /// A JSON object with the report's keys that the compiler knows.
  const char *report;
  /// In order of function, and then of output. Since version 3.
  int64_t tie_count;
  const qfuse_tie *ties;
} qfuse_program;

/// The name under which every library from qfuse-compile exports its program,
/// beside the name in its own header.
#define QFUSE_PROGRAM_SYMBOL "qfuse_main_program"

/// The highest x86-64 level that this CPU has, or 0 if it has none above the
/// baseline.
QFUSE_RUNTIME_API int32_t qfuse_cpu_level(void);

//===----------------------------------------------------------------------===//
// Executables
//===----------------------------------------------------------------------===//

/// Any number of threads may run one executable at once.
typedef struct qfuse_executable qfuse_executable;

/// Checks the program's ABI version and CPU level. `threads` is the number for
/// each call, or 0 for the default. The program must outlive the executable.
QFUSE_RUNTIME_API qfuse_status
qfuse_executable_create(const qfuse_program *program, int32_t threads,
                        qfuse_executable **executable);

/// Loads a private copy of a library that qfuse-compile made, so the file may
/// change afterwards. Like any library, it is code that runs with the rights of
/// the process.
QFUSE_RUNTIME_API qfuse_status qfuse_executable_open(
    const char *path, int32_t threads, qfuse_executable **executable);

/// Has `release(owner)` called once the executable is destroyed, in place of
/// any earlier such request.
QFUSE_RUNTIME_API void qfuse_executable_set_owner(qfuse_executable *executable,
                                                  void (*release)(void *owner),
                                                  void *owner);

/// No call may be running. Outputs stay valid. NULL is ignored.
QFUSE_RUNTIME_API void qfuse_executable_destroy(qfuse_executable *executable);

QFUSE_RUNTIME_API const qfuse_program *
qfuse_executable_program(const qfuse_executable *executable);

/// The runtime's model, which has the counters.
QFUSE_RUNTIME_API qfuse_model *
qfuse_executable_model(const qfuse_executable *executable);

/// Finds a function. A NULL name stands for `main`, or for the only one.
QFUSE_RUNTIME_API qfuse_status
qfuse_executable_find(const qfuse_executable *executable, const char *name,
                      const qfuse_function **function);

/// Runs `function`, or the one that a NULL name stands for. The inputs must be
/// dense and row-major, and are read in place. Any byte but 0 is a true
/// boolean. On success the caller frees each output with qfuse_output_free. On
/// failure the outputs are zeroed and the executable stays usable.
QFUSE_RUNTIME_API qfuse_status qfuse_executable_run(
    qfuse_executable *executable, const qfuse_function *function,
    const qfuse_tensor *inputs, int64_t input_count, qfuse_tensor *outputs,
    int64_t output_count);

/// As qfuse_executable_run, and then visits each kernel call and loop that ran.
QFUSE_RUNTIME_API qfuse_status qfuse_executable_profile(
    qfuse_executable *executable, const qfuse_function *function,
    const qfuse_tensor *inputs, int64_t input_count, qfuse_tensor *outputs,
    int64_t output_count,
    void (*visit)(void *user, const qfuse_profile_event *event), void *user);

/// Writes the report as JSON: the fusions, the misses, the kernels that have
/// run so far, and the counters.
QFUSE_RUNTIME_API qfuse_status qfuse_executable_report(
    const qfuse_executable *executable, qfuse_writer write, void *user);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_EXECUTABLE_H
