//===- Tosa.h - What the TOSA patterns share --------------------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_TOSA_TOSA_H
#define QFUSE_LIB_FRONTEND_TOSA_TOSA_H

#include "Frontend/Builder/Rewriting.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"

namespace mlir::qfuse::raising {

/// False for an op that is told to ignore NaN, which no primitive does.
bool propagatesNaN(Operation *op);

/// The element type that primitives give the op's result.
Type getResultElement(Operation *op);

/// A zero point, which TOSA holds in a tensor of one element, with rank 0.
Value readZeroPoint(TensorBuilder &b, Value zeroPoint, Type type,
                    bool isUnsigned = false);

/// Converts `x` to `type` and subtracts its zero point.
Value center(TensorBuilder &b, Value x, Value zeroPoint, Type type,
             bool isUnsigned = false);

void populateTosaLayerPatterns(RewritePatternSet &patterns);
void populateTosaMovementPatterns(RewritePatternSet &patterns);

} // namespace mlir::qfuse::raising

#endif // QFUSE_LIB_FRONTEND_TOSA_TOSA_H
