//===- Folding.h - Computing with constants ---------------------*- C++ -*-===//

#ifndef QFUSE_LIB_DIALECT_QFUSE_FOLDING_FOLDING_H
#define QFUSE_LIB_DIALECT_QFUSE_FOLDING_FOLDING_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Value.h"

namespace mlir::qfuse {

/// The value of a constant, or of a transpose of one; else null.
ElementsAttr evaluateConstant(Value value);

ElementsAttr transposeConstant(ElementsAttr value,
                               ArrayRef<int64_t> permutation);

/// `shape` elements of `value`, from `offsets` on, `steps` apart.
ElementsAttr sliceConstant(ElementsAttr value, ArrayRef<int64_t> offsets,
                           ArrayRef<int64_t> shape, ArrayRef<int64_t> steps);

ElementsAttr concatConstants(ArrayRef<ElementsAttr> pieces, int64_t axis);

/// Multiplies each slice of floats along `axis` by its factor.
ElementsAttr scaleConstant(ElementsAttr value, int64_t axis,
                           ArrayRef<double> factors);

/// The result of an elementwise, quantize or dequantize op whose operands are
/// constants; else null.
ElementsAttr evaluateElementwise(Operation *op);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_DIALECT_QFUSE_FOLDING_FOLDING_H
