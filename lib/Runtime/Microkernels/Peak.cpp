//===- Peak.cpp - Lists the microkernels, and measures their peaks --------===//

#include "Core/Context.h"
#include "Core/Interrupt.h"
#include "Core/Threads.h"
#include "Microkernels/Microkernel.h"
#include "qfuse-c/Kernels.h"

#include <algorithm>

using namespace qfuse::rt;

const char *qfuse_microkernel_name(int32_t index) {
  const Microkernel *kernel = microkernelAt(index);
  return kernel ? kernel->name : nullptr;
}

static double measurePeak(const Microkernel &kernel, int threads) {
  constexpr int trials = 20, tasksPerThread = 32, rounds = 1 << 16;
  double operations = kernel.spin(rounds) * tasksPerThread * threads;
  double best = 0;
  Uninterruptible brief;
  try {
    for (int trial = 0; trial < trials; ++trial) {
      int64_t start = monotonicNanoseconds();
      parallelFor(threads, tasksPerThread * threads,
                  [&](int64_t, int) { kernel.spin(rounds); });
      best = std::max(best, operations / (monotonicNanoseconds() - start));
    }
  } catch (const std::bad_alloc &) {
    return 0;
  }
  return best;
}

double qfuse_measure_peak_of(const char *prefix, int32_t threads) {
  threads = threads > 0 ? std::min(threads, QFUSE_MAX_THREADS)
                        : qfuse_default_threads();
  for (int index = 0; const Microkernel *kernel = microkernelAt(index); ++index)
    if (prefix && std::string_view(kernel->name).find(prefix) == 0)
      return measurePeak(*kernel, threads);
  return 0;
}

double qfuse_measure_peak(int32_t threads) {
  return qfuse_measure_peak_of("f32", threads);
}
