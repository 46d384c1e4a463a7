//===- Heads.h - The heads of attention -------------------------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_HEADS_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_HEADS_H

#include "Frontend/Builder/TensorBuilder.h"

namespace mlir::qfuse::onnx_import {

/// From [batch, length, heads * size] to [batch, heads, length, size].
Value splitHeads(TensorBuilder &b, Value x, Index heads);
Value mergeHeads(TensorBuilder &b, Value x);

/// Rotates the first `rotated` elements of each head in pairs. `cosine` and
/// `sine` are [batch, length, rotated / 2]. Returns null on failure.
Value rotateHeads(TensorBuilder &b, Value x, Value cosine, Value sine,
                  Index rotated, bool isInterleaved);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_HEADS_H
