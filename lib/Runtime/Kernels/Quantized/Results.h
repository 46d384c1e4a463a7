//===- Results.h - The epilogue of an integer product -----------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_QUANTIZED_RESULTS_H
#define QFUSE_RUNTIME_KERNELS_QUANTIZED_RESULTS_H

#include "Kernels/Quantized/Operands.h"

#include <optional>

namespace qfuse::rt::int8 {

/// The operands of a matmul or a convolution, in the order of the C interface.
struct ProductOperands {
  using Records = std::array<const qfuse_tensor *, 13>;
  ProductOperands(Call &call, const Records &records);

  View lhs, lhsZeroPoint, rhs, rhsZeroPoint, lhsScale, rhsScale, bias;
  View residual, residualScale, residualZeroPoint, outScale, outZeroPoint, out;
};

/// Binds the epilogue's operands for one call.
class Results {
public:
  /// `operands.out` is not empty.
  Results(Call &call, const ProductOperands &operands,
          const Activation &activation);

  /// The epilogue of the whole result, seen as one matrix. `columnSums` has one
  /// for each column of each right matrix, `count` in all.
  Output output(Call &call, const int32_t *columnSums, int64_t count) const;

  void commit();

private:
  void bindScales(const ProductOperands &operands);
  void bindQuantization(const ProductOperands &operands);
  void bindResidual(const ProductOperands &operands);
  void deferIfScalesAreExtreme(const ProductOperands &operands);
  void finishDeferred();

  Call &call;
  StagedResult out;
  /// All but the offsets, which depend on the column sums.
  Output whole;
  /// If set, `whole` gives bare sums and this is the rest of the epilogue. Its
  /// two scales are not yet multiplied together.
  std::optional<Output> deferred;
  const int32_t *integerBias = nullptr;
  /// The left zero point, negated, unless each row has its own.
  int32_t negatedZero = 0;
};

} // namespace qfuse::rt::int8

#endif // QFUSE_RUNTIME_KERNELS_QUANTIZED_RESULTS_H
