//===- Arena.cpp - Memory that is kept between calls ----------------------===//

#include "Core/Arena.h"
#include "Core/Support.h"

#include <algorithm>
#include <sys/mman.h>
#include <unistd.h>

#ifdef QFUSE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
static constexpr int64_t guardBytes = 64;
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) (void)(address)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) (void)(address)
static constexpr int64_t guardBytes = 0;
#endif

using namespace qfuse::rt;

static constexpr int64_t hugePage = 2 << 20;
static constexpr int64_t firstChunk = 32 << 20;
static constexpr int64_t largestBlock = int64_t(1) << 46;

/// Maps `bytes` at a multiple of the huge page size, or returns null.
static char *mapAligned(int64_t bytes) {
  void *mapping = mmap(nullptr, bytes + hugePage, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  int64_t head = -reinterpret_cast<uintptr_t>(mapping) % hugePage;
  char *aligned = static_cast<char *>(mapping) + head;
  if (head)
    munmap(mapping, head);
  munmap(aligned + bytes, hugePage - head);
  return aligned;
}

void Arena::unmapAll() noexcept {
  for (Chunk &chunk : chunks) {
    ASAN_UNPOISON_MEMORY_REGION(chunk.begin, chunk.end - chunk.begin);
    munmap(chunk.begin, chunk.end - chunk.begin);
  }
  chunks.clear();
  mapped = 0;
}

char *Arena::Chunk::take(int64_t bytes) {
  int64_t size = roundUp(std::max<int64_t>(bytes, 1), 64) + guardBytes;
  char *gap = begin;
  auto next = live.begin();
  for (; next != live.end() && next->begin - gap < size; ++next)
    gap = next->end;
  if (end - gap < size)
    return nullptr;
  live.insert(next, {gap, gap + size});
  used = std::max(used, gap + size - begin);
  ASAN_UNPOISON_MEMORY_REGION(gap, bytes);
  return gap;
}

void *Arena::allocate(int64_t bytes) {
  if (bytes < 0 || bytes > largestBlock)
    throwError(QFUSE_OUT_OF_MEMORY, "the size of an allocation overflows");
  for (Chunk &chunk : chunks)
    if (char *block = chunk.take(bytes))
      return block;

  chunks.reserve(chunks.size() + 1);
  int64_t needed = roundUp(bytes + 64 + guardBytes, hugePage);
  for (int64_t size : {std::max({needed, mapped, firstChunk}), needed}) {
    char *begin = mapAligned(size);
    if (!begin)
      continue;
    // A small model should not pay for a huge page.
    int64_t small = chunks.empty() && bytes < hugePage / 8 ? hugePage : 0;
    madvise(begin + small, size - small, MADV_HUGEPAGE);
    ASAN_POISON_MEMORY_REGION(begin, size);
    chunks.push_back({begin, begin + size, {}});
    mapped += size;
    return chunks.back().take(bytes);
  }
  throwError(QFUSE_OUT_OF_MEMORY, "cannot allocate {} bytes",
             {toString(bytes)});
}

void Arena::free(void *address) noexcept {
  for (Chunk &chunk : chunks) {
    auto block = std::lower_bound(
        chunk.live.begin(), chunk.live.end(), address,
        [](Block &block, void *address) { return block.begin < address; });
    if (block != chunk.live.end() && block->begin == address) {
      ASAN_POISON_MEMORY_REGION(block->begin, block->end - block->begin);
      chunk.live.erase(block);
      return;
    }
  }
}

void Arena::reset() noexcept {
  int64_t needed = 0, held = 0;
  for (Chunk &chunk : chunks) {
    for (Block &block : chunk.live)
      ASAN_POISON_MEMORY_REGION(block.begin, block.end - block.begin);
    chunk.live.clear();
    chunk.touched = std::max(chunk.touched, chunk.used);
    held += chunk.touched;
    needed += std::exchange(chunk.used, 0);
  }
  if (retention.shouldRelease(needed, held))
    unmapAll();
}

int64_t qfuse::rt::dropPages(const void *data, int64_t bytes) {
  uintptr_t page = sysconf(_SC_PAGESIZE);
  int64_t head = -reinterpret_cast<uintptr_t>(data) % page;
  if (bytes <= head)
    return 0;
  int64_t size = (bytes - head) / page * page;
  char *begin = const_cast<char *>(static_cast<const char *>(data)) + head;
  return madvise(begin, size, MADV_DONTNEED) == 0 ? size : 0;
}

void qfuse::rt::adviseHugePages(void *data, int64_t bytes) {
  int64_t head = -reinterpret_cast<uintptr_t>(data) % hugePage;
  if (bytes >= head + hugePage)
    madvise(static_cast<char *>(data) + head,
            (bytes - head) / hugePage * hugePage, MADV_HUGEPAGE);
}
