//===- Folder.h - The cache's files -----------------------------*- C++ -*-===//
//
// A file is written under a name of its own and then renamed, so readers and
// other writers need no lock. It ends in a digest of its key and its contents,
// which shows whatever has happened to it since.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_CACHE_FOLDER_H
#define QFUSE_LIB_ENGINE_COMPILER_CACHE_FOLDER_H

#include "Key.h"

namespace mlir::qfuse::cache {

/// A file's contents, in private memory that starts at a page.
struct Contents {
  StringRef getBytes() const { return {pages.get(), size}; }

  std::shared_ptr<char> pages;
  size_t size;
};

class Folder {
public:
  /// Makes the folder if need be. Its files are code that this process will
  /// run, so one that another user can write to is an error.
  static llvm::Expected<std::unique_ptr<Folder>>
  open(const CacheOptions &options);

  Folder(const Folder &) = delete;
  ~Folder();

  /// Gives nothing if the file is missing or damaged.
  std::optional<Contents> read(const Key &key) const;

  /// Writes the `size` bytes that `fill` gives, and removes the files that were
  /// used longest ago to make room.
  llvm::Error write(const Key &key, uint64_t size,
                    function_ref<void(raw_ostream &)> fill) const;

private:
  Folder(int descriptor, uint64_t limit)
      : descriptor(descriptor), limit(limit) {}

  void shrinkTo(uint64_t bytes) const;

  /// Files are found from this, so the path may come to lead elsewhere.
  int descriptor;
  uint64_t limit;
};

} // namespace mlir::qfuse::cache

#endif // QFUSE_LIB_ENGINE_COMPILER_CACHE_FOLDER_H
