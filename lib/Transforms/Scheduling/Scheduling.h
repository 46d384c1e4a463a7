//===- Scheduling.h - qfuse under the transform dialect ---------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_SCHEDULING_SCHEDULING_H
#define QFUSE_LIB_TRANSFORMS_SCHEDULING_SCHEDULING_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::qfuse {

/// Gives attention and the float products the TilingInterface.
void registerTilingInterfaceExternalModels(DialectRegistry &registry);

/// Adds the ops `transform.apply_patterns.qfuse.*`.
void registerTransformDialectExtension(DialectRegistry &registry);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_SCHEDULING_SCHEDULING_H
