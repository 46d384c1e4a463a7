//===- ExcessPrecision.h - Roundings that may be left out -------*- C++ -*-===//

#ifndef QFUSE_LIB_SUPPORT_EXCESSPRECISION_H
#define QFUSE_LIB_SUPPORT_EXCESSPRECISION_H

#include "llvm/ADT/StringRef.h"

namespace mlir::qfuse {

/// A unit attribute on a product that is in bf16 only for speed. Its kernel may
/// then read a bias or a residual, and write its result, on the f32 side of a
/// cast.
inline constexpr llvm::StringLiteral kExcessPrecisionAttr =
    "qfuse.excess_precision";

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_EXCESSPRECISION_H
