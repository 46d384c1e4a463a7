//===- Threads.cpp - Parallel loops ---------------------------------------===//

#include "Core/Threads.h"
#include "Core/Host.h"
#include "Core/Interrupt.h"
#include "Core/Team.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <pthread.h>
#include <vector>

using namespace qfuse::rt;

static std::mutex preparationMutex, stateMutex;

static thread_local std::unique_ptr<Team> ownTeam;
static thread_local bool insideLoop = false;

void qfuse_set_host(const qfuse_host *given) { host = given; }

bool qfuse::rt::insideParallelLoop() { return insideLoop; }

std::unique_lock<std::mutex> qfuse::rt::lockPreparation() {
  return std::unique_lock(preparationMutex);
}

std::unique_lock<std::mutex> qfuse::rt::lockState() {
  return std::unique_lock(stateMutex);
}

static void beforeFork() {
  preparationMutex.lock();
  stateMutex.lock();
}

static void afterFork() {
  stateMutex.unlock();
  preparationMutex.unlock();
}

[[maybe_unused]] static const int forkHandlers =
    pthread_atfork(beforeFork, afterFork, [] {
      // A child does not inherit the workers, so it cannot join them.
      [[maybe_unused]] static Team *volatile abandoned;
      abandoned = ownTeam.release();
      afterFork();
    });

namespace {
/// The tasks of one thread that nobody has taken yet.
struct alignas(64) Run {
  std::atomic<int64_t> next;
  int64_t end;
};

struct Loop {
  FunctionRef<void(int64_t, int)> body;
  std::vector<Run> runs;
  std::atomic<bool> failed{false};
  std::exception_ptr failure = nullptr;

  void work(int thread) noexcept {
    insideLoop = true;
    try {
      for (size_t i = 0; i < runs.size(); ++i) {
        Run &run = runs[(thread + i) % runs.size()];
        while (run.next.load(std::memory_order_relaxed) < run.end &&
               !failed.load(std::memory_order_relaxed)) {
          checkInterrupt();
          int64_t task = run.next.fetch_add(1, std::memory_order_relaxed);
          if (task < run.end)
            body(task, thread);
        }
      }
    } catch (...) {
      if (!failed.exchange(true))
        failure = std::current_exception();
    }
    insideLoop = false;
  }
};
} // namespace

void qfuse::rt::parallelFor(int threads, int64_t count,
                            FunctionRef<void(int64_t, int)> body) {
  if (threads == 1 || count <= 1 || insideLoop) {
    for (int64_t task = 0; task < count; ++task) {
      if (task)
        checkInterrupt();
      body(task, 0);
    }
    return;
  }

  Loop loop{body, std::vector<Run>(threads)};
  for (int thread = 0; thread < threads; ++thread) {
    loop.runs[thread].next.store(partStart(count, threads, thread),
                                 std::memory_order_relaxed);
    loop.runs[thread].end = partStart(count, threads, thread + 1);
  }
  if (host && host->run_tasks) {
    auto work = [](void *loop, size_t thread) {
      static_cast<Loop *>(loop)->work(thread);
    };
    host->run_tasks(host->user, threads, work, &loop);
    // The host need not have run any task.
    loop.work(0);
  } else {
    if (!ownTeam)
      ownTeam = std::make_unique<Team>();
    ownTeam->run(threads, [&](int thread) { loop.work(thread); });
  }
  if (loop.failure)
    std::rethrow_exception(loop.failure);
}

void qfuse::rt::parallelRanges(int threads, int64_t count, int64_t cost,
                               FunctionRef<void(int64_t, int64_t, int)> body) {
  if (count <= 0)
    return;
  // A range should take about as long as waking a thread does.
  constexpr double elementsPerRange = 8192;
  constexpr int rangesPerThread = 4;
  double worthwhile =
      double(count) * std::max<int64_t>(cost, 1) / elementsPerRange;
  int64_t ranges = std::min<int64_t>(
      count, std::min<double>(worthwhile, threads * rangesPerThread));
  if (threads == 1 || ranges < 2)
    return body(0, count, 0);
  if (ranges > threads)
    ranges -= ranges % threads;
  parallelFor(threads, ranges, [&](int64_t range, int thread) {
    body(partStart(count, ranges, range), partStart(count, ranges, range + 1),
         thread);
  });
}
