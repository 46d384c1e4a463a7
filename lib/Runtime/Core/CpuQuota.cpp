//===- CpuQuota.cpp - The default thread count ----------------------------===//

#include "Core/CpuQuota.h"
#include "qfuse-c/Runtime.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <dlfcn.h>
#include <fstream>
#include <vector>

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

/// A host's OpenMP library that is told to bind its threads pins the main one
/// to a single place as it loads. That is meant to spread a team over all of
/// the places, not to confine the process to the first.
static void addOpenMPPlaces(qfuse::rt::ProcessorSet &allowed) {
  if (!std::getenv("OMP_PROC_BIND") && !std::getenv("OMP_PLACES") &&
      !std::getenv("GOMP_CPU_AFFINITY"))
    return;
  void *library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  auto find = [&](const char *name) {
    return dlsym(library ? library : RTLD_DEFAULT, name);
  };
  auto places = reinterpret_cast<int (*)()>(find("omp_get_num_places"));
  auto sizeOf = reinterpret_cast<int (*)(int)>(find("omp_get_place_num_procs"));
  auto list =
      reinterpret_cast<void (*)(int, int *)>(find("omp_get_place_proc_ids"));
  for (int place = 0; places && place < places(); ++place) {
    std::vector<int> processors(sizeOf(place));
    list(place, processors.data());
    for (int processor : processors)
      CPU_SET_S(processor, sizeof(allowed), allowed.data());
  }
  if (library)
    dlclose(library);
}

qfuse::rt::ProcessorSet qfuse::rt::allowedProcessors() {
  ProcessorSet allowed = {};
  sched_getaffinity(0, sizeof(allowed), allowed.data());
  addOpenMPPlaces(allowed);
  return allowed;
}

int32_t qfuse_default_threads(void) {
  int threads = 0;
  try {
    qfuse::rt::ProcessorSet allowed = qfuse::rt::allowedProcessors();
    threads = CPU_COUNT_S(sizeof(allowed), allowed.data());
    threads = tighter(qfuse::rt::cgroupProcessors(), threads);
  } catch (const std::exception &) {
    // Without the memory to read a limit, those read so far decide.
  }
  if (const char *requested = std::getenv("OMP_NUM_THREADS"))
    threads = tighter(std::atoi(requested), threads);
  return std::clamp(threads, 1, QFUSE_MAX_THREADS);
}
