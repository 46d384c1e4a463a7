//===- Outputs.cpp - The memory of results --------------------------------===//
//
// An output is one block from malloc: its extents, its strides, then its data,
// unless the host has a place for that.
//
//===----------------------------------------------------------------------===//

#include "Core/Outputs.h"
#include "Core/Context.h"
#include "Core/Host.h"
#include "Core/Threads.h"

#include <algorithm>
#include <cstdlib>
#include <malloc.h>

using namespace qfuse::rt;

/// Smaller blocks are left to malloc.
static constexpr size_t smallestSpare = 64 << 10;
static constexpr size_t mostSpares = 128, mostSpareBytes = 256 << 20;

// These are guarded by lockState(). The oldest spare comes first.
static std::array<void *, mostSpares> spares;
static size_t spareCount = 0, spareBytes = 0, liveModels = 0;
static Retention retention;

static void *takeSpare(size_t index) {
  void *block = spares[index];
  std::copy(spares.begin() + index + 1, spares.begin() + spareCount--,
            spares.begin() + index);
  spareBytes -= malloc_usable_size(block);
  return block;
}

static void releaseSpares() {
  while (spareCount) {
    void *block = takeSpare(spareCount - 1);
    // malloc keeps the pages of a block that lies below others in its heap.
    dropPages(block, malloc_usable_size(block));
    std::free(block);
  }
}

void qfuse::rt::ageSpareOutputs(int64_t bytes) noexcept {
  auto lock = lockState();
  if (retention.shouldRelease(bytes, spareBytes + bytes))
    releaseSpares();
}

OutputRecycling::OutputRecycling() {
  auto lock = lockState();
  ++liveModels;
}

OutputRecycling::~OutputRecycling() {
  auto lock = lockState();
  --liveModels;
  releaseSpares();
  retention = {};
}

static void *allocateBlock(size_t bytes) {
  if (bytes >= smallestSpare && bytes <= mostSpareBytes) {
    auto lock = lockState();
    for (size_t i = spareCount; i--;)
      if (size_t size = malloc_usable_size(spares[i]);
          size >= bytes && size / 2 < bytes)
        return takeSpare(i);
    // The outputs have changed in size, so the oldest is unlikely to serve.
    if (spareCount)
      std::free(takeSpare(0));
    // A decoder's cache grows a little with every call.
    bytes += bytes / 8;
  }
  void *block = std::malloc(bytes);
  if (!block)
    throwError(QFUSE_OUT_OF_MEMORY, "cannot allocate an output of {} bytes",
               {toString(bytes)});
  adviseHugePages(block, bytes);
  return block;
}

static void freeBlock(void *block) {
  size_t size = malloc_usable_size(block);
  if (size < smallestSpare || size > mostSpareBytes)
    return std::free(block);
  auto lock = lockState();
  if (!liveModels)
    return std::free(block);
  while (spareCount == mostSpares || spareBytes + size > mostSpareBytes)
    std::free(takeSpare(0));
  spares[spareCount++] = block;
  spareBytes += size;
}

static void *askHost(const qfuse_tensor *output, qfuse_dtype dtype,
                     int64_t rank, const int64_t *extents) {
  // Code that will give an output its shape later asks for [count, 1, ..., 1].
  bool mayChange =
      rank > 0 && std::count(extents + 1, extents + rank, 1) == rank - 1;
  if (!host || !host->place_output || mayChange)
    return nullptr;
  void *data = host->place_output(host->user, output, dtype, rank, extents);
  return reinterpret_cast<uintptr_t>(data) % 64 ? nullptr : data;
}

qfuse_status qfuse_output_alloc(qfuse_context *context, qfuse_dtype dtype,
                                int64_t rank, const int64_t *extents,
                                qfuse_tensor *output) {
  return guarded(context, [&] {
    int64_t size = qfuse_dtype_size(dtype);
    require(output && size && rank >= 0 && (extents || !rank),
            "an output has no record, type or extents");
    int64_t stride = 1, count = 1;
    for (int64_t axis = 0; axis < rank; ++axis) {
      require(extents[axis] >= 0, "an output has the negative extent {}",
              extents[axis]);
      stride = checkedProduct({stride, std::max<int64_t>(extents[axis], 1)});
      count *= extents[axis];
    }
    int64_t bytes = checkedProduct({count, size, 2}) / 2;
    void *lent = askHost(output, dtype, rank, extents);
    size_t header = 2 * rank * sizeof(int64_t), space = (lent ? 0 : bytes) + 64;
    auto *block = static_cast<int64_t *>(allocateBlock(header + space));
    context->outputBytes += header + space;
    for (int64_t axis = 0; axis < rank; ++axis) {
      stride /= std::max<int64_t>(extents[axis], 1);
      block[axis] = extents[axis];
      block[rank + axis] = stride;
    }
    void *data = block + 2 * rank;
    *output = {lent ? lent : std::align(64, bytes, data, space),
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
