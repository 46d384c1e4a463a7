//===- Calls.h - Calling the C API so that Ctrl-C works ---------*- C++ -*-===//
//
// Python runs signal handlers only on its main thread, and only when asked. If
// one raises, as Ctrl-C's does, the work is interrupted and that is thrown.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_PYTHON_CALLS_H
#define QFUSE_PYTHON_CALLS_H

#include "qfuse-c/Executable.h"

#include <functional>
#include <memory>
#include <stdexcept>

namespace qfuse::python {

/// A failure of the C API.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Work = std::function<qfuse_status()>;

/// Does `work` on this thread without the GIL. This is for the runtime, which
/// checks for interruption often, and whose calls may take microseconds.
void callHere(const Work &work);

/// Does `work` on a thread of its own. This is for the compiler, whose steps
/// may be long: after an interruption, it finishes its step in the background.
/// So `work` must own all that it uses, and no Python object; those go in
/// `borrowed`. `meanwhile` is called now and then and at the end, with the GIL,
/// and may interrupt by throwing.
void callAside(Work work, std::shared_ptr<void> borrowed = nullptr,
               const std::function<void()> &meanwhile = nullptr);

/// Makes Python's exit interrupt all work, and wait for it.
void prepareForExit();

} // namespace qfuse::python

#endif // QFUSE_PYTHON_CALLS_H
