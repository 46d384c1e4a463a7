//===- CpuQuota.cpp - The default thread count ----------------------------===//

#include "Core/CpuQuota.h"
#include "qfuse-c/Runtime.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sched.h>

/// The lower of two limits, where 0 is no limit.
static int tighter(int a, int b) { return a > 0 && (b <= 0 || a < b) ? a : b; }

static int quotaOf(const std::string &folder, bool unified) {
  double quota = 0, period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0)
    return 0;
  return std::min<double>(std::ceil(quota / period), QFUSE_MAX_THREADS);
}

int qfuse::rt::cgroupProcessors(const std::string &root) {
  int limit = 0;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "id:controllers:path"; version 2 lists no controllers.
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') &&
       std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    bool unified = controllers.empty();
    if (!unified &&
        ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    std::string mount = root + "/sys/fs/cgroup" + (unified ? "" : "/cpu");
    while (true) {
      limit = tighter(quotaOf(mount + path, unified), limit);
      size_t slash = path.rfind('/');
      if (slash == std::string::npos)
        break;
      path.resize(slash);
    }
  }
  return limit;
}

int32_t qfuse_default_threads(void) {
  int threads = 1;
  cpu_set_t sets[8];
  if (sched_getaffinity(0, sizeof(sets), sets) == 0)
    threads = CPU_COUNT_S(sizeof(sets), sets);
  if (const char *requested = std::getenv("OMP_NUM_THREADS"))
    threads = tighter(std::atoi(requested), threads);
  try {
    threads = tighter(qfuse::rt::cgroupProcessors(), threads);
  } catch (const std::exception &) {
    // Without the memory to read the quota, affinity alone decides.
  }
  return std::clamp(threads, 1, QFUSE_MAX_THREADS);
}
