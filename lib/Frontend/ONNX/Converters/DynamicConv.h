//===- DynamicConv.h - Convolutions with dynamic weights --------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_DYNAMICCONV_H
#define QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_DYNAMICCONV_H

#include "Frontend/ONNX/Converter.h"

namespace mlir::qfuse::onnx_import {

/// `buildConv` for weights with dynamic extents, which `qfuse.conv` lacks.
Value buildDynamicConv(TensorBuilder &b, Node &n, Value input, Value weights,
                       Value bias);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_DYNAMICCONV_H
