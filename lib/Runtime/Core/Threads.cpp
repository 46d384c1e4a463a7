//===- Threads.cpp - Parallel loops ---------------------------------------===//

#include "Core/Threads.h"
#include "Core/Team.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <pthread.h>
#include <vector>

// GNU OpenMP's stable interface, called directly because clang's pragmas would
// bring in a second OpenMP library.
extern "C" {
void GOMP_parallel(void (*body)(void *), void *data, unsigned threads,
                   unsigned flags);
int omp_get_thread_num(void);
int omp_get_max_threads(void);
void omp_set_num_threads(int threads);
int omp_in_parallel(void);
int omp_pause_resource_all(int kind);
}

using namespace qfuse::rt;

static std::mutex preparationMutex, stateMutex;

static thread_local std::unique_ptr<Team> ownTeam;
static thread_local bool insideLoop = false;
/// How many more loops run on OpenMP's team, because oneDNN has just used it.
static thread_local int openMPLoops = 0;
/// The largest OpenMP team that this thread is known to be able to start.
static thread_local int provenTeam = 1;
/// Whether this thread's OpenMP team did not survive a fork.
static thread_local bool teamLost = false;

std::unique_lock<std::mutex> qfuse::rt::lockPreparation() {
  return std::unique_lock(preparationMutex);
}

std::unique_lock<std::mutex> qfuse::rt::lockState() {
  return std::unique_lock(stateMutex);
}

// OpenMP in a child would wait for ever on the workers of the forking thread,
// which it does not inherit. So they are dismissed first, and each side starts
// new ones.
static thread_local bool teamDismissed = false;

static void beforeFork() {
  constexpr int softPause = 1;
  teamDismissed = !teamLost && omp_pause_resource_all(softPause) == 0;
  provenTeam = 1;
  preparationMutex.lock();
  stateMutex.lock();
}

static void afterFork() {
  stateMutex.unlock();
  preparationMutex.unlock();
}

[[maybe_unused]] static const int forkHandlers =
    pthread_atfork(beforeFork, afterFork, [] {
      teamLost = !teamDismissed;
      // Our own workers are gone too, and cannot be joined.
      [[maybe_unused]] static Team *volatile abandoned;
      abandoned = ownTeam.release();
      afterFork();
    });

/// How many of `wanted` more threads the system grants. OpenMP ends the process
/// if it is refused one.
static int probeThreads(int wanted) {
  pthread_t threads[QFUSE_MAX_THREADS];
  std::mutex gate;
  auto wait = [](void *gate) -> void * {
    std::lock_guard pass(*static_cast<std::mutex *>(gate));
    return nullptr;
  };
  int started = 0;
  gate.lock();
  while (started < wanted &&
         pthread_create(&threads[started], nullptr, wait, &gate) == 0)
    ++started;
  gate.unlock();
  for (int i = 0; i < started; ++i)
    pthread_join(threads[i], nullptr);
  return started;
}

int qfuse::rt::usableThreads(int wanted) {
  if (wanted <= 1 || teamLost || insideLoop || omp_in_parallel())
    return 1;
  if (wanted > provenTeam)
    provenTeam += probeThreads(wanted - provenTeam);
  return std::min(wanted, provenTeam);
}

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
        while (run.next.load(std::memory_order_relaxed) < run.end) {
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
    for (int64_t task = 0; task < count; ++task)
      body(task, 0);
    return;
  }

  Loop loop{body, std::vector<Run>(threads)};
  for (int thread = 0; thread < threads; ++thread) {
    loop.runs[thread].next.store(partStart(count, threads, thread),
                                 std::memory_order_relaxed);
    loop.runs[thread].end = partStart(count, threads, thread + 1);
  }
  if (openMPLoops) {
    --openMPLoops;
    GOMP_parallel(
        [](void *loop) {
          static_cast<Loop *>(loop)->work(omp_get_thread_num());
        },
        &loop, usableThreads(threads), 0);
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

ThreadScope::ThreadScope(int threads) : previous(omp_get_max_threads()) {
  threads = usableThreads(threads);
  omp_set_num_threads(threads);
  if (threads > 1)
    openMPLoops = 64;
}

ThreadScope::~ThreadScope() { omp_set_num_threads(previous); }
