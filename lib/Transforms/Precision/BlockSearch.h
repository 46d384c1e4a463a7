//===- BlockSearch.h - Rounds weights in blocks -----------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_PRECISION_BLOCKSEARCH_H
#define QFUSE_LIB_TRANSFORMS_PRECISION_BLOCKSEARCH_H

#include "Numbers.h"

#include <vector>

namespace mlir::qfuse {

struct BlockFormat {
  /// 4 or 8.
  int64_t bits = 4;
  int64_t block = 32;
};

/// A row-major matrix in the form of `qfuse.blocked_dequantize`.
struct RoundedMatrix {
  std::vector<uint8_t> data, zeroPoints;
  std::vector<float> scales;
  SquaredError error, weightedError;
};

/// Gives each block the scale and the zero point that leave the least weighted
/// error, of those that it tries. The scales are exact in bf16. `importance`
/// says how much an error counts in each column, in (0, 1]. A weight that is
/// not finite makes the error's signal so, and the rest meaningless.
RoundedMatrix roundInBlocks(const std::vector<float> &weights,
                            const std::vector<float> &importance,
                            BlockFormat format, unsigned threads);

/// Writes the transpose of a row-major matrix.
void transposeFloats(const float *from, int64_t rows, int64_t columns,
                     float *to);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_PRECISION_BLOCKSEARCH_H
