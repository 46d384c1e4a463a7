//===- Numbers.h - The quantizer's loops over elements ----------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_PRECISION_NUMBERS_H
#define QFUSE_LIB_TRANSFORMS_PRECISION_NUMBERS_H

#include <cstdint>

namespace mlir::qfuse {

/// Sums of squares of a signal, and of an approximation's error.
struct SquaredError {
  double signal = 0, noise = 0;

  /// Skips elements of `exact` that are not finite.
  void add(const float *exact, const float *approximate, int64_t count);
  /// The ratio of the two RMS values; 1 for noise without a signal.
  double getRelative() const;
};

/// A tensor seen as [outer][channels][inner].
struct ChannelLayout {
  int64_t outer, channels, inner;
};

/// Gives each channel the scale that takes its largest magnitude to 127, or 1
/// if it has none. Returns false if a weight is not finite.
bool chooseScales(const float *weights, ChannelLayout layout, float *scales);

SquaredError roundWeights(const float *weights, ChannelLayout layout,
                          const float *scales, int8_t *integers);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_PRECISION_NUMBERS_H
