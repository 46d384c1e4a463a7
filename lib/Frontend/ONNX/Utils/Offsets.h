//===- Offsets.h - Where tensors of indices point ---------------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_OFFSETS_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_OFFSETS_H

#include "Frontend/ONNX/Converter.h"

namespace mlir::qfuse::onnx_import {

/// Makes indices into an axis non-negative i64, and checks them at run time.
Value checkIndices(TensorBuilder &b, Value indices, Index extent);

/// The same for one i64, within a loop.
Index checkIndex(TensorBuilder &b, Value integer, Index extent);

/// The row-major offsets in `data` of the elements that `indices` picks along
/// `axis`; null on failure. Indices out of bounds fail at run time.
Value getElementOffsets(TensorBuilder &b, Value data, Value indices,
                        int64_t axis);

/// The elements at those offsets; null on failure.
Value gatherElements(TensorBuilder &b, Value data, Value indices, int64_t axis);

/// `data` with the axes that tuples of indices cover merged into its first, and
/// the row that each tuple picks.
struct Rows {
  Value data, offsets;
};
std::optional<Rows> getRows(TensorBuilder &b, Value data, Value indices,
                            int64_t batchRank);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_OFFSETS_H
