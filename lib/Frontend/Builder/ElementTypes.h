//===- ElementTypes.h - What the element types can hold ---------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_BUILDER_ELEMENTTYPES_H
#define QFUSE_LIB_FRONTEND_BUILDER_ELEMENTTYPES_H

#include "Dialect/QFuse/IR/Ranges.h"

namespace mlir::qfuse {

using ranges::getHighest;
using ranges::getLowest;

/// True for the element types of qfuse's tensors.
inline bool isSupportedElement(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return type.isSignlessInteger(1) ||
           (!integer.isSigned() &&
            llvm::is_contained({8u, 16u, 32u, 64u}, integer.getWidth()));
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

inline bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// The narrowest float type that holds the values of two others.
inline Type getWider(Type lhs, Type rhs) {
  if (lhs == rhs || lhs.isF64())
    return lhs;
  return rhs.isF64() ? rhs : Float32Type::get(lhs.getContext());
}

} // namespace mlir::qfuse

#endif // QFUSE_LIB_FRONTEND_BUILDER_ELEMENTTYPES_H
