//===- FileScan.cpp - Reading a file once, chunk by chunk -----------------===//

#include "FileScan.h"

#include "FileCopy.h"
#include "Memory.h"
#include "ScratchFile.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/xxhash.h"

#include <sys/mman.h>

using namespace llvm;
using namespace mlir::qfuse;

/// A chunk is still in the cache when it is hashed and written.
static constexpr size_t kChunk = 256 << 10;

static uint64_t extendDigest(uint64_t digest, StringRef chunk) {
  uint64_t pair[] = {digest, xxh3_64bits(chunk)};
  return xxh3_64bits(StringRef(reinterpret_cast<char *>(pair), sizeof(pair)));
}

uint64_t mlir::qfuse::getDigest(StringRef bytes) {
  uint64_t digest = 0;
  for (size_t at = 0; at < bytes.size(); at += kChunk)
    digest = extendDigest(digest, bytes.substr(at, kChunk));
  return digest;
}

Error mlir::qfuse::fileChanged() {
  return createStringError("the file changed while it was being read");
}

/// Fills `chunk` from `offset` on, and adds it to `digest`.
static Error readChunk(int file, size_t offset, MutableArrayRef<char> chunk,
                       uint64_t &digest) {
  for (size_t done = 0; done < chunk.size();) {
    Expected<size_t> count = sys::fs::readNativeFileSlice(
        file, chunk.drop_front(done), offset + done);
    if (!count || *count == 0)
      return count ? fileChanged() : count.takeError();
    done += *count;
  }
  digest = extendDigest(digest, StringRef(chunk.data(), chunk.size()));
  return Error::success();
}

/// Maps `file` for reading, or new memory if it is -1.
static Expected<std::shared_ptr<char>> map(int file, size_t size) {
  size_t length = std::max<size_t>(size, 1);
  void *pages = mmap(nullptr, length, PROT_READ | (file < 0 ? PROT_WRITE : 0),
                     MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  if (pages == MAP_FAILED)
    return outOfMemory(size);
  return std::shared_ptr<char>(static_cast<char *>(pages),
                               [=](char *pages) { munmap(pages, length); });
}

Expected<uint64_t> mlir::qfuse::scanFile(int file, size_t size,
                                         function_ref<bool(StringRef)> visit) {
  uint64_t digest = 0;
  std::vector<char> buffer(kChunk);
  for (size_t at = 0; at < size; at += kChunk) {
    auto chunk = MutableArrayRef(buffer).take_front(size - at);
    if (Error error = readChunk(file, at, chunk, digest))
      return error;
    if (visit && !visit(StringRef(chunk.data(), chunk.size())))
      break;
  }
  return digest;
}

Expected<std::shared_ptr<char>> mlir::qfuse::copyToDisk(int file, size_t size,
                                                        uint64_t &digest) {
  int scratch = openScratchFile(size, /*executable=*/false);
  if (scratch < 0)
    return nullptr;
  scope_exit closeScratch([&] { close(scratch); });
  bool written = true;
  auto append = [&](StringRef chunk) {
    written =
        write(scratch, chunk.data(), chunk.size()) == ssize_t(chunk.size());
    return written;
  };
  if (Error error = scanFile(file, size, append).moveInto(digest))
    return error;
  if (!written)
    return nullptr;
  return map(scratch, size);
}

Expected<std::shared_ptr<char>> mlir::qfuse::copyToMemory(int file, size_t size,
                                                          uint64_t &digest) {
  Expected<std::shared_ptr<char>> pages = map(-1, size);
  if (!pages)
    return pages;
  // Huge pages are quicker to fill. Later, the system would use them to fill in
  // what has been dropped.
  madvise(pages->get(), size, MADV_HUGEPAGE);
  digest = 0;
  for (size_t at = 0; at < size; at += kChunk)
    if (Error error = readChunk(
            file, at, {pages->get() + at, std::min(kChunk, size - at)}, digest))
      return error;
  madvise(pages->get(), size, MADV_NOHUGEPAGE);
  return pages;
}
