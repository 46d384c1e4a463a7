//===- Weights.h - Packs the right operand of a product ---------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_QUANTIZED_WEIGHTS_H
#define QFUSE_RUNTIME_KERNELS_QUANTIZED_WEIGHTS_H

#include "Kernels/Quantized/Operands.h"

namespace qfuse::rt::int8 {

/// The panels of all matrices, one after another.
struct Panels {
  /// Null if the weights were not packed.
  const Word *data = nullptr;
  /// In words.
  int64_t panelStride = 0, matrixStride = 0;
  /// [matrices][columns]: the sum of each column, less its zero points.
  const int32_t *columnSums = nullptr;
  /// If packing left part of the zero points in: what to add for each unit of a
  /// left row's sum. It has one value for each zero point.
  const int32_t *zeroPointRemainders = nullptr;
  /// Whether the microkernel needs its `prepareLeft`.
  bool preparesLeft = false;
};

/// What can be proved of weights less their zero points.
struct WeightFacts {
  bool fitBytes;
  /// Two adjacent products with unsigned bytes always fit 16 bits.
  bool cannotSaturate;
  /// No sum of products with unsigned bytes is further from 0 than this.
  int64_t largestSum;
  const int32_t *columnSums;
};

/// Right matrices and their zero points. Each packed form is made once if they
/// are constant, and else for the call.
class Weights {
public:
  /// `view` is [matrices..., depth..., columns]. With `grouped`, each matrix
  /// has zero points of its own.
  Weights(Call &call, const View &view, int matrixAxes, const View &zeroPoints,
          bool grouped);

  bool isConstant() const { return view.constant; }
  /// What tells a constant apart from others; null if it is none.
  void *address() const { return view.constant ? view.data : nullptr; }
  /// Whether every zero point is in the middle of its type's range.
  bool isSymmetric() const;

  Panels pack(const Microkernel &kernel);
  /// Unless it `must`, this gives up on weights that need so many corrections
  /// that widened ones are as fast. Defined in CorrectedWeights.cpp.
  Panels packCorrected(bool saturating, bool must);

  /// For one matrix.
  WeightFacts examine();

  /// For the forms that one algorithm alone uses: as Call::packed(), with the
  /// zero points as part of the form's name.
  const void *packed(Packing packing, FunctionRef<void(void *)> fill);
  /// Calls `body(index, centered, thread)`, on all threads, with the result of
  /// Routines::center for each `centeredColumns` columns of each matrix. Writes
  /// `columnSums` if that is not null.
  void forEachCentered(int32_t *columnSums,
                       FunctionRef<void(int64_t, int16_t *, int)> body);

  /// Says that another shape may need another form, so that none is the sole
  /// one.
  void expectOtherForms() { severalForms = true; }

  const int64_t matrices, depth, columns;
  const bool grouped;
  /// The depth of what forEachCentered() gives, and its turns for each matrix.
  const int64_t centeredDepth = roundUp(depth, 16);
  const int64_t centeredParts = divideUp(columns, centeredColumns);

private:
  /// The offset of each depth, or null if they are evenly spaced.
  const int64_t *listDepths() const;
  RightMatrix matrixAt(int64_t index, const int64_t *depthOffsets) const;
  /// The room for the column sums, with which packed forms start.
  int64_t sumBytes() const;

  Call &call;
  View view, zeroPoints;
  int matrixAxes;
  bool severalForms = false;
};

} // namespace qfuse::rt::int8

#endif // QFUSE_RUNTIME_KERNELS_QUANTIZED_WEIGHTS_H
