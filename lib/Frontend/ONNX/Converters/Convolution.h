//===- Convolution.h - What the kinds of convolution share ------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_CONVOLUTION_H
#define QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_CONVOLUTION_H

#include "Frontend/ONNX/Utils/Window.h"

namespace mlir::qfuse::onnx_import {

/// The window that the weights and the node's attributes describe.
std::optional<Window> readConvWindow(TensorBuilder &b, Node &n, Value input,
                                     Value weights);

/// Takes and gives tensors with their channels first. `bias` may be null.
Value convolve(TensorBuilder &b, Window window, Value input, Value weights,
               Value bias, int64_t groups);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_CONVOLUTION_H
