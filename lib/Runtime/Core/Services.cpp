//===- Services.cpp - What generated code calls, besides kernels ----------===//

#include "Core/Context.h"
#include "Core/Interrupt.h"
#include "Core/Threads.h"
#include "qfuse-c/Executable.h"

#include <algorithm>

using namespace qfuse::rt;

qfuse_status qfuse_fail(qfuse_context *context, qfuse_status status,
                        const char *message) {
  if (!context)
    return QFUSE_OUT_OF_MEMORY;
  if (status == QFUSE_OK)
    status = QFUSE_INTERNAL_ERROR;
  return context->fail(status, message ? message : qfuse_status_string(status));
}

qfuse_status qfuse_fail_with_values(qfuse_context *context, qfuse_status status,
                                    const char *message, int64_t first,
                                    int64_t second) {
  return guarded(context, [&] {
    std::string text = message ? message : "";
    for (auto [mark, value] :
         {std::pair("{0}", first), std::pair("{1}", second)})
      for (size_t at; (at = text.find(mark)) != std::string::npos;)
        text.replace(at, 3, toString(value));
    qfuse_fail(context, status, text.c_str());
  });
}

void qfuse_locate_failure(qfuse_context *context, const char *location) {
  if (context && context->status && location && *location)
    context->setMessage({location, ": ", context->message});
}

const void *const *qfuse_weights(qfuse_context *context) {
  return context ? context->model.weights.pointers() : nullptr;
}

qfuse_plan *qfuse_plan_get(qfuse_context *context, const char *spec) {
  return qfuse_plan_get_at(context, spec, nullptr);
}

qfuse_plan *qfuse_plan_get_at(qfuse_context *context, const char *spec,
                              const char *location) {
  qfuse_plan *plan = nullptr;
  guarded(context, [&] {
    require(spec, "the spec is missing");
    plan = &context->model.plan(spec, location ? location : "");
  });
  return plan;
}

void *qfuse_alloc(qfuse_context *context, int64_t bytes) {
  void *block = nullptr;
  guarded(context, [&] { block = context->allocate(bytes); });
  return block;
}

void qfuse_free(qfuse_context *context, void *temporary) {
  if (context && temporary)
    context->arena.free(temporary);
}

/// Runs a range in pieces, so that a failed or interrupted call ends soon.
static void runRange(qfuse_context &context, int64_t begin, int64_t end,
                     int64_t cost, qfuse_loop_body body, void *closure) {
  constexpr int64_t elementsPerPiece = 1 << 22;
  int64_t piece = elementsPerPiece / std::max<int64_t>(cost, 1) + 1;
  for (; end - begin > piece; begin += piece) {
    body(closure, begin, begin + piece);
    if (isInterrupted())
      context.fail(QFUSE_INTERRUPTED, "interrupted");
    if (context.status)
      return;
  }
  body(closure, begin, end);
}

qfuse_status qfuse_parallel_for_at(qfuse_context *context, int64_t count,
                                   int64_t cost, qfuse_loop_body body,
                                   void *closure, const char *location) {
  static thread_local bool insideLoop = false;
  return guarded(context, [&] {
    require(body, "a loop has no body");
    if (insideLoop)
      return count > 0 ? body(closure, 0, count) : void();
    int64_t start = context->profiling ? monotonicNanoseconds() : 0;
    qfuse_model &model = context->model;
    parallelRanges(model.options.threads, count, cost,
                   [&](int64_t begin, int64_t end, int) {
                     insideLoop = true;
                     runRange(*context, begin, end, cost, body, closure);
                     insideLoop = false;
                   });
    if (!context->profiling)
      return;
    int64_t duration = monotonicNanoseconds() - start;
    qfuse_plan &plan = model.plan("loop", location ? location : "");
    const qfuse_kernel_record &record =
        model.record(plan, {"none", "generated", "", 0}, /*listed=*/false);
    context->addEvent({&record, start, duration, 0, 0});
  });
}

qfuse_status qfuse_parallel_for(qfuse_context *context, int64_t count,
                                int64_t cost, qfuse_loop_body body,
                                void *closure) {
  return qfuse_parallel_for_at(context, count, cost, body, closure, "");
}
