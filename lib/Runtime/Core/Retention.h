//===- Retention.h - When to give kept memory back --------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_RETENTION_H
#define QFUSE_RUNTIME_CORE_RETENTION_H

#include <chrono>
#include <cstdint>

namespace qfuse::rt {

/// Fresh pages are slow, so memory is kept between calls. It goes back once
/// several calls in a row have needed half of it at most. If it is soon wanted
/// again, the next wait is twice that gap, so sizes that alternate pay once.
class Retention {
public:
  /// Notes a call that needed `needed` of the `held` bytes. If this is true,
  /// the caller gives them back.
  bool shouldRelease(int64_t needed, int64_t held) noexcept;

private:
  using Clock = std::chrono::steady_clock;
  static constexpr int64_t firstPatience = 4;

  struct Use {
    int64_t call = 0, bytes = 0;
    Clock::time_point time;
  };

  int64_t calls = 0, patience = firstPatience;
  /// The last call that needed what is held, and what was last given back.
  Use last, released;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_RETENTION_H
