//===- Arena.h - Memory that is kept between calls --------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_ARENA_H
#define QFUSE_RUNTIME_CORE_ARENA_H

#include "Core/Retention.h"

#include <cstdint>
#include <vector>

namespace qfuse::rt {

/// Hands out blocks, aligned to 64 bytes, from a few large mappings that use
/// huge pages. A block goes to the first gap that fits, so a repeated sequence
/// of requests gets the same, warm addresses. Each new mapping doubles the
/// capacity; pages take memory only once they are touched.
class Arena {
public:
  Arena() = default;
  Arena(const Arena &) = delete;
  ~Arena() { unmapAll(); }

  void *allocate(int64_t bytes);
  /// Ignores an address that is not a live block.
  void free(void *address) noexcept;
  /// Ends a call: frees every block, and the mappings too if they have long
  /// been far more than calls need.
  void reset() noexcept;

  /// The bytes of all mappings.
  int64_t capacity() const { return mapped; }

private:
  struct Block {
    char *begin, *end;
  };
  struct Chunk {
    char *begin, *end;
    /// In order of address.
    std::vector<Block> live;
    /// How far blocks have reached since the last reset, and at any time.
    int64_t used = 0, touched = 0;

    char *take(int64_t bytes);
  };

  void unmapAll() noexcept;

  std::vector<Chunk> chunks;
  int64_t mapped = 0;
  Retention retention;
};

/// Gives the whole pages within a range back to the system, and returns their
/// size. Pages of a file come back when read; others become zeros.
int64_t dropPages(const void *data, int64_t bytes);

/// Asks for huge pages within a large range, which saves most page faults.
void adviseHugePages(void *data, int64_t bytes);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_ARENA_H
