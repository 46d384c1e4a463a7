//===- Inlining.h - Inlining for both dialects ------------------*- C++ -*-===//

#ifndef QFUSE_LIB_DIALECT_QFUSE_IR_INLINING_H
#define QFUSE_LIB_DIALECT_QFUSE_IR_INLINING_H

#include "mlir/Transforms/InliningUtils.h"

namespace mlir::qfuse {

/// Lets the inliner move every op of a dialect.
struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_DIALECT_QFUSE_IR_INLINING_H
