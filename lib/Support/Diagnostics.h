//===- Diagnostics.h - Places and faults, as text ---------------*- C++ -*-===//

#ifndef QFUSE_LIB_SUPPORT_DIAGNOSTICS_H
#define QFUSE_LIB_SUPPORT_DIAGNOSTICS_H

#include "mlir/IR/Location.h"

#include <optional>
#include <string>

namespace mlir {
class Operation;
} // namespace mlir

namespace mlir::qfuse {

/// A location as people know it: the node's name, or file, line and column.
std::string describeLocation(Location loc);

/// Names from a model need not be UTF-8, and JSON must be.
std::string toUTF8(StringRef text);

/// What the verifier of `op` objects to, if anything. It emits no diagnostic,
/// and does not verify the ops inside `op`. The checks that come `withRegions`
/// include type inference.
std::optional<std::string> findFault(Operation *op, bool withRegions = true);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_DIAGNOSTICS_H
