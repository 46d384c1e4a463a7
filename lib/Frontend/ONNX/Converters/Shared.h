//===- Shared.h - What several families of converters build -----*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_SHARED_H
#define QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_SHARED_H

#include "Frontend/ONNX/Converter.h"

namespace mlir::qfuse::onnx_import {

/// `list[position]`, or 1 beyond its end.
Index pick(ArrayRef<Index> list, Index position);

/// For each axis of a tensor, the element of `values` that `axes` assigns to
/// it, or else that of `defaults`.
Indices spread(ArrayRef<Index> values, ArrayRef<Index> axes, Indices defaults);

/// The checked axes that an attribute or input lists; if there is none, the
/// first `count`.
std::optional<Indices> getAxes(Emitter &b, Node &n, size_t input, int64_t rank,
                               int64_t count);

/// Removes axes of extent 1, which `checkAxes` has passed.
Value squeeze(Emitter &b, Value input, ArrayRef<Index> axes);

/// A matrix whose rows are the axes before `axis`.
Value flattenAt(Emitter &b, Value input, int64_t axis);

/// Each index along `axis` `count` times in a row: 0, 0, 1, 1.
Value repeatEach(Emitter &b, Value input, int64_t axis, Index count);

/// A scalar that no element of the type is below.
Value lowestValue(Emitter &b, Type elementType);

/// Computes statistics at least as precisely as `stash_type` asks for.
Value widenToStash(Emitter &b, Node &n, Value input);

/// Makes indices into an axis non-negative i64, and checks them at run time.
Value checkIndices(Emitter &b, Value indices, Index extent);

/// The row-major offsets in `data` of the elements that `indices` picks along
/// `axis`; null on failure. Indices out of bounds fail at run time.
Value getElementOffsets(Emitter &b, Value data, Value indices, int64_t axis);

/// `data` with the axes that tuples of indices cover merged into its first, and
/// the row that each tuple picks.
struct Rows {
  Value data, offsets;
};
std::optional<Rows> getRows(Emitter &b, Value data, Value indices,
                            int64_t batchRank);

/// `data` with `updates` written to its `rows`, or combined with them as `mode`
/// says. Null on failure.
Value buildScatter(Emitter &b, Value data, const Rows &rows, Value updates,
                   StringRef mode);

/// Cuts an axis into parts of the given extents; nothing on failure.
std::optional<SmallVector<Value>>
buildSplit(Emitter &b, Value input, int64_t axis, ArrayRef<Index> parts);

inline Value toChannelsLast(Emitter &b, Value input) {
  return b.moveAxis(input, 1, getRank(input) - 1);
}
inline Value toChannelsFirst(Emitter &b, Value input) {
  return b.moveAxis(input, getRank(input) - 1, 1);
}

/// These take their attributes from `n`. The first three take and give tensors
/// with their channels first, and return null on failure. `bias` may be null.
Value buildConv(Emitter &b, Node &n, Value input, Value weights, Value bias);
Value buildAveragePool(Emitter &b, Node &n, Value input);
Value buildGlobalPool(Emitter &b, ReduceKind kind, Value input);
Value buildGemm(Emitter &b, Node &n, Value lhs, Value rhs, Value bias,
                double beta);
Value buildSoftmax(Emitter &b, Node &n, Value input, int64_t opset);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_SHARED_H
