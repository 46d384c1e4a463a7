//===- Ranges.h - The numbers that an element type holds --------*- C++ -*-===//

#ifndef QFUSE_LIB_DIALECT_QFUSE_IR_RANGES_H
#define QFUSE_LIB_DIALECT_QFUSE_IR_RANGES_H

#include "mlir/IR/BuiltinTypes.h"

#include <cmath>

namespace mlir::qfuse::ranges {

/// The highest finite value of a float type, or the highest of an integer type.
inline double getHighest(Type type) {
  if (auto real = dyn_cast<FloatType>(type))
    return APFloat::getLargest(real.getFloatSemantics()).convertToDouble();
  bool isSigned = !type.isUnsignedInteger() && !type.isInteger(1);
  return std::ldexp(1.0, type.getIntOrFloatBitWidth() - isSigned) - 1;
}

inline double getLowest(Type type) {
  if (type.isUnsignedInteger() || type.isInteger(1))
    return 0;
  return -getHighest(type) - type.isInteger();
}

/// The least positive value that a float type holds with all its digits.
inline double getLeastNormal(Type type) {
  return APFloat::getSmallestNormalized(
             cast<FloatType>(type).getFloatSemantics())
      .convertToDouble();
}

/// The largest relative error of rounding a normal number to a float type.
inline double getRoundingError(Type type) {
  int digits = cast<FloatType>(type).getFPMantissaWidth();
  return std::ldexp(1.0, -digits);
}

/// True if a float type holds `value` without overflow or underflow.
inline bool isNormal(double value, Type type) {
  return std::abs(value) >= getLeastNormal(type) &&
         std::abs(value) <= getHighest(type);
}

} // namespace mlir::qfuse::ranges

#endif // QFUSE_LIB_DIALECT_QFUSE_IR_RANGES_H
