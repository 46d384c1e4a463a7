//===- Interrupt.h - Ending a call early ------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_INTERRUPT_H
#define QFUSE_RUNTIME_CORE_INTERRUPT_H

namespace qfuse::rt {

/// Whether this thread's host wants its call to end. It takes a few
/// nanoseconds, but now and then it runs the host's code, so no lock may be
/// held.
bool isInterrupted() noexcept;

/// Fails with QFUSE_INTERRUPTED if so.
void checkInterrupt();

/// While one exists, `isInterrupted` is false on its thread and asks nobody.
struct Uninterruptible {
  Uninterruptible();
  Uninterruptible(const Uninterruptible &) = delete;
  ~Uninterruptible();
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_INTERRUPT_H
