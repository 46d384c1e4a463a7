//===- Bufferization.h - One-shot bufferization of qfuse_rt -----*- C++ -*-===//

#ifndef QFUSE_LIB_DIALECT_QFUSERT_TRANSFORMS_BUFFERIZATION_H
#define QFUSE_LIB_DIALECT_QFUSERT_TRANSFORMS_BUFFERIZATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::qfuse::rt {
void registerBufferizableOpInterfaceExternalModels(DialectRegistry &registry);
} // namespace mlir::qfuse::rt

#endif // QFUSE_LIB_DIALECT_QFUSERT_TRANSFORMS_BUFFERIZATION_H
