//===- Histogram.h - The distribution of a tensor's values ------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_CALIBRATION_HISTOGRAM_H
#define QFUSE_LIB_ENGINE_CALIBRATION_HISTOGRAM_H

#include <cstdint>
#include <utility>
#include <vector>

namespace mlir::qfuse {

/// Gathers values in one pass. The bins span a power of two on either side of
/// 0, and merge in pairs when a larger value comes.
class Histogram {
public:
  using Interval = std::pair<double, double>;

  /// Without bins it knows only the extremes.
  explicit Histogram(bool withBins = false);

  /// Returns false, and adds nothing, if a value is not finite.
  bool add(const float *values, int64_t count);
  bool empty() const { return total == 0; }

  /// Each interval includes 0.
  Interval getExtremes() const { return {low, high}; }
  /// Leaves out `100 - percentile` percent of the values at each end.
  Interval getPercentile(double percentile) const;
  /// Clips where 8-bit integers lose the least information.
  Interval getEntropy() const;

private:
  static constexpr int64_t kSideBins = 4096;
  void widen(double magnitude);
  Interval clip(double below, double above) const;

  /// By magnitude. Exact zeros are in neither.
  std::vector<int64_t> negative, positive;
  double binWidth = 0;
  float low = 0, high = 0;
  int64_t total = 0;
};

/// Gathers the extremes and the sum of each column of matrices.
struct ColumnSummary {
  explicit ColumnSummary(int64_t columns = 0)
      : low(columns), high(columns), sums(columns) {}

  /// The values are finite, and whole rows.
  void add(const float *values, int64_t count);

  std::vector<float> low, high;
  std::vector<double> sums;
  int64_t rows = 0;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_CALIBRATION_HISTOGRAM_H
