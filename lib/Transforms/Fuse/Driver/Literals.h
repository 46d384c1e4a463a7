//===- Literals.h - Attributes and types that mlir-pdll lacks ---*- C++ -*-===//
//
// mlir-pdll crashes on a literal that it cannot parse, which any of qfuse's is.
// So it is given such a literal as a string, which is parsed afterwards: an
// attribute as `{qfuse.text = "..."}`, and a type as the encoding of a tensor.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_LITERALS_H
#define QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_LITERALS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qfuse {

/// PDLL source in which those literals are strings.
std::string quoteLiterals(StringRef source);

/// Parses the strings in the PDL that came of it.
LogicalResult parseQuotedLiterals(ModuleOp patterns);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_LITERALS_H
