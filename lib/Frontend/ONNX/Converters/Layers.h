//===- Layers.h - The layers that quantized and fused ops reuse -*- C++ -*-===//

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

/// Normalizes each of `groups` runs of channels, with all their positions.
/// The channels lie on `axis`, and with 0 groups each is one.
Value normalizeGroups(TensorBuilder &b, Node &n, Value x, int64_t axis,
                      int64_t groups, Value scale, Value bias);

/// Vectors of parameters lie along `axis`. `zeroPoint` may be null.
Value dequantize(TensorBuilder &b, Value x, Value scale, Value zeroPoint,
                 int64_t axis = 0);

/// `x * sigmoid(alpha * x)`.
Value buildSwish(TensorBuilder &b, Value x, double alpha);

/// The activation that is the op `name`; null on failure. `parameter` is asked
/// for each of that op's attributes in turn, by its name and with its default.
Value buildActivation(TensorBuilder &b, StringRef name, Value x,
                      function_ref<double(StringRef, float)> parameter);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_LAYERS_H
