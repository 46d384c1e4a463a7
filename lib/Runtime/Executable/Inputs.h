//===- Inputs.h - Checking a call against a signature -----------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_EXECUTABLE_INPUTS_H
#define QFUSE_RUNTIME_EXECUTABLE_INPUTS_H

#include "qfuse-c/Executable.h"

namespace qfuse::executable {

/// Throws a Failure that names the first input that `function` cannot take.
void checkInputs(const qfuse_function &function, const qfuse_tensor *inputs,
                 int64_t count);

/// Generated code relies on a boolean being 0 or 1, which NumPy and C do not
/// ensure. Gives checked inputs with a copy, in the context's temporaries, in
/// place of each that has other bytes.
const qfuse_tensor *normalizeBooleans(qfuse_context *context,
                                      const qfuse_tensor *inputs,
                                      int64_t count);

} // namespace qfuse::executable

#endif // QFUSE_RUNTIME_EXECUTABLE_INPUTS_H
