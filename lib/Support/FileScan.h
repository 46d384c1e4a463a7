//===- FileScan.h - Reading a file once, chunk by chunk ---------*- C++ -*-===//

#ifndef QFUSE_LIB_SUPPORT_FILESCAN_H
#define QFUSE_LIB_SUPPORT_FILESCAN_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <memory>

namespace mlir::qfuse {

/// Reads the first `size` bytes of `file`, and gives what `getDigest` would for
/// them. `visit` sees each chunk, and may end the reading by giving false.
llvm::Expected<uint64_t>
scanFile(int file, size_t size,
         llvm::function_ref<bool(llvm::StringRef)> visit = nullptr);

/// As `scanFile`, and keeps the bytes in pages of their own.
llvm::Expected<std::shared_ptr<char>> copyToMemory(int file, size_t size,
                                                   uint64_t &digest);

/// As `copyToMemory`, with pages that map a scratch file. Gives null if no disk
/// takes the copy.
llvm::Expected<std::shared_ptr<char>> copyToDisk(int file, size_t size,
                                                 uint64_t &digest);

/// The error for a file that another process is writing.
llvm::Error fileChanged();

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_FILESCAN_H
