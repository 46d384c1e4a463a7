//===- Team.cpp - The workers of one calling thread -----------------------===//

#include "Core/Team.h"

#include <chrono>

using namespace qfuse::rt;
using namespace std::chrono_literals;

static constexpr uint64_t insideMask = 0xFFFF, threadsMask = insideMask << 16;
static uint64_t jobOf(uint64_t state) { return state >> 32; }
static int threadsOf(uint64_t state) { return (state & threadsMask) >> 16; }

/// Spins until `ready()`, and returns false if that takes over `patience`. It
/// soon starts to yield, in case the awaited thread needs this very core.
template <typename Ready>
static bool spinUntil(Ready ready, std::chrono::microseconds patience) {
  using Clock = std::chrono::steady_clock;
  for (Clock::time_point start = Clock::now();;) {
    for (int round = 0; round < 64; ++round) {
      if (ready())
        return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    Clock::duration waited = Clock::now() - start;
    if (waited > patience)
      return false;
    if (waited > 50us)
      std::this_thread::yield();
  }
}

Team::~Team() {
  std::unique_lock lock(sleeping);
  stopping = true;
  lock.unlock();
  for (Worker &worker : workers) {
    worker.alarm.notify_one();
    worker.thread.join();
  }
}

void Team::grow(int count) {
  if (count <= requested)
    return;
  requested = count;
  while (int(workers.size()) < count) {
    Worker &worker = workers.emplace_back();
    try {
      worker.thread =
          std::thread(&Team::serve, this, std::ref(worker), workers.size());
    } catch (const std::exception &) {
      // The system grants no more; the others take this one's share.
      return workers.pop_back();
    }
  }
}

void Team::serve(Worker &self, int index) {
  uint64_t served = 0, seen = 0;
  auto isWanted = [&] {
    seen = state;
    return (jobOf(seen) != served && threadsOf(seen) > index) || stopping;
  };
  while (!stopping) {
    if (!spinUntil(isWanted, 1ms)) {
      std::unique_lock lock(sleeping);
      self.asleep = true;
      // One that wakes too late for this job stays awake for the next.
      self.alarm.wait(lock, [&] { return !self.asleep || isWanted(); });
      self.asleep = false;
    } else if (!stopping && state.compare_exchange_strong(seen, seen + 1)) {
      served = jobOf(seen);
      (*current)(index);
      --state;
    }
  }
}

void Team::run(int threads, Job job) {
  grow(threads - 1);
  current = &job;
  state = (jobOf(state) + 1) << 32 | uint64_t(threads) << 16;
  for (int i = 0; i < threads - 1 && i < int(workers.size()); ++i) {
    if (!workers[i].asleep)
      continue;
    std::unique_lock lock(sleeping);
    workers[i].asleep = false;
    lock.unlock();
    workers[i].alarm.notify_one();
  }
  job(0);
  state &= ~threadsMask;
  while (!spinUntil([&] { return !(state & insideMask); }, 1ms))
    continue;
}
