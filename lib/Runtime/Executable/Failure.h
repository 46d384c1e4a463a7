//===- Failure.h - From exceptions to statuses ------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_EXECUTABLE_FAILURE_H
#define QFUSE_RUNTIME_EXECUTABLE_FAILURE_H

#include "qfuse-c/Executable.h"

#include <new>
#include <string>

namespace qfuse::executable {

struct Failure {
  std::string message;
  qfuse_status status = QFUSE_INVALID_ARGUMENT;
};

/// Runs `body`, and turns what it throws into a status and the last error.
template <typename Body>
qfuse_status reportFailure(Body body) noexcept {
  try {
    body();
    return QFUSE_OK;
  } catch (const Failure &failure) {
    return qfuse_set_last_error(failure.status, failure.message.c_str());
  } catch (const std::bad_alloc &) {
    return qfuse_set_last_error(QFUSE_OUT_OF_MEMORY, "out of memory");
  }
}

inline void requireArgument(const void *pointer, const char *name) {
  if (!pointer)
    throw Failure{std::string("the argument '") + name + "' is NULL"};
}

inline void requireSuccess(qfuse_status status) {
  if (status != QFUSE_OK)
    throw Failure{qfuse_status_string(status), status};
}

} // namespace qfuse::executable

#endif // QFUSE_RUNTIME_EXECUTABLE_FAILURE_H
