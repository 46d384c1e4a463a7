//===- ShapeCache.cpp - A bounded cache of primitives ---------------------===//

#include "Core/ShapeCache.h"
#include "Core/Threads.h"

#include <algorithm>

using namespace qfuse::rt;

ShapeCache::Object ShapeCache::use(const void *site, const std::string &key,
                                   Object made) {
  // Declared first, so that it is destroyed after the lock is released.
  Object evicted;
  auto lock = lockState();
  auto &recent = used[site];
  recent.reserve(shapesPerSite + 1);
  auto found = made ? entries.emplace(key, Entry{std::move(made)}).first
                    : entries.find(key);
  if (found == entries.end())
    return nullptr;
  if (auto at = std::find(recent.begin(), recent.end(), &*found);
      at != recent.end())
    recent.erase(at);
  else
    ++found->second.sites;
  recent.push_back(&*found);
  if (recent.size() > shapesPerSite) {
    auto &[oldKey, old] = *recent.front();
    recent.erase(recent.begin());
    if (!--old.sites) {
      evicted = std::move(old.object);
      entries.erase(entries.find(oldKey));
    }
  }
  counters[QFUSE_COUNTER_PRIMITIVES_CACHED] = entries.size();
  return found->second.object;
}

ShapeCache::Object ShapeCache::get(const void *site, size_t quota,
                                   const std::string &key,
                                   FunctionRef<Object()> make) {
  if (Object object = use(site, key, nullptr))
    return object;
  if (auto lock = lockState(); quota && used[site].size() >= quota)
    return nullptr;
  auto preparing = lockPreparation();
  if (Object object = use(site, key, nullptr))
    return object;
  Object made = make();
  ++counters[QFUSE_COUNTER_PRIMITIVES_CREATED];
  return use(site, key, std::move(made));
}
