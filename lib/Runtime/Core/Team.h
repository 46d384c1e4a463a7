//===- Team.h - The workers of one calling thread ---------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_TEAM_H
#define QFUSE_RUNTIME_CORE_TEAM_H

#include "Core/Support.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace qfuse::rt {

/// Workers that help their owner with a job if they get there in time. The
/// owner waits only for those that did, so a worker that is asleep or has lost
/// its core to another process holds nothing up.
class Team {
public:
  using Job = FunctionRef<void(int thread)>;

  Team() = default;
  Team(const Team &) = delete;
  ~Team();

  /// Calls `job(0)`, while any of the workers 1 to `threads - 1` may call it
  /// too. The job must not throw, and must be done when those calls return.
  void run(int threads, Job job);

private:
  struct Worker {
    std::thread thread;
    std::condition_variable alarm;
    std::atomic<bool> asleep{false};
  };

  void grow(int count);
  void serve(Worker &self, int index);

  /// From the top: the job's number, its thread count (0 once it takes no more
  /// helpers), and how many are inside it.
  alignas(64) std::atomic<uint64_t> state{0};
  const Job *current = nullptr;
  std::atomic<int> ownerProcessor{0};
  std::atomic<bool> stopping{false};

  alignas(64) std::mutex sleeping;
  std::deque<Worker> workers;
  /// The most workers that were ever asked for.
  int requested = 0;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_TEAM_H
