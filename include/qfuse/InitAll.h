//===- InitAll.h - Registration of everything in qfuse ----------*- C++ -*-===//

#ifndef QFUSE_INITALL_H
#define QFUSE_INITALL_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::qfuse {

/// Adds qfuse's dialects, and the upstream dialects and interfaces that its
/// pipelines need.
void registerAllDialects(DialectRegistry &registry);

/// Registers qfuse's passes and pipelines under their command-line names.
void registerAllPasses();

} // namespace mlir::qfuse

#endif // QFUSE_INITALL_H
