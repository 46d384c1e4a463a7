//===- Inputs.h - Checking a call against a signature -----------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_EXECUTABLE_INPUTS_H
#define QFUSE_RUNTIME_EXECUTABLE_INPUTS_H

#include "qfuse-c/Executable.h"

namespace qfuse::executable {

/// Throws a Failure that names the first input that `function` cannot take.
void checkInputs(const qfuse_function &function, const qfuse_tensor *inputs,
                 int64_t count);

} // namespace qfuse::executable

#endif // QFUSE_RUNTIME_EXECUTABLE_INPUTS_H
