//===- Context.h - The state of one call at a time --------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_CONTEXT_H
#define QFUSE_RUNTIME_CORE_CONTEXT_H

#include "Core/Model.h"

struct qfuse_context {
  explicit qfuse_context(qfuse_model &model) : model(model) {}
  ~qfuse_context();

  /// Keeps the first failure, and returns the status. Safe from any thread.
  qfuse_status fail(qfuse_status failure, std::string_view text,
                    const qfuse_plan *where = nullptr) noexcept;
  /// Joins the pieces, as far as they fit. One may be the present message.
  void setMessage(std::initializer_list<std::string_view> pieces) noexcept;
  void *allocate(int64_t bytes);
  void addEvent(const qfuse_profile_event &event);

  qfuse_model &model;
  qfuse::rt::Arena arena;
  /// The size of the outputs that were made since the last reset.
  int64_t outputBytes = 0;
  std::atomic<qfuse_status> status{QFUSE_OK};
  char message[2048] = "";
  bool profiling = false;
  std::vector<qfuse_profile_event> events;
  /// The key and the primitive that each call site used last in this context,
  /// which a repeated shape finds without the model's lock.
  std::unordered_map<const void *,
                     std::pair<std::string, qfuse::rt::ShapeCache::Object>>
      primitives;
};

namespace qfuse::rt {

/// Runs `body` unless the context has failed or the host interrupts, and turns
/// what it throws into the context's status. Every entry point that can fail
/// goes through this.
qfuse_status guarded(qfuse_context *context, FunctionRef<void()> body,
                     const qfuse_plan *where = nullptr) noexcept;

int64_t monotonicNanoseconds();

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_CONTEXT_H
