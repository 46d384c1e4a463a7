//===- Product.h - Matmul and convolution as one product --------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_INT8_PRODUCT_H
#define QFUSE_RUNTIME_INT8_PRODUCT_H

#include "Int8/Results.h"
#include "Int8/Weights.h"
#include "Operands/Window.h"

namespace qfuse::rt::int8 {

/// The bytes after the last row that `LeftRows::gather` may overwrite.
constexpr int64_t kGatherSlack = 32;

/// The left operand: rows of `depth` bytes for each right matrix.
struct LeftRows {
  /// For each matrix.
  int64_t count;
  uint8_t flip;
  /// Copies `rows` rows from `first` on, `stride` apart, without the flip.
  FunctionRef<void(int64_t matrix, int64_t first, int64_t rows, uint8_t *to,
                   int64_t stride)>
      gather;
  /// If there is one matrix and its rows lie evenly in memory, where they do.
  const uint8_t *data = nullptr;
  int64_t stride = 0;

  /// Gathers codes.
  void gatherCodes(int64_t matrix, int64_t first, int64_t rows, uint8_t *to,
                   int64_t toStride) const;
};

/// Multiplies, finishes, and fills in the kernel record. The matrices' results
/// lie side by side if `grouped`, and else one below another. `tryFaster` comes
/// before our general kernel, and returns whether it has done the work.
void multiply(
    Call &call, const LeftRows &left, Weights &weights, const Results &results,
    bool grouped, FunctionRef<bool()> tryFaster = [] { return false; });

/// Winograd's algorithm. It does nothing and returns false where the window or
/// the image does not suit it, or the weights do not prove it exact. `input`
/// has Layout::Rows.
bool convolveByWinograd(Call &call, const Window &window, const View &input,
                        uint8_t zeroPoint, Weights &weights,
                        const Results &results);

/// Whether oneDNN's 8-bit sums are exact on this processor, by trying them.
bool probeOneDNN(Call &call);

/// For one right matrix whose centered weights fit bytes.
void multiplyWithOneDNN(Call &call, const LeftRows &left, Weights &weights,
                        const Results &results);

} // namespace qfuse::rt::int8

#endif // QFUSE_RUNTIME_INT8_PRODUCT_H
