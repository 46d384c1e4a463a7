//===- Threads.h - Parallel loops -------------------------------*- C++ -*-===//
//
// Every loop runs on the calling thread's Team: those of our kernels, those of
// generated code and those of oneDNN.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_CORE_THREADS_H
#define QFUSE_RUNTIME_CORE_THREADS_H

#include "Core/Support.h"

#include <mutex>

namespace qfuse::rt {

/// Whether this thread is in the body of a parallel loop, where another one
/// runs serially.
bool insideParallelLoop();

/// Calls `body(task, thread)` for each task in [0, count), with `thread` below
/// `threads`. Each thread starts on its own run of consecutive tasks, and then
/// helps the others. An exception from a body ends the loop and is thrown again
/// afterwards, and so does the host's interrupt.
void parallelFor(int threads, int64_t count,
                 FunctionRef<void(int64_t task, int thread)> body);

/// Calls `body(begin, end, thread)` on ranges that cover [0, count). `cost` is
/// about the elements that one iteration touches; small loops stay serial.
void parallelRanges(
    int threads, int64_t count, int64_t cost,
    FunctionRef<void(int64_t begin, int64_t end, int thread)> body);

/// The runtime's only two locks. `fork` takes both, so that a child finds them
/// free. The first is for making what is made once, which may take long; the
/// second is for a moment's bookkeeping, and may be taken under the first.
std::unique_lock<std::mutex> lockPreparation();
std::unique_lock<std::mutex> lockState();

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_THREADS_H
