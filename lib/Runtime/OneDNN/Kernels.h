//===- Kernels.h - The float kernels that oneDNN serves ---------*- C++ -*-===//
//
// Those that return a flag do nothing and return false where oneDNN refuses the
// problem.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_ONEDNN_KERNELS_H
#define QFUSE_RUNTIME_ONEDNN_KERNELS_H

#include "Operands/Conv.h"

namespace qfuse::rt::onednn {

/// oneDNN adds a sum's terms one after another, so that a longer one in f32 may
/// drift by more than 10^-4.
constexpr int64_t longestSum = 8 * longestPlainSum;

/// Whether a product of these operands may be taken in bf16, and can be.
bool allowsBF16(Call &call, std::initializer_list<const View *> operands);

/// The type in which oneDNN should take sums of `depth` products of floats, or
/// 0 if a microkernel should. `oursIsSlow` speaks for oneDNN by default too.
qfuse_dtype chooseArithmetic(Call &call, bool bf16, int64_t depth,
                             bool oursIsSlow = false);

/// `rhs` has rank 2, or the leading axes of `lhs`. The epilogue is dense.
bool matmul(Call &call, const View &lhs, const View &rhs,
            const Epilogue &epilogue, qfuse_dtype arithmetic);

/// The epilogue is dense.
bool conv(Call &call, const Conv &conv, const Epilogue &epilogue,
          qfuse_dtype arithmetic);

/// There is no max pooling, since oneDNN's ignores NaN.
bool averagePool(Call &call, bool countsPadding, const Window &window,
                 const View &input, const View &out);

/// The views are dense and f32. `scale` and `bias` may be null.
void layerNorm(Call &call, const View &input, const float *scale,
               const float *bias, float epsilon, const View &out);

/// out = left · right, on the calling thread.
void gemm(int64_t rows, int64_t columns, int64_t depth, const float *left,
          int64_t leftStride, const float *right, int64_t rightStride,
          bool transposed, float *out, int64_t outStride);

} // namespace qfuse::rt::onednn

#endif // QFUSE_RUNTIME_ONEDNN_KERNELS_H
