//===- Blocked.h - Tensors that are quantized in blocks ---------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_BLOCKED_H
#define QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_BLOCKED_H

#include "Frontend/ONNX/FourBits.h"

namespace mlir::qfuse::onnx_import {

ArrayRef<Converter> getBlockedConverters();

/// Repeats each element of a scale or zero point for its block of `x`.
Value spreadOverBlocks(TensorBuilder &b, Value parameter, Value x, int64_t axis,
                       int64_t block);

/// What DequantizeLinear gives, as blocked weights that stay packed. Null
/// unless `x` is a constant matrix of 4 or 8 bits, and the parameters have the
/// static shape of its blocks. `zeroPoint` may be null, for 0.
Value dequantizePacked(TensorBuilder &b, Value x, Value scale, Value zeroPoint,
                       int64_t axis, int64_t block);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_BLOCKED_H
