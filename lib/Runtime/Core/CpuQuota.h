//===- CpuQuota.h - The processor time that a container allows --*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_CPUQUOTA_H
#define QFUSE_RUNTIME_CORE_CPUQUOTA_H

#include <array>
#include <sched.h>
#include <string>

namespace qfuse::rt {

using ProcessorSet = std::array<cpu_set_t, 8>;

/// The processors that this thread's workers may use.
ProcessorSet allowedProcessors();

/// The processors, rounded up, that the tightest quota of this process's cgroup
/// and its ancestors allows, or 0 if there is none. `root` is put before the
/// paths of /proc and /sys.
int cgroupProcessors(const std::string &root = "");

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_CPUQUOTA_H
