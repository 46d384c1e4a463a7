//===- Corrected.h - Exact products with vpmaddubsw -------------*- C++ -*-===//
//
// vpmaddubsw multiplies bytes at twice the rate of f32, but its sums have 16
// bits. Packing therefore takes out each weight with which such a sum could
// overflow on any input, and lists it as a correction, which is added in 32
// bits. About one trained weight in a hundred needs that. Where weights are
// small, a 16-bit sum runs over several steps of four depths before it is
// widened.
//
// These functions need AVX2, and exist only on x86-64.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_AVX2_CORRECTED_H
#define QFUSE_RUNTIME_MICROKERNELS_AVX2_CORRECTED_H

#include "Microkernels/Routines.h"

namespace qfuse::rt::avx2 {

struct Correction {
  int32_t depth;
  int16_t column, weight;
};

/// Up to this many corrections in a panel are applied as fast without
/// LeftRows::transposed.
constexpr int64_t fewCorrections = 3;

/// Block::right points to an array of these.
struct CorrectedPanel {
  /// [depth / 4][16][4], aligned to 64 bytes.
  const int8_t *weights;
  const Correction *corrections;
  int32_t correctionCount;
  /// The steps that one 16-bit sum runs over: 1, 4 or 8.
  int32_t shortSteps;
};

/// The cheapest `shortSteps` for `centered`, which is [depth][16] and aligned.
int32_t chooseShortSteps(const int16_t *centered, int64_t depth,
                         bool saturating);

/// Writes a panel's `weights`, and returns how many `corrections` it wrote, of
/// `depth * 16` at most. With `saturating` and one step, it takes out only the
/// weights that do not fit a byte. Overwrites `centered`.
int32_t packCorrected(int16_t *centered, int64_t depth, int32_t shortSteps,
                      bool saturating, int8_t *weights,
                      Correction *corrections);

} // namespace qfuse::rt::avx2

#endif // QFUSE_RUNTIME_MICROKERNELS_AVX2_CORRECTED_H
