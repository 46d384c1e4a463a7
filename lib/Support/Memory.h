//===- Memory.h - Running out of memory as an error -------------*- C++ -*-===//
//
// LLVM ends the process when one of its own allocations fails. So each large
// allocation, and each step that makes many small ones, asks here first.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_SUPPORT_MEMORY_H
#define QFUSE_LIB_SUPPORT_MEMORY_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace mlir::qfuse {

/// An error, with the code `not_enough_memory`, unless the process can get
/// `bytes` and still has room for small allocations.
llvm::Error checkMemory(uint64_t bytes);

/// Runs `action`, which makes up to `bytes` of small allocations, if there is
/// room for those. Meanwhile, `checkMemory` on this thread leaves that room.
llvm::Error withMemory(uint64_t bytes,
                       llvm::function_ref<llvm::Error()> action);

/// The error for an allocation of `bytes` that has failed.
llvm::Error outOfMemory(uint64_t bytes);

/// Runs `action`; false if it throws `std::bad_alloc`. This is for libraries
/// that can be unwound, as protobuf can and LLVM cannot.
bool catchBadAlloc(llvm::function_ref<void()> action);

/// Notices the out-of-memory errors that its thread makes from now on.
class ShortageWatch {
public:
  ShortageWatch();

  bool ranOut() const;

private:
  uint64_t earlier;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_MEMORY_H
