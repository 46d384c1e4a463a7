//===- Limits.h - What the importer refuses to go beyond --------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_LIMITS_H
#define QFUSE_LIB_FRONTEND_ONNX_LIMITS_H

#include "Frontend/Builder/Limits.h"

namespace mlir::qfuse::onnx_import {

/// The newest opset of the default domain whose meaning the converters know.
constexpr int64_t kMaxOpset = 29;

constexpr int64_t kMaxRank = 12;

/// Of functions and subgraphs within each other.
constexpr int64_t kMaxNesting = 24;

/// Counted after functions are expanded.
constexpr int64_t kMaxNodes = 1'000'000;

/// Of a window's extents, strides, dilations and pads, and of like attributes.
constexpr int64_t kMaxWindow = int64_t(1) << 20;

/// Of the tensors in a sequence.
constexpr int64_t kMaxSequence = 1024;

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_LIMITS_H
