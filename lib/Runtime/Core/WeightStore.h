//===- WeightStore.h - Weights and their packed copies ----------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_WEIGHTSTORE_H
#define QFUSE_RUNTIME_CORE_WEIGHTSTORE_H

#include "Core/AppendOnlyTable.h"
#include "Core/Arena.h"
#include "Core/Counters.h"
#include "Core/View.h"

namespace qfuse::rt {

/// Describes the packed form of a weight.
struct Packing {
  /// Names the form. It must differ wherever the packed bytes may.
  std::string_view layout;
  int64_t bytes;
  /// Whether this call site will never read the original again, for any shape.
  /// Only then is a disposable original given up.
  bool sole;
  /// Whatever else the packed bytes depend on, such as a group count.
  Dims parameters = {};
};

class WeightStore {
public:
  WeightStore(const qfuse_model_options &options, Counters &counters);

  const void *const *pointers() const { return table.data(); }

  /// The packed copy of a constant, which `fill` writes on first use. Null if
  /// the same data already has too many forms to keep another.
  const void *get(const View &source, const Packing &packing,
                  FunctionRef<void(void *packed)> fill);

private:
  struct Entry {
    View source;
    std::string layout;
    Dims parameters;
    const void *packed;
  };

  const void *find(const View &source, const Packing &packing) const;
  size_t countForms(const View &source) const;
  qfuse_weight *ownerOf(const View &source);
  void release(qfuse_weight &owner, const View &source, bool sole);

  Counters &counters;
  std::vector<const void *> table;
  /// The weights whose pages may be dropped, in order of address.
  std::vector<qfuse_weight> releasable;
  /// Hashed by the address of the source, and added to under lockPreparation().
  AppendOnlyTable<Entry> entries;
  Arena memory;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_WEIGHTSTORE_H
