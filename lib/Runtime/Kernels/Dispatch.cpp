//===- Dispatch.cpp - Chooses the routines for this processor -------------===//

#include "Core/Context.h"
#include "Core/Cpu.h"
#include "Core/Threads.h"
#include "Simd/Routines.h"

#include <algorithm>

namespace qfuse::rt {

namespace portable {
void fillRoutines(Routines &table);
} // namespace portable
namespace avx2 {
void fillRoutines(Routines &table);
} // namespace avx2
namespace avx512 {
void fillRoutines(Routines &table);
} // namespace avx512

static Routines chooseRoutines() {
  Routines table = {};
#ifdef __x86_64__
  if (cpu().isa == Isa::Avx512)
    avx512::fillRoutines(table);
  else if (cpu().isa == Isa::Avx2)
    avx2::fillRoutines(table);
  else
#endif
    portable::fillRoutines(table);
  return table;
}

const Routines &routines() {
  static const Routines table = chooseRoutines();
  return table;
}

} // namespace qfuse::rt

double qfuse_measure_peak(int32_t threads) {
  using namespace qfuse::rt;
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
