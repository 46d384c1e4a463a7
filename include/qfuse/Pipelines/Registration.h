#ifndef QFUSE_PIPELINES_REGISTRATION_H
#define QFUSE_PIPELINES_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::qfuse {
void registerPipelinePasses();
void registerPipelineDialects(DialectRegistry &registry);
} // namespace mlir::qfuse

#endif // QFUSE_PIPELINES_REGISTRATION_H
