//===- Attributes.h - What lowering records on a module ---------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_ABI_ATTRIBUTES_H
#define QFUSE_LIB_TRANSFORMS_ABI_ATTRIBUTES_H

#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "qfuse/Pipelines/Entry.h"

namespace mlir::qfuse {

/// A unit attribute on a module whose buffers are planned.
inline constexpr StringLiteral kBufferizedAttr = "qfuse.bufferized";

/// Stores `entries` in `module`, which moves it to `Stage::LLVM`.
void recordEntries(ModuleOp module, ArrayRef<EntrySignature> entries);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_ABI_ATTRIBUTES_H
