//===- Files.h - Reading files, and writing them whole ----------*- C++ -*-===//

#ifndef QFUSE_LIB_SUPPORT_FILES_H
#define QFUSE_LIB_SUPPORT_FILES_H

#include "FileCopy.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <vector>

namespace mlir::qfuse {

/// Puts `context: ` before the message of `error`.
llvm::Error withContext(const llvm::Twine &context, llvm::Error error);

/// False for the standard input and for pipes, which can be read only once.
bool isRegularFile(llvm::StringRef path);

/// Refuses the pointer that Git LFS leaves in place of a large file. The error
/// is a sentence about `subject`.
llvm::Error checkFetched(llvm::StringRef bytes, const llvm::Twine &subject);

/// Refuses the contents of an empty file and of a Git LFS pointer.
llvm::Error checkContents(llvm::StringRef bytes, llvm::StringRef name);

/// Reads a file, or the standard input for `-`, and checks its contents. The
/// result does not depend on the file. Errors name it.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readFile(llvm::StringRef path, FileUse use = FileUse::Weights);

/// Files that take their names together on `commit`, or never.
class OutputFiles {
public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles &) = delete;
  OutputFiles &operator=(const OutputFiles &) = delete;
  ~OutputFiles();

  /// Gives the name of an empty file that will become `path`.
  llvm::Expected<std::string> reserve(const llvm::Twine &path);

  /// `-`, a device or a pipe cannot be renamed, and is written at once.
  llvm::Error write(const llvm::Twine &path,
                    llvm::function_ref<llvm::Error(llvm::raw_ostream &)> fill);
  llvm::Error write(const llvm::Twine &path, llvm::StringRef text);

  llvm::Error commit();

private:
  struct Pending {
    std::string temporary, path;
  };
  std::vector<Pending> pending;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_FILES_H
