//===- Host.h - What the calling thread's host lends ------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_HOST_H
#define QFUSE_RUNTIME_CORE_HOST_H

#include "qfuse-c/Host.h"

namespace qfuse::rt {

/// What `qfuse_set_host` was last given on this thread.
inline thread_local const qfuse_host *host = nullptr;

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_HOST_H
