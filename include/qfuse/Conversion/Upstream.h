#ifndef QFUSE_CONVERSION_UPSTREAM_H
#define QFUSE_CONVERSION_UPSTREAM_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::qfuse {
void registerUpstreamConversionPasses();
} // namespace mlir::qfuse

#endif // QFUSE_CONVERSION_UPSTREAM_H
