//===- ShapeCache.h - A bounded cache of primitives -------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_SHAPECACHE_H
#define QFUSE_RUNTIME_CORE_SHAPECACHE_H

#include "Core/Counters.h"
#include "Core/Support.h"

#include <list>
#include <memory>
#include <unordered_map>

namespace qfuse::rt {

/// Keeps the most recently used primitives of a model. Call sites with equal
/// keys share one.
class ShapeCache {
public:
  static constexpr size_t capacity = 512;
  using Object = std::shared_ptr<const void>;

  explicit ShapeCache(Counters &counters) : counters(counters) {}

  /// `make` runs under the preparation lock, so it must not pack weights.
  Object get(const std::string &key, FunctionRef<Object()> make);

private:
  Object find(const std::string &key);

  using Entries = std::list<std::pair<std::string, Object>>;
  Counters &counters;
  /// The most recently used comes first.
  Entries entries;
  std::unordered_map<std::string_view, Entries::iterator> index;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_SHAPECACHE_H
