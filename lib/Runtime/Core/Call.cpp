//===- Call.cpp - One call of a kernel ------------------------------------===//

#include "Core/Call.h"

#include <algorithm>

using namespace qfuse::rt;

Call::~Call() {
  for (void *block : temporaries)
    context.arena.free(block);
}

View Call::operand(const qfuse_tensor *tensor, const char *name) {
  View view = View::of(tensor, name);
  if (context.profiling)
    bytes += view.withoutRepeats().bytes();
  return view;
}

void *Call::allocateBytes(int64_t size) {
  void *&block = temporaries.emplace_back();
  return block = context.allocate(size);
}

void Call::release(void *block) {
  auto found = std::find(temporaries.begin(), temporaries.end(), block);
  if (found == temporaries.end())
    return;
  context.arena.free(block);
  temporaries.erase(found);
}

View Call::temporary(qfuse_dtype dtype, const Dims &extents) {
  View view = View::dense(nullptr, dtype, extents);
  view.data = allocateBytes(view.bytes());
  return view;
}

const void *Call::packed(const View &source, const Packing &packing,
                         FunctionRef<void(void *)> fill) {
  if (source.constant) {
    // What happens once is not part of how this call site runs.
    int64_t flags = choice.flags;
    const void *kept = model().weights.get(source, packing, fill);
    choice.flags = flags;
    if (kept)
      return kept;
  }
  void *block = allocateBytes(packing.bytes);
  fill(block);
  return block;
}

ShapeCache::Object Call::primitive(const void *weights, size_t quota,
                                   const std::string &key,
                                   FunctionRef<ShapeCache::Object()> make) {
  const void *site = weights ? weights : &plan;
  auto &last = context.primitives[site];
  if (!last.second || last.first != key)
    last = std::pair(key, model().primitives.get(site, quota, key, make));
  return last.second;
}

void Call::useOwn(std::string_view name, std::string_view reason) {
  choice.implementation.assign("qfuse:").append(name).append(":").append(
      qfuse_isa());
  if (!reason.empty())
    choice.reason = reason;
}

void Call::noteReorder() {
  choice.flags |= QFUSE_KERNEL_REORDERED;
  ++model().counters[QFUSE_COUNTER_REORDERS];
}

static int64_t saturate(double value) { return std::min(value, 9e18); }

qfuse_status qfuse::rt::runKernel(qfuse_context *context, qfuse_plan *plan,
                                  const char *op,
                                  FunctionRef<void(Call &)> kernel) noexcept {
  auto run = [&] {
    require(plan, "qfuse_{} was given no plan", op);
    require(plan->op == op, "this plan was given to qfuse_{}", op);
    int64_t start = context->profiling ? monotonicNanoseconds() : 0;
    Call call(*context, *plan);
    kernel(call);
    if (call.choice.implementation.empty())
      return;
    const qfuse_kernel_record &record =
        context->model.record(*plan, call.choice, /*listed=*/true);
    if (context->profiling)
      context->addEvent({&record, start, monotonicNanoseconds() - start,
                         saturate(call.operations), saturate(call.bytes)});
  };
  return guarded(context, run, plan);
}
