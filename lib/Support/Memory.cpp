//===- Memory.cpp - Running out of memory as an error ---------------------===//

#include "Memory.h"

#include "llvm/Support/MathExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <exception>
#include <new>
#include <sys/mman.h>
#include <unistd.h>

using namespace llvm;
using namespace mlir::qfuse;

/// What a step allocates whatever the model: dialects, patterns, the target.
static constexpr uint64_t kMargin = 32 << 20;

/// Off the main thread, glibc's heap grows by mappings of this size.
static constexpr uint64_t kThreadHeap = 128 << 20;

static thread_local uint64_t reserved = 0;
static thread_local uint64_t shortages = 0;

Error mlir::qfuse::outOfMemory(uint64_t bytes) {
  ++shortages;
  return createStringError(std::make_error_code(std::errc::not_enough_memory),
                           "out of memory: cannot get " +
                               Twine(divideCeil(bytes, 1 << 20)) + " MiB more");
}

Error mlir::qfuse::checkMemory(uint64_t bytes) {
  bytes = SaturatingAdd(bytes, reserved, kMargin,
                        gettid() == getpid() ? 0 : kThreadHeap);
  // The limits on address space, on data and on commitment all apply to this
  // mapping, which uses no page.
  void *room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED)
    return outOfMemory(bytes);
  munmap(room, bytes);
  return Error::success();
}

Error mlir::qfuse::withMemory(uint64_t bytes, function_ref<Error()> action) {
  SaveAndRestore held(reserved, SaturatingAdd(reserved, bytes));
  if (Error error = checkMemory(0))
    return error;
  return action();
}

bool mlir::qfuse::catchBadAlloc(function_ref<void()> action) {
  // A thread's first exception would itself allocate the state that this reads.
  [[maybe_unused]] volatile int pending = std::uncaught_exceptions();
  try {
    action();
    return true;
  } catch (const std::bad_alloc &) {
    return false;
  }
}

ShortageWatch::ShortageWatch() : earlier(shortages) {}

bool ShortageWatch::ranOut() const { return shortages != earlier; }
