//===- Scatter.h - Writing to given rows of a tensor ------------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_SCATTER_H
#define QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_SCATTER_H

#include "Frontend/ONNX/Utils/Offsets.h"

namespace mlir::qfuse::onnx_import {

/// `data` with `updates` written to its `rows`, or combined with them as `mode`
/// says. Null on failure.
Value buildScatter(TensorBuilder &b, Value data, const Rows &rows,
                   Value updates, StringRef mode);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_SCATTER_H
