//===- WeightStore.cpp - Weights that outlive the compiler ----------------===//

#include "WeightStore.h"

#include "Support/Memory.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/AddressRanges.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>

using namespace mlir;
using namespace mlir::qfuse;

/// The addresses at which this process maps files for reading only. A resource
/// does not say what backs it.
static SmallVector<llvm::AddressRange> findFileMappings() {
  SmallVector<llvm::AddressRange> ranges;
  auto maps = llvm::MemoryBuffer::getFileAsStream("/proc/self/maps");
  if (!maps)
    return ranges;
  for (StringRef line : llvm::split((*maps)->getBuffer(), '\n')) {
    uint64_t start, end;
    if (!line.consumeInteger(16, start) && line.consume_front("-") &&
        !line.consumeInteger(16, end) && line.starts_with(" r--") &&
        line.contains('/'))
      ranges.emplace_back(start, end);
  }
  return ranges;
}

/// Lets go of the pages of a file's mapping; they come back if read again.
static void dropMappedPages(ArrayRef<char> bytes) {
  size_t lead = reinterpret_cast<uintptr_t>(bytes.data()) %
                llvm::sys::Process::getPageSizeEstimate();
  madvise(const_cast<char *>(bytes.data()) - lead, bytes.size() + lead,
          MADV_DONTNEED);
}

/// Where those weights start that share bytes with another. One resource may
/// stand in the table under several shapes, and external data may overlap.
static DenseSet<const char *> findShared(ArrayRef<Weight> weights) {
  auto ranges = llvm::map_to_vector(weights, [](const Weight &weight) {
    return std::pair(weight.bytes.begin(), weight.bytes.end());
  });
  llvm::sort(ranges);
  DenseSet<const char *> shared;
  std::pair<const char *, const char *> furthest;
  for (auto range : ranges) {
    if (range.first < furthest.second)
      shared.insert_range(std::array{range.first, furthest.first});
    if (range.second > furthest.second)
      furthest = range;
  }
  return shared;
}

llvm::Expected<std::vector<qfuse_weight>>
WeightStore::add(ArrayRef<Weight> weights, Mode mode) {
  SmallVector<llvm::AddressRange> mappings = findFileMappings();
  DenseSet<const char *> shared = findShared(weights);

  std::vector<qfuse_weight> table;
  for (const Weight &weight : weights) {
    const char *data = weight.bytes.data();
    int64_t size = weight.bytes.size();
    bool mapped = llvm::any_of(mappings, [&](llvm::AddressRange range) {
      return range.contains(reinterpret_cast<uintptr_t>(data));
    });
    bool disposable = weight.singleUse;
    auto resource = dyn_cast<DenseResourceElementsAttr>(weight.value);
    if (resource && mode == Mode::Take) {
      taken.push_back(std::move(*resource.getRawHandle().getBlob()));
      disposable &= !shared.contains(data);
    } else {
      if (llvm::Error error = checkMemory(size))
        return error;
      llvm::Expected<Tensor> copy = Tensor::allocate(QFUSE_U8, size);
      if (!copy)
        return copy.takeError();
      llvm::copy(weight.bytes, copy->data());
      if (mapped)
        dropMappedPages(weight.bytes);
      data = copies.emplace_back(*copy).data();
      mapped = false;
    }
    table.push_back({data, size,
                     mapped       ? QFUSE_WEIGHT_MAPPED
                     : disposable ? QFUSE_WEIGHT_DISPOSABLE
                                  : QFUSE_WEIGHT_KEEP});
  }
  // Folding has read parts of the file that the model never will.
  if (mode == Mode::Take)
    for (llvm::AddressRange range : mappings)
      if (llvm::any_of(table, [&](const qfuse_weight &weight) {
            return range.contains(reinterpret_cast<uintptr_t>(weight.data));
          }))
        dropMappedPages(
            ArrayRef(reinterpret_cast<char *>(range.start()), range.size()));
  return table;
}

void mlir::qfuse::dropAllBut(ArrayRef<qfuse_weight> weights,
                             const FileRecord &file) {
  std::shared_ptr<char> pages = file.pages.lock();
  if (!pages)
    return;
  uint64_t page = llvm::sys::Process::getPageSizeEstimate();
  llvm::AddressRanges kept;
  for (const qfuse_weight &weight : weights) {
    uint64_t offset = reinterpret_cast<uintptr_t>(weight.data) -
                      reinterpret_cast<uintptr_t>(pages.get());
    if (offset < file.size)
      kept.insert({llvm::alignDown(offset, page),
                   llvm::alignTo(offset + weight.bytes, page)});
  }
  uint64_t start = 0;
  for (llvm::AddressRange range : kept) {
    madvise(pages.get() + start, range.start() - start, MADV_DONTNEED);
    start = range.end();
  }
  if (start < file.size)
    madvise(pages.get() + start, file.size - start, MADV_DONTNEED);
}
