//===- Wrap.h - Between the C API's types and the compiler's ----*- C++ -*-===//

#ifndef QFUSE_CAPI_WRAP_H
#define QFUSE_CAPI_WRAP_H

#include "Engine/Compiler/Source.h"
#include "qfuse-c/Compiler.h"

struct qfuse_source {
  mlir::qfuse::Source source;
  bool fused = false;
  /// Set by a failure, which may leave the IR half rewritten, and by compiling.
  bool spent = false;
};

namespace mlir::qfuse {

/// Makes `error`, if it is one, the thread's last error.
qfuse_status toStatus(llvm::Error error);

/// An error unless every pointer is set.
llvm::Error requirePointers(std::initializer_list<const void *> pointers);

/// Runs `action` on a source that is still usable.
qfuse_status withSource(qfuse_source *source,
                        function_ref<llvm::Error()> action);

/// Splits "a,b"; NULL is the empty list.
std::vector<std::string> splitList(const char *list);

/// Reads a record of options, which is all defaults if NULL. A program from an
/// earlier release gives a shorter one, of at least `firstSize` bytes.
template <typename Options>
llvm::Expected<Options> readRecord(const Options *record,
                                   int64_t firstSize = sizeof(Options)) {
  Options whole = {};
  if (!record)
    return whole;
  if (record->size < firstSize || record->size > int64_t{sizeof(Options)} ||
      record->size % alignof(Options))
    return llvm::createStringError(
        "the options' size is " + Twine(record->size) +
        ", and this library's is " + Twine(sizeof(Options)));
  std::memcpy(&whole, record, record->size);
  return whole;
}

} // namespace mlir::qfuse

#endif // QFUSE_CAPI_WRAP_H
