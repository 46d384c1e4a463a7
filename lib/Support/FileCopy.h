//===- FileCopy.h - A private copy of a file --------------------*- C++ -*-===//
//
// A mapping of a user's file changes when the file does, and crashes the
// process when it is truncated. So qfuse maps only copies of its own.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_SUPPORT_FILECOPY_H
#define QFUSE_LIB_SUPPORT_FILECOPY_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <vector>

namespace mlir::qfuse {

/// What a file will be used for.
enum class FileUse {
  /// It may hold weights, which last and are better kept on disk.
  Weights,
  /// It is parsed and then let go.
  Once
};

/// The contents that a regular file had, aligned to a page.
class FileCopy : public llvm::MemoryBuffer {
public:
  /// Fails if the file changes meanwhile. A `FileWatch` sees it as `location`.
  static llvm::Expected<std::unique_ptr<FileCopy>>
  read(llvm::StringRef path, FileUse use = FileUse::Weights,
       llvm::StringRef location = {});

  llvm::StringRef getBufferIdentifier() const override { return path; }
  BufferKind getBufferKind() const override { return MemoryBuffer_MMap; }

private:
  FileCopy() = default;

  std::string path;
  std::shared_ptr<char> pages;
};

/// A hash that shows an accidental change of contents. It is not cryptographic.
uint64_t getDigest(llvm::StringRef bytes);

/// A file that a model was read from.
struct FileRecord {
  /// What the model calls its external data; empty for the model's own file.
  std::string location;
  uint64_t digest = 0;
  /// The copy, for as long as something else keeps it.
  std::weak_ptr<char> pages;
  size_t size = 0;
};

/// While it exists, appends a record of each copy that its thread makes.
class FileWatch {
public:
  explicit FileWatch(std::vector<FileRecord> &records);
  FileWatch(const FileWatch &) = delete;
  ~FileWatch();

private:
  std::vector<FileRecord> *outer;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_FILECOPY_H
