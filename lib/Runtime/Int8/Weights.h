//===- Weights.h - Packs the right operand of a product ---------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_INT8_WEIGHTS_H
#define QFUSE_RUNTIME_INT8_WEIGHTS_H

#include "Int8/Operands.h"

namespace qfuse::rt::int8 {

/// The panels of all matrices, one after another.
struct Panels {
  /// 16 for each panel.
  const int32_t *columnSums = nullptr;
  /// One of these two.
  const int16_t *wide = nullptr;
  const NarrowPanel *narrow = nullptr;
  /// Whether some narrow panel has more than a few corrections.
  bool wantsColumns = false;
};

/// What can be proved of weights less their zero points.
struct ByteFacts {
  bool fitBytes;
  /// Two adjacent products with unsigned bytes always fit 16 bits.
  bool cannotSaturate;
};

/// Weights less their zero points, as a dense i8 matrix.
struct CenteredBytes {
  View matrix;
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

  /// The results of Int8Routines::center, as `wide`.
  Panels center();
  Panels packWide();
  /// Empty where the processor or the weights suit wide panels better.
  Panels packNarrow(bool saturating);

  /// For one matrix [3][3][channels][columns]: 36 wide panels for each panel,
  /// or null if Winograd's sums could overflow. Defined in Winograd.cpp.
  const int16_t *packWinograd();

  /// Says that another shape may need another form, so that no form is the
  /// last.
  void expectOtherForms() { severalForms = true; }

  /// These two are for one matrix.
  ByteFacts examine();
  CenteredBytes centerBytes();

  const int64_t matrices, depth, columns;
  const int64_t paddedDepth = roundUp(depth, kDepthMultiple);
  /// For each matrix.
  const int64_t panels = divideUp(columns, kPanelColumns);

private:
  /// Calls `body(panel, centered, thread)` on each panel, on all threads, and
  /// writes `columnSums` if that is not null.
  void forEachPanel(int32_t *columnSums,
                    FunctionRef<void(int64_t, int16_t *, int)> body);
  Panels packShorts(bool interleaved);
  /// `last` promises that no other form will be made afterwards.
  Packing describe(std::string_view layout, int64_t bytes, bool last) const;
  int64_t sumBytes() const;

  Call &call;
  View view, zeroPoints;
  int matrixAxes;
  bool grouped, severalForms = false;
};

} // namespace qfuse::rt::int8

#endif // QFUSE_RUNTIME_INT8_WEIGHTS_H
