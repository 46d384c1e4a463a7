//===- Entry.h - Calling a function's entry point ---------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_EXECUTABLE_ENTRY_H
#define QFUSE_RUNTIME_EXECUTABLE_ENTRY_H

#include "qfuse-c/Executable.h"

namespace qfuse::executable {

/// A NULL name stands for `main`, or for the only function. Throws a Failure if
/// there is none.
const qfuse_function *findFunction(const qfuse_program &program,
                                   const char *name);

/// Runs `function` on checked inputs, and profiles it if there is a `visit`.
/// If it throws a Failure, the outputs that it has made are the caller's to
/// free.
void callEntry(qfuse_executable &executable, const qfuse_function &function,
               const qfuse_tensor *inputs, qfuse_tensor *outputs,
               void (*visit)(void *, const qfuse_profile_event *), void *user);

} // namespace qfuse::executable

#endif // QFUSE_RUNTIME_EXECUTABLE_ENTRY_H
