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

llvm::Expected<std::vector<qfuse_weight>>
WeightStore::add(ArrayRef<Weight> weights, Mode mode) {
  SmallVector<llvm::AddressRange> mappings = findFileMappings();
  // One resource may stand in the table under several shapes.
  DenseMap<const char *, int> sharers;
  for (const Weight &weight : weights)
    ++sharers[weight.bytes.data()];

  std::vector<qfuse_weight> table;
  for (const Weight &weight : weights) {
    const char *data = weight.bytes.data();
    int64_t size = weight.bytes.size();
    bool mapped = llvm::any_of(mappings, [&](llvm::AddressRange range) {
      return range.contains(reinterpret_cast<uintptr_t>(data));
    });
    bool disposable = weight.singleUse;
    auto resource = dyn_cast<DenseResourceElementsAttr>(weight.value);
    if (resource && mode != Mode::Copy &&
        (!mapped || mode == Mode::TakeMappings)) {
      taken.push_back(std::move(*resource.getRawHandle().getBlob()));
      disposable &= sharers[data] == 1;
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
  if (mode == Mode::TakeMappings)
    for (llvm::AddressRange range : mappings)
      if (llvm::any_of(table, [&](const qfuse_weight &weight) {
            return range.contains(reinterpret_cast<uintptr_t>(weight.data));
          }))
        dropMappedPages(
            ArrayRef(reinterpret_cast<char *>(range.start()), range.size()));
  return table;
}
