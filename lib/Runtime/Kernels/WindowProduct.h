//===- WindowProduct.h - Windows as a product's rows ------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_WINDOWPRODUCT_H
#define QFUSE_RUNTIME_KERNELS_WINDOWPRODUCT_H

#include "Kernels/Gemm.h"
#include "Operands/Conv.h"

namespace qfuse::rt {

/// Describes the windows of `input` as the rows of `gemm`, and calls `run` with
/// that and the first group's left operand. `input` has Layout::Rows and the
/// microkernel's type, and each byte of its padding is `fill`.
void multiplyWindows(Call &call, Gemm gemm, const Conv &conv, View input,
                     uint8_t fill,
                     FunctionRef<void(const Gemm &, const char *left)> run);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_WINDOWPRODUCT_H
