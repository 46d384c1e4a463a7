//===- Counters.h - What a model counts -------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_COUNTERS_H
#define QFUSE_RUNTIME_CORE_COUNTERS_H

#include "qfuse-c/Runtime.h"

#include <array>
#include <atomic>

namespace qfuse::rt {

/// Indexed by QFUSE_COUNTER_*.
using Counters =
    std::array<std::atomic<int64_t>, QFUSE_COUNTER_PRIMITIVES_CACHED + 1>;

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_COUNTERS_H
