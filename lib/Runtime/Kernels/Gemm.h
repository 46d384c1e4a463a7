//===- Gemm.h - Blocked products with packed weights ------------*- C++ -*-===//
//
// The right operand is packed in panels of Routines::panelWidth columns; the
// left one is read where it lies. Every sum is taken in an order that depends
// on the depth alone, so threads and batch sizes do not change a result.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_KERNELS_GEMM_H
#define QFUSE_RUNTIME_KERNELS_GEMM_H

#include "Core/Call.h"
#include "Simd/Routines.h"

namespace qfuse::rt {

/// The floats of a packed [depth][columns] matrix.
int64_t packedSize(int64_t depth, int64_t columns);

/// Packs the float matrices [batch..., taps..., depth, columns], of which the
/// first `batchAxes` axes tell matrices apart. A constant is packed once, and
/// may be given up if this is its `sole` form.
const float *packMatrices(Call &call, const View &matrices, int batchAxes,
                          bool sole);

/// A batch of products [rows][taps * depth] by [taps * depth][columns].
struct Gemm {
  /// Where one product of the batch lies.
  struct Operands {
    const float *left, *right, *bias, *addend;
    float *out;
  };
  using Locate = FunctionRef<Operands(int64_t batch)>;
  /// Lists the pieces of some rows of the first product, as Block::pieces does.
  /// Those of the others lie as much further on as their `left` does.
  using Gather =
      FunctionRef<void(int64_t firstRow, int64_t rows, const float **pieces)>;

  int64_t batches = 1, rows = 0, columns = 0, taps = 1, depth = 0;
  int64_t leftStride = 0, addendStride = 0, outStride = 0;
  Activation activation;

  /// Without `gather` there is one tap, and the rows are `leftStride` apart.
  void run(Call &call, Locate locate, const Gather *gather = nullptr) const;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_GEMM_H
