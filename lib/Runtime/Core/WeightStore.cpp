//===- WeightStore.cpp - Weights and their packed copies ------------------===//

#include "Core/WeightStore.h"
#include "Core/Interrupt.h"
#include "Core/Threads.h"

#include <algorithm>

using namespace qfuse::rt;

/// Bounds the cache where a constant is sliced by a dynamic extent.
static constexpr size_t formsPerWeight = 6;

/// Replaces QFUSE_WEIGHT_DISPOSABLE once the contents are gone.
static constexpr int64_t disposed = -1;

/// Replaces QFUSE_WEIGHT_MAPPED once pages have been dropped.
static constexpr int64_t unmapped = -2;

WeightStore::WeightStore(const qfuse_model_options &options, Counters &counters)
    : counters(counters) {
  for (int64_t i = 0; i < options.weight_count; ++i) {
    const qfuse_weight &weight = options.weights[i];
    require(weight.release >= QFUSE_WEIGHT_KEEP &&
                weight.release <= QFUSE_WEIGHT_DISPOSABLE,
            "weight {} has an unknown release mode", i);
    table.push_back(weight.data);
    if (weight.release != QFUSE_WEIGHT_KEEP && weight.bytes > 0)
      releasable.push_back(weight);
  }
  // An empty table is not a failure, so it too has an address.
  table.push_back(nullptr);
  std::sort(releasable.begin(), releasable.end(),
            [](auto &a, auto &b) { return a.data < b.data; });
}

static uint64_t addressOf(const View &source) {
  return reinterpret_cast<uintptr_t>(source.data);
}

const void *WeightStore::find(const View &source,
                              const Packing &packing) const {
  const Entry *found = entries.find(addressOf(source), [&](const Entry &entry) {
    return entry.layout == packing.layout &&
           entry.parameters == packing.parameters &&
           entry.source.dtype == source.dtype &&
           entry.source.extents == source.extents &&
           entry.source.strides == source.strides;
  });
  return found ? found->packed : nullptr;
}

size_t WeightStore::countForms(const View &source) const {
  size_t count = 0;
  entries.find(addressOf(source), [&](const Entry &) {
    ++count;
    return false;
  });
  return count;
}

qfuse_weight *WeightStore::ownerOf(const View &source) {
  auto after = std::upper_bound(
      releasable.begin(), releasable.end(), source.data,
      [](const void *data, auto &weight) { return data < weight.data; });
  if (after == releasable.begin())
    return nullptr;
  qfuse_weight &weight = after[-1];
  const void *end = static_cast<const char *>(weight.data) + weight.bytes;
  return source.data < end ? &weight : nullptr;
}

/// A fault in a file's mapping maps the pages around it too, up to a huge page.
/// So reading one weight brings back parts of those that were dropped before.
static void dropNeighbours(const std::vector<qfuse_weight> &weights,
                           size_t index) {
  constexpr uintptr_t reach = 2 << 20;
  auto isNear = [&](size_t lower, size_t higher) {
    return uintptr_t(weights[higher].data) <
           uintptr_t(weights[lower].data) + weights[lower].bytes + reach;
  };
  size_t first = index, last = index;
  while (first > 0 && isNear(first - 1, index))
    --first;
  while (last + 1 < weights.size() && isNear(index, last + 1))
    ++last;
  for (size_t i = first; i <= last; ++i)
    if (i != index && weights[i].release == unmapped)
      dropPages(weights[i].data, weights[i].bytes);
}

void WeightStore::release(qfuse_weight &owner, const View &source, bool sole) {
  if (owner.release == QFUSE_WEIGHT_DISPOSABLE) {
    if (!sole || source.withoutRepeats().bytes() != owner.bytes)
      return;
    owner.release = disposed;
  }
  int64_t dropped = dropPages(owner.data, owner.bytes);
  if (owner.release != unmapped)
    counters[QFUSE_COUNTER_RELEASED_BYTES] += dropped;
  if (owner.release == disposed || !dropped)
    return;
  owner.release = unmapped;
  dropNeighbours(releasable, &owner - releasable.data());
}

const void *WeightStore::get(const View &source, const Packing &packing,
                             FunctionRef<void(void *)> fill) {
  if (const void *packed = find(source, packing))
    return packed;
  Uninterruptible underLock;
  auto preparing = lockPreparation();
  if (const void *packed = find(source, packing))
    return packed;
  qfuse_weight *owner = ownerOf(source);
  require(!owner || owner->release != disposed,
          "{} was marked disposable, but has a second use", source.name);
  if (countForms(source) >= formsPerWeight)
    return nullptr;

  void *packed = memory.allocate(packing.bytes);
  try {
    fill(packed);
    entries.add(addressOf(source), Entry{source, std::string(packing.layout),
                                         packing.parameters, packed});
  } catch (...) {
    memory.free(packed);
    throw;
  }
  ++counters[QFUSE_COUNTER_WEIGHTS_PACKED];
  counters[QFUSE_COUNTER_PACKED_BYTES] += packing.bytes;
  if (owner)
    release(*owner, source, packing.sole);
  return packed;
}
