//===- Outputs.cpp - The memory of results --------------------------------===//
//
// An output is one block from malloc: its extents, its strides, then its data.
//
//===----------------------------------------------------------------------===//

#include "Core/Outputs.h"
#include "Core/Context.h"
#include "Core/Threads.h"

#include <algorithm>
#include <cstdlib>
#include <malloc.h>

using namespace qfuse::rt;

/// Smaller blocks are left to malloc, and larger ones are not worth holding.
static constexpr size_t smallestSpare = 4 << 20, largestSpare = 256 << 20;

/// The newest comes first. Both are guarded by lockState().
static std::array<void *, 2> spares;
static int64_t liveModels = 0;

OutputRecycling::OutputRecycling() {
  auto lock = lockState();
  ++liveModels;
}

OutputRecycling::~OutputRecycling() {
  auto lock = lockState();
  --liveModels;
  auto dropped = std::exchange(spares, {});
  lock.unlock();
  for (void *block : dropped)
    std::free(block);
}

static void *allocateBlock(size_t bytes) {
  if (bytes >= smallestSpare) {
    auto lock = lockState();
    for (void *&spare : spares)
      if (size_t size = malloc_usable_size(spare);
          size >= bytes && size / 2 < bytes)
        return std::exchange(spare, nullptr);
  }
  void *block = std::malloc(bytes);
  if (!block)
    throwError(QFUSE_OUT_OF_MEMORY, "cannot allocate an output of {} bytes",
               {toString(bytes)});
  adviseHugePages(block, bytes);
  return block;
}

static void freeBlock(void *block) {
  if (size_t size = malloc_usable_size(block);
      size >= smallestSpare && size <= largestSpare) {
    auto lock = lockState();
    for (size_t i = 0; liveModels && block && i < spares.size(); ++i)
      std::swap(block, spares[i]);
  }
  std::free(block);
}

qfuse_status qfuse_output_alloc(qfuse_context *context, qfuse_dtype dtype,
                                int64_t rank, const int64_t *extents,
                                qfuse_tensor *output) {
  return guarded(context, [&] {
    int64_t size = qfuse_dtype_size(dtype);
    require(output && size && rank >= 0 && (extents || !rank),
            "an output has no record, type or extents");
    int64_t span = 1, count = 1;
    for (int64_t axis = 0; axis < rank; ++axis) {
      require(extents[axis] >= 0, "an output has the negative extent {}",
              extents[axis]);
      span = checkedProduct({span, std::max<int64_t>(extents[axis], 1)});
      count *= extents[axis];
    }
    int64_t bytes = checkedProduct({count, size, 2}) / 2;
    size_t header = 2 * rank * sizeof(int64_t), space = bytes + 64;
    auto *block = static_cast<int64_t *>(allocateBlock(header + space));
    for (int64_t axis = 0; axis < rank; ++axis) {
      span /= std::max<int64_t>(extents[axis], 1);
      block[axis] = extents[axis];
      block[rank + axis] = span;
    }
    void *data = block + 2 * rank;
    *output = {std::align(64, bytes, data, space),
               dtype,
               0,
               rank,
               block,
               block + rank};
  });
}

void qfuse_output_free(qfuse_tensor *output) {
  if (output)
    freeBlock(const_cast<int64_t *>(std::exchange(*output, {}).extents));
}
