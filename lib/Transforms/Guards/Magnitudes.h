//===- Magnitudes.h - How large a constant's elements are -------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_GUARDS_MAGNITUDES_H
#define QFUSE_LIB_TRANSFORMS_GUARDS_MAGNITUDES_H

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/Value.h"

#include <vector>

namespace mlir::qfuse {

/// The largest magnitude at each index along `axis` of a float constant. NaN
/// counts as larger than infinity.
std::vector<double> getLargestAlong(ElementsAttr value, int64_t axis);

/// The largest magnitude in a constant, or infinity if `value` is not
/// one or holds NaN.
double getMagnitudeBound(Value value);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_GUARDS_MAGNITUDES_H
