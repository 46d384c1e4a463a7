//===- Rounding.h - The precision that an op computes in --------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_ROUNDING_H
#define QFUSE_LIB_FRONTEND_ONNX_ROUNDING_H

#include "Frontend/ONNX/Converter.h"

namespace mlir::qfuse::onnx_import {

/// True if one of `ops` computes with a 16-bit float that another has rounded.
bool roundsOnTheWay(ArrayRef<Operation *> ops);

/// The type in which `ops` neither overflow nor lose the precision of `half`.
Type getWorkingType(Type half, ArrayRef<Operation *> ops);

/// Computes statistics at least as precisely as `stash_type` asks for.
Value widenToStash(TensorBuilder &b, Node &n, Value input);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_ROUNDING_H
