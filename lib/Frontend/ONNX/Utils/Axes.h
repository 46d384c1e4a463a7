//===- Axes.h - Lists of axes, which may be run-time inputs -----*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_AXES_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_AXES_H

#include "Frontend/ONNX/Converter.h"

namespace mlir::qfuse::onnx_import {

/// Checks that the axes are distinct ones of a tensor of `rank`, and makes them
/// non-negative.
std::optional<Indices> checkAxes(TensorBuilder &b, ArrayRef<Index> axes,
                                 int64_t rank);

/// 1 if `axis` is among `axes`, else 0.
Index containsAxis(ArrayRef<Index> axes, Index axis);

/// `list[position]`, or 1 beyond its end.
Index pick(ArrayRef<Index> list, Index position);

/// For each axis of a tensor, the element of `values` that `axes` assigns to
/// it, or else that of `defaults`.
Indices spread(ArrayRef<Index> values, ArrayRef<Index> axes, Indices defaults);

/// The checked axes that an attribute or input lists; if there is none, the
/// first `count`.
std::optional<Indices> getAxes(TensorBuilder &b, Node &n, size_t input,
                               int64_t rank, int64_t count);

/// Removes axes of extent 1, which `checkAxes` has passed.
Value squeeze(TensorBuilder &b, Value input, ArrayRef<Index> axes);

/// Gives a vector of dynamic length the length that it must have.
Value withLength(TensorBuilder &b, Value vector, int64_t length);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_AXES_H
