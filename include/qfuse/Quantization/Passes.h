#ifndef QFUSE_QUANTIZATION_PASSES_H
#define QFUSE_QUANTIZATION_PASSES_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::qfuse {
void registerQuantizationPasses();
} // namespace mlir::qfuse

#endif // QFUSE_QUANTIZATION_PASSES_H
