//===- Layers.h - The float layers that quantized ops reuse -----*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_LAYERS_H
#define QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_LAYERS_H

#include "Frontend/ONNX/Converter.h"

namespace mlir::qfuse::onnx_import {

/// These take their attributes from `n`. The first three take and give tensors
/// with their channels first, and return null on failure. `bias` may be null.
Value buildConv(TensorBuilder &b, Node &n, Value input, Value weights,
                Value bias);
Value buildAveragePool(TensorBuilder &b, Node &n, Value input);
Value buildGlobalPool(TensorBuilder &b, ReduceKind kind, Value input);
Value buildGemm(TensorBuilder &b, Node &n, Value lhs, Value rhs, Value bias,
                double beta);
Value buildSoftmax(TensorBuilder &b, Node &n, Value input, int64_t opset);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_LAYERS_H
