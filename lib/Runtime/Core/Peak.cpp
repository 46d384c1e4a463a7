//===- Peak.cpp - qfuse_measure_peak --------------------------------------===//

#include "Core/Context.h"
#include "Core/Threads.h"
#include "Simd/Routines.h"

#include <algorithm>

using namespace qfuse::rt;

double qfuse_measure_peak(int32_t threads) {
  threads = threads > 0 ? std::min(threads, QFUSE_MAX_THREADS)
                        : qfuse_default_threads();
  constexpr int trials = 20, tasksPerThread = 32, rounds = 1 << 16;
  double operations = routines().spin(1) * rounds * tasksPerThread * threads;
  double best = 0;
  try {
    for (int trial = 0; trial < trials; ++trial) {
      int64_t start = monotonicNanoseconds();
      parallelFor(threads, tasksPerThread * threads,
                  [&](int64_t, int) { routines().spin(rounds); });
      best = std::max(best, operations / (monotonicNanoseconds() - start));
    }
  } catch (const std::bad_alloc &) {
    return 0;
  }
  return best;
}
