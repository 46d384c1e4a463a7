//===- ShapeCache.h - A bounded cache of primitives -------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_SHAPECACHE_H
#define QFUSE_RUNTIME_CORE_SHAPECACHE_H

#include "Core/Counters.h"
#include "Core/Support.h"

#include <memory>
#include <unordered_map>
#include <vector>

namespace qfuse::rt {

/// Keeps the primitives that each call site of a model used last, so that
/// memory follows the model's size and not the number of shapes that it has
/// seen. Call sites with equal keys share one.
class ShapeCache {
public:
  static constexpr size_t shapesPerSite = 16;
  using Object = std::shared_ptr<const void>;

  explicit ShapeCache(Counters &counters) : counters(counters) {}

  /// `make` runs under the preparation lock, so it must not pack weights. With
  /// a `quota`, a site that holds so many objects makes no more, and gets null.
  Object get(const void *site, size_t quota, const std::string &key,
             FunctionRef<Object()> make);

private:
  struct Entry {
    Object object;
    int64_t sites = 0;
  };
  using Entries = std::unordered_map<std::string, Entry>;

  /// Marks the entry of `key` as the last that `site` used, after making it
  /// from `made` if there is none. Null if there is neither.
  Object use(const void *site, const std::string &key, Object made);

  Counters &counters;
  Entries entries;
  /// The most recently used comes last.
  std::unordered_map<const void *, std::vector<Entries::value_type *>> used;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_SHAPECACHE_H
