//===- Interrupt.cpp - Ending a call early --------------------------------===//

#include "Core/Interrupt.h"
#include "Core/Support.h"
#include "qfuse-c/Executable.h"

#include <ctime>

using namespace qfuse::rt;

/// Asking may be slow: Python has to wait for its interpreter's lock.
static constexpr int64_t millisecondsBetweenChecks = 100;

namespace {
struct Watch {
  qfuse_interrupt_check check;
  void *user;
  int64_t due;
  int suspensions;
};
} // namespace

static thread_local Watch watch;

static int64_t coarseMilliseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void qfuse_set_interrupt_check(qfuse_interrupt_check check, void *user) {
  watch.check = check;
  watch.user = user;
  watch.due = coarseMilliseconds() + millisecondsBetweenChecks;
}

bool qfuse::rt::isInterrupted() noexcept {
  if (!watch.check || watch.suspensions || coarseMilliseconds() < watch.due)
    return false;
  if (watch.check(watch.user))
    return true;
  watch.due = coarseMilliseconds() + millisecondsBetweenChecks;
  return false;
}

int32_t qfuse_is_interrupted(void) { return isInterrupted(); }

void qfuse::rt::checkInterrupt() {
  if (isInterrupted())
    throwError(QFUSE_INTERRUPTED, "interrupted");
}

Uninterruptible::Uninterruptible() { ++watch.suspensions; }

Uninterruptible::~Uninterruptible() { --watch.suspensions; }
