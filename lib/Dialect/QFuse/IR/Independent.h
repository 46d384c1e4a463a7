//===- Independent.h - The mark of a loop that threads may share *- C++ -*-===//

#ifndef QFUSE_LIB_DIALECT_QFUSE_IR_INDEPENDENT_H
#define QFUSE_LIB_DIALECT_QFUSE_IR_INDEPENDENT_H

#include "llvm/ADT/StringRef.h"

namespace mlir::qfuse {

/// Marks an `scf.for` in which no iteration touches an element that another one
/// writes. A lowering that ignores the mark gets the same result.
inline constexpr llvm::StringLiteral kIndependentAttr = "qfuse.independent";

} // namespace mlir::qfuse

#endif // QFUSE_LIB_DIALECT_QFUSE_IR_INDEPENDENT_H
