//===- Registration.h - The pipelines' passes and dialects ------*- C++ -*-===//

#ifndef QFUSE_LIB_PIPELINES_REGISTRATION_H
#define QFUSE_LIB_PIPELINES_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::qfuse {

/// Makes the pipelines and their steps known to the command line.
void registerPipelinePasses();

/// Adds the dialects that the pipelines accept, and the interfaces they need.
void registerPipelineDialects(DialectRegistry &registry);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_PIPELINES_REGISTRATION_H
