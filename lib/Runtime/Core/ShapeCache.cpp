//===- ShapeCache.cpp - A bounded cache of primitives ---------------------===//

#include "Core/ShapeCache.h"
#include "Core/Threads.h"

using namespace qfuse::rt;

ShapeCache::Object ShapeCache::find(const std::string &key) {
  auto lock = lockState();
  auto found = index.find(key);
  if (found == index.end())
    return nullptr;
  entries.splice(entries.begin(), entries, found->second);
  return found->second->second;
}

ShapeCache::Object ShapeCache::get(const std::string &key,
                                   FunctionRef<Object()> make) {
  if (Object object = find(key))
    return object;
  auto preparing = lockPreparation();
  if (Object object = find(key))
    return object;
  Entries made = {{key, make()}}, evicted;
  ++counters[QFUSE_COUNTER_PRIMITIVES_CREATED];

  auto lock = lockState();
  index.emplace(made.front().first, made.begin());
  entries.splice(entries.begin(), made);
  if (entries.size() > capacity) {
    index.erase(entries.back().first);
    evicted.splice(evicted.end(), entries, std::prev(entries.end()));
  }
  counters[QFUSE_COUNTER_PRIMITIVES_CACHED] = entries.size();
  return entries.front().second;
}
