//===- Results.h - The epilogue of an integer product -----------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_INT8_RESULTS_H
#define QFUSE_RUNTIME_INT8_RESULTS_H

#include "Int8/Operands.h"
#include "Operands/Staging.h"

namespace qfuse::rt::int8 {

/// The operands of a matmul or a convolution, in the order of the C interface.
struct ProductOperands {
  using Records = std::array<const qfuse_tensor *, 13>;
  ProductOperands(Call &call, const Records &records);

  View lhs, lhsZeroPoint, rhs, rhsZeroPoint, lhsScale, rhsScale, bias;
  View residual, residualScale, residualZeroPoint, outScale, outZeroPoint, out;
};

/// A rectangle of `out`, which is seen as one matrix.
struct Region {
  int64_t row, rows, column, columns;
};

/// Binds the epilogue's operands for one call.
class Results {
public:
  /// `operands.out` is not empty.
  Results(Call &call, const ProductOperands &operands,
          const Activation &activation);

  /// Writes a region from its sums, which it overwrites. `columnSums` are those
  /// of the region's columns. Safe from any thread.
  void finish(const Region &region, int32_t *sums, int64_t sumStride,
              const int32_t *columnSums) const;

  void commit() { out.commit(); }

private:
  void bindScales(Call &call, const ProductOperands &operands);
  void bindResidual(Call &call, const ProductOperands &operands);

  StagedResult out;
  /// The tile of the whole result.
  SumTile whole = {};
};

} // namespace qfuse::rt::int8

#endif // QFUSE_RUNTIME_INT8_RESULTS_H
