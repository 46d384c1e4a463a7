//===- ThreadPool.h - Lends our threads to oneDNN ---------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_ONEDNN_THREADPOOL_H
#define QFUSE_RUNTIME_ONEDNN_THREADPOOL_H

#include "Core/Interrupt.h"
#include "Core/Threads.h"

#include <oneapi/dnnl/dnnl_threadpool.hpp>

namespace qfuse::rt::onednn {

/// oneDNN never waits for one task of a pool inside another, so it does not
/// matter how many of the threads turn up.
class ThreadPool final : public dnnl::threadpool_interop::threadpool_iface {
public:
  explicit ThreadPool(int threads) : threads(threads) {}

  int get_num_threads() const override { return threads; }
  bool get_in_parallel() const override { return insideParallelLoop(); }
  uint64_t get_flags() const override { return 0; }
  void parallel_for(int count,
                    const std::function<void(int, int)> &body) override {
    parallelFor(threads, count, [&](int64_t task, int) { body(task, count); });
  }
  void wait() override {}

private:
  int threads;
  /// No exception may pass through oneDNN.
  Uninterruptible withinOneDNN;
};

} // namespace qfuse::rt::onednn

#endif // QFUSE_RUNTIME_ONEDNN_THREADPOOL_H
