//===- Gemm.h - Blocked products with packed weights ------------*- C++ -*-===//
//
// The layer between the kernels and the table of microkernels, for floats and
// integers alike. The right operand is packed in panels; the left one is read
// where it lies if it can be. A microkernel takes every sum in an order that
// depends on the depth alone, so threads do not change a result.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_KERNELS_GEMM_H
#define QFUSE_RUNTIME_KERNELS_GEMM_H

#include "Kernels/Extrema.h"
#include "Operands/Choice.h"

namespace qfuse::rt {

/// Packs the float matrices [batch..., taps..., depth, columns], of which the
/// first `batchAxes` axes tell matrices apart. A constant is packed once, and
/// may be given up if this is its `sole` form.
const Word *packMatrices(Call &call, const Microkernel &kernel,
                         const View &matrices, int batchAxes, bool sole);

/// A batch of products [rows][taps * depth] by [taps * depth][columns].
struct Gemm {
  /// Where one product of the batch lies.
  struct Product {
    const void *left;
    const Word *right;
    Output output;
  };
  using Locate = FunctionRef<Product(int64_t batch)>;
  /// Lists the pieces of some rows of the first product, as Block::pieces does.
  /// Those of the others lie as much further on as their `left` does.
  using ListPieces =
      FunctionRef<void(int64_t firstRow, int64_t rows, const void **pieces)>;
  /// Copies some rows, `stride` bytes apart.
  using CopyRows = FunctionRef<void(int64_t batch, int64_t firstRow,
                                    int64_t rows, uint8_t *to, int64_t stride)>;

  explicit Gemm(const Microkernel &kernel) : kernel(kernel) {}
  void run(Call &call, Locate locate) const;

  const Microkernel &kernel;
  /// The depth is in elements.
  int64_t batches = 1, rows = 0, columns = 0, taps = 1, depth = 0;
  /// The words from one panel to the next; 0 if they are as `pack` leaves them.
  int64_t panelStride = 0;

  /// Without either function there is one tap, and the rows are `leftStride`
  /// bytes apart.
  int64_t leftStride = 0;
  const ListPieces *listPieces = nullptr;
  const CopyRows *copyRows = nullptr;
  /// As Block::tileRows, for a microkernel on tiles whose rows come in pieces.
  int64_t tileRows = 0;
  /// Whether the rows go through the microkernel's `prepareLeft`.
  bool preparesLeft = false;
  /// If set, it is shown the results, provided that they are f32.
  const Extrema *extrema = nullptr;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_GEMM_H
