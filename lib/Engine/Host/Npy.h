//===- Npy.h - NumPy's .npy and .npz files ----------------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_HOST_NPY_H
#define QFUSE_LIB_ENGINE_HOST_NPY_H

#include "Tensor.h"

namespace mlir::qfuse {

/// Parses a .npy file of any format version, order and byte order. Opaque
/// two-byte elements, which is how NumPy saves bfloat16, are bf16.
llvm::Expected<Tensor> parseNpy(llvm::StringRef bytes);

/// Parses a .npz archive, compressed or not. The names lose their `.npy`.
llvm::Expected<NamedTensors> parseNpz(llvm::StringRef bytes);

/// Reads a .npz archive, or a .npy file as one tensor with an empty name. The
/// contents tell which; `-` is the standard input. Errors name the file.
llvm::Expected<NamedTensors> readTensors(llvm::StringRef path);

/// Writes a .npy file. NumPy has no bf16, so that is widened to f32.
llvm::Error writeNpy(llvm::raw_ostream &os, const Tensor &tensor);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_HOST_NPY_H
