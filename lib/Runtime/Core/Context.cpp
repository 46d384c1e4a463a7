//===- Context.cpp - The state of one call at a time ----------------------===//

#include "Core/Context.h"
#include "Core/Interrupt.h"

#include <algorithm>
#include <chrono>
#include <cstring>

using namespace qfuse::rt;

qfuse_context::~qfuse_context() {
  model.counters[QFUSE_COUNTER_TEMPORARY_BYTES] -= arena.capacity();
}

qfuse_status qfuse_context::fail(qfuse_status failure, std::string_view text,
                                 const qfuse_plan *where) noexcept {
  qfuse_status earlier = QFUSE_OK;
  if (!status.compare_exchange_strong(earlier, failure))
    return earlier;
  if (where)
    setMessage({where->op, where->location.empty() ? "" : " at ",
                where->location, ": ", text});
  else
    setMessage({text});
  return failure;
}

void qfuse_context::setMessage(
    std::initializer_list<std::string_view> pieces) noexcept {
  char joined[sizeof(message)];
  size_t length = 0;
  for (std::string_view piece : pieces) {
    // A long location must leave room for the cause.
    size_t count = std::min(
        {piece.size(), sizeof(joined) / 2, sizeof(joined) - 1 - length});
    // A cut must not fall inside a UTF-8 sequence.
    while (count && count < piece.size() && (piece[count] & 0xC0) == 0x80)
      --count;
    length += piece.copy(joined + length, count);
  }
  joined[length] = 0;
  std::memcpy(message, joined, length + 1);
}

void *qfuse_context::allocate(int64_t bytes) {
  int64_t before = arena.capacity();
  void *block = arena.allocate(bytes);
  if (int64_t growth = arena.capacity() - before) {
    ++model.counters[QFUSE_COUNTER_ALLOCATIONS];
    model.counters[QFUSE_COUNTER_TEMPORARY_BYTES] += growth;
  }
  return block;
}

void qfuse_context::addEvent(const qfuse_profile_event &event) {
  constexpr size_t limit = 1000000;
  if (events.size() < limit)
    events.push_back(event);
}

qfuse_status qfuse::rt::guarded(qfuse_context *context,
                                FunctionRef<void()> body,
                                const qfuse_plan *where) noexcept {
  if (qfuse_status status = qfuse_context_status(context))
    return status;
  try {
    checkInterrupt();
    body();
    return context->status;
  } catch (const Error &error) {
    return context->fail(error.status, error.message, where);
  } catch (const std::bad_alloc &) {
    return context->fail(QFUSE_OUT_OF_MEMORY, "out of memory", where);
  } catch (const std::exception &error) {
    return context->fail(QFUSE_INTERNAL_ERROR, error.what(), where);
  } catch (...) {
    return context->fail(QFUSE_INTERNAL_ERROR, "unknown exception", where);
  }
}

int64_t qfuse::rt::monotonicNanoseconds() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

qfuse_status qfuse_context_create(qfuse_model *model, qfuse_context **context) {
  if (!model || !context)
    return QFUSE_INVALID_ARGUMENT;
  *context = new (std::nothrow) qfuse_context(*model);
  return *context ? QFUSE_OK : QFUSE_OUT_OF_MEMORY;
}

void qfuse_context_destroy(qfuse_context *context) { delete context; }

qfuse_context *qfuse_default_context(void) {
  try {
    // Never destroyed, because other threads may outlive static destructors.
    static qfuse_model *model = new qfuse_model(qfuse_model_options{});
    static thread_local qfuse_context context(*model);
    return &context;
  } catch (const std::exception &) {
    return nullptr;
  }
}

qfuse_model *qfuse_context_model(qfuse_context *context) {
  return context ? &context->model : nullptr;
}

void qfuse_context_reset(qfuse_context *context) {
  if (!context)
    return;
  int64_t before = context->arena.capacity();
  context->arena.reset();
  if (int64_t released = before - context->arena.capacity())
    context->model.counters[QFUSE_COUNTER_TEMPORARY_BYTES] -= released;
  if (context->outputBytes)
    ageSpareOutputs(std::exchange(context->outputBytes, 0));
  context->message[0] = 0;
  context->status = QFUSE_OK;
}

qfuse_status qfuse_context_status(qfuse_context *context) {
  return context ? context->status.load() : QFUSE_OUT_OF_MEMORY;
}

const char *qfuse_context_message(qfuse_context *context) {
  return context ? context->message : "there is no context";
}

void qfuse_context_set_profiling(qfuse_context *context, int32_t enabled) {
  if (!context)
    return;
  context->profiling = enabled;
  if (enabled)
    context->events.clear();
}

const qfuse_profile_event *qfuse_context_profile(qfuse_context *context,
                                                 int64_t *count) {
  if (count)
    *count = context ? context->events.size() : 0;
  return context ? context->events.data() : nullptr;
}
