//===- Team.cpp - The workers of one calling thread -----------------------===//

#include "Core/Team.h"
#include "Core/CpuQuota.h"

#include <chrono>
#include <sched.h>

using namespace qfuse::rt;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

static constexpr uint64_t insideMask = 0xFFFF, threadsMask = insideMask << 16;
static uint64_t jobOf(uint64_t state) { return state >> 32; }
static int threadsOf(uint64_t state) { return (state & threadsMask) >> 16; }

/// Spins until `ready()`, and returns false if that takes over `patience`. It
/// soon starts to yield, in case the awaited thread needs this very core.
template <typename Ready>
static bool spinUntil(Ready ready, std::chrono::microseconds patience) {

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

/// Moves this thread off a processor, without pinning it anywhere. In a virtual
/// machine, Linux often wakes a thread on its waker's processor, and leaves it
/// there for long while another is idle.
static void leaveProcessor(int processor) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(processor, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0)
    sched_setaffinity(0, sizeof(allowed), &allowed);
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
  ProcessorSet allowed = allowedProcessors();
  while (int(workers.size()) < count) {
    Worker &worker = workers.emplace_back();
    try {
      worker.thread =
          std::thread([this, &worker, allowed, index = workers.size()] {
            sched_setaffinity(0, sizeof(allowed), allowed.data());
            serve(worker, index);
          });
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
  Clock::time_point lastMove;
  while (!stopping) {
    if (int processor = sched_getcpu();
        processor == ownerProcessor && Clock::now() - lastMove > 10ms) {
      leaveProcessor(processor);
      lastMove = Clock::now();
    }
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
  ownerProcessor.store(sched_getcpu(), std::memory_order_relaxed);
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
    // An idle core can take over a worker that has lost its own.
    std::this_thread::sleep_for(20us);
}
