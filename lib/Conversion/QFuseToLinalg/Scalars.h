//===- Scalars.h - The primitives' arithmetic on one element ----*- C++ -*-===//
//
// Scalars are signless. A `type` argument is the tensor's element type, which
// says whether they are unsigned.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_CONVERSION_QFUSETOLINALG_SCALARS_H
#define QFUSE_LIB_CONVERSION_QFUSETOLINALG_SCALARS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

namespace mlir::qfuse::to_linalg {

inline bool isUnsigned(Type type) {
  return type.isUnsignedInteger() || type.isInteger(1);
}

/// f32 for the 16-bit floats, else `type`.
Type getComputeType(Type type);

/// An integer or a float of the given value.
Value number(ImplicitLocOpBuilder &b, Type type, double value);

/// The lowest or highest value of `type`; an infinity for floats.
Value extreme(ImplicitLocOpBuilder &b, Type type, bool highest);

Value convertFloat(ImplicitLocOpBuilder &b, Value x, Type to);

/// Converts to `getComputeType`.
Value widen(ImplicitLocOpBuilder &b, Value x);

/// The conversion of `qfuse.cast`.
Value convert(ImplicitLocOpBuilder &b, Value x, Type from, Type to);

Value add(ImplicitLocOpBuilder &b, Value x, Value y);
Value subtract(ImplicitLocOpBuilder &b, Value x, Value y);
Value multiply(ImplicitLocOpBuilder &b, Value x, Value y);
Value divide(ImplicitLocOpBuilder &b, Value x, Value y, Type type);
Value maximum(ImplicitLocOpBuilder &b, Value x, Value y, Type type);
Value minimum(ImplicitLocOpBuilder &b, Value x, Value y, Type type);
Value compare(ImplicitLocOpBuilder &b, Predicate predicate, Value x, Value y,
              Type type);

} // namespace mlir::qfuse::to_linalg

#endif // QFUSE_LIB_CONVERSION_QFUSETOLINALG_SCALARS_H
