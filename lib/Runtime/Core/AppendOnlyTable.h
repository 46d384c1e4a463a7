//===- AppendOnlyTable.h - A hash table that reads with no lock -*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_APPENDONLYTABLE_H
#define QFUSE_RUNTIME_CORE_APPENDONLYTABLE_H

#include <atomic>
#include <cstdint>
#include <deque>
#include <stddef.h>
#include <vector>

namespace qfuse::rt {

/// Any thread may call `find` at any time. The caller's lock must keep the
/// other methods apart. Values never move, and last as long as the table.
template <typename T>
class AppendOnlyTable {
public:
  /// The first value with `hash` that `matches`, or null.
  template <typename Predicate>
  T *find(uint64_t hash, Predicate matches) const {
    const Slots *slots = current.load(std::memory_order_acquire);
    if (!slots)
      return nullptr;
    for (size_t i = scatter(hash);; ++i) {
      Node *node =
          (*slots)[i & (slots->size() - 1)].load(std::memory_order_acquire);
      if (!node)
        return nullptr;
      if (node->hash == hash && matches(node->value))
        return &node->value;
    }
  }

  /// Other threads see the value as its constructor left it.
  template <typename... Arguments>
  T &add(uint64_t hash, Arguments &&...arguments) {
    if (generations.empty() || 2 * nodes.size() >= generations.back().size())
      grow();
    Node &node =
        nodes.emplace_back(hash, std::forward<Arguments>(arguments)...);
    place(node);
    return node.value;
  }

  /// Visits the values in the order in which they were added.
  template <typename Visitor>
  void forEach(Visitor visit) const {
    for (const Node &node : nodes)
      visit(node.value);
  }

private:
  struct Node {
    template <typename... Arguments>
    explicit Node(uint64_t hash, Arguments &&...arguments)
        : hash(hash), value(std::forward<Arguments>(arguments)...) {}

    uint64_t hash;
    T value;
  };
  /// A power of two of them, at most half of which are filled.
  using Slots = std::vector<std::atomic<Node *>>;

  /// Addresses serve as hashes, and their low bits are all alike.
  static size_t scatter(uint64_t hash) {
    return hash * 0x9E3779B97F4A7C15 >> 32;
  }

  void place(Node &node) {
    Slots &slots = generations.back();
    size_t i = scatter(node.hash), mask = slots.size() - 1;
    while (slots[i & mask].load(std::memory_order_relaxed))
      ++i;
    slots[i & mask].store(&node, std::memory_order_release);
  }

  void grow() {
    generations.emplace_back(size_t{16} << generations.size());
    for (Node &node : nodes)
      place(node);
    current.store(&generations.back(), std::memory_order_release);
  }

  std::deque<Node> nodes;
  /// Outgrown slots stay, because a reader may still be in them.
  std::deque<Slots> generations;
  std::atomic<const Slots *> current{nullptr};
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_APPENDONLYTABLE_H
