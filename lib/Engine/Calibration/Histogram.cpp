//===- Histogram.cpp - The distribution of a tensor's values --------------===//

#include "Histogram.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

using namespace mlir::qfuse;

Histogram::Histogram(bool withBins)
    : negative(withBins ? kSideBins : 0), positive(negative) {}

void Histogram::widen(double magnitude) {
  if (binWidth == 0)
    binWidth = std::ldexp(2.0, std::ilogb(magnitude)) / kSideBins;
  for (; magnitude >= binWidth * kSideBins; binWidth *= 2)
    for (std::vector<int64_t> *bins : {&negative, &positive})
      for (int64_t bin = 0; bin < kSideBins; ++bin)
        (*bins)[bin] =
            2 * bin < kSideBins ? (*bins)[2 * bin] + (*bins)[2 * bin + 1] : 0;
}

bool Histogram::add(const float *values, int64_t count) {
  // The bits of a float order as its magnitude does, and compilers vectorize
  // the extremes of integers. NaN counts as beyond infinity.
  int32_t above = 0, below = 0;
  for (int64_t index = 0; index < count; ++index) {
    int32_t bits;
    std::memcpy(&bits, values + index, sizeof(bits));
    above = std::max(above, bits);
    below = std::max(below, bits ^ std::numeric_limits<int32_t>::min());
  }
  float highest, deepest;
  std::memcpy(&highest, &above, sizeof(highest));
  std::memcpy(&deepest, &below, sizeof(deepest));
  if (!std::isfinite(highest) || !std::isfinite(deepest))
    return false;
  high = std::max(high, highest);
  low = std::min(low, -deepest);
  total += count;
  if (positive.empty() || low == high)
    return true;

  widen(std::max(high, -low));
  double perBin = 1 / binWidth;
  int64_t *sides[] = {positive.data(), negative.data()};
  for (int64_t index = 0; index < count; ++index) {
    float value = values[index];
    sides[value < 0][static_cast<int64_t>(std::abs(value) * perBin)] +=
        value != 0;
  }
  return true;
}

Histogram::Interval Histogram::clip(double below, double above) const {
  return {std::max<double>(low, -below), std::min<double>(high, above)};
}

Histogram::Interval Histogram::getPercentile(double percentile) const {
  double allowed = total * (100 - percentile) / 100;
  auto edge = [&](const std::vector<int64_t> &bins) {
    int64_t end = kSideBins;
    for (int64_t dropped = 0; end > 0 && dropped + bins[end - 1] <= allowed;)
      dropped += bins[--end];
    return end * binWidth;
  };
  Interval kept = clip(edge(negative), edge(positive));
  // A tensor that is nearly all zeros would otherwise lose every value.
  return kept.first == kept.second ? getExtremes() : kept;
}

/// The Kullback-Leibler divergence between `bins` clipped at `end`, and the
/// bins before `end` merged into `levels`.
static double divergence(const std::vector<double> &bins, int64_t end,
                         int64_t levels) {
  double kept = std::accumulate(bins.begin(), bins.begin() + end, 0.0);
  double clipped = std::accumulate(bins.begin() + end, bins.end(), 0.0);
  if (kept == 0)
    return std::numeric_limits<double>::infinity();
  // Stands for the share of a bin that only clipped values reach.
  constexpr double kTinyShare = 1e-12;
  double sum = 0;
  for (int64_t level = 0; level < levels; ++level) {
    int64_t first = level * end / levels, last = (level + 1) * end / levels;
    double mass = 0, used = 0;
    for (int64_t bin = first; bin < last; ++bin) {
      mass += bins[bin];
      used += bins[bin] > 0;
    }
    for (int64_t bin = first; bin < last; ++bin) {
      double p =
          (bins[bin] + (bin == end - 1 ? clipped : 0)) / (kept + clipped);
      if (p > 0)
        sum += p * std::log(p / (mass > 0 ? mass / used / kept : kTinyShare));
    }
  }
  return sum;
}

Histogram::Interval Histogram::getEntropy() const {
  if (low == high)
    return getExtremes();
  std::vector<double> magnitudes(kSideBins);
  std::transform(negative.begin(), negative.end(), positive.begin(),
                 magnitudes.begin(), std::plus<>());
  int64_t levels = low == 0 || high == 0 ? 255 : 128;
  int64_t last = static_cast<int64_t>(std::max(high, -low) / binWidth) + 1;
  // A spike in the histogram, such as a saturated activation makes, is kept
  // best by the narrowest range. So the search stops where clipping would touch
  // more than this share of the values.
  constexpr double kMostClipped = 1e-4;
  int64_t best = last;
  double least = divergence(magnitudes, last, levels), clipped = 0;
  for (int64_t end = last - 1; end >= levels; --end) {
    clipped += magnitudes[end];
    if (clipped > total * kMostClipped)
      break;
    if (end % 8 != 0)
      continue;
    double lost = divergence(magnitudes, end, levels);
    if (lost < least) {
      least = lost;
      best = end;
    }
  }
  return clip(best * binWidth, best * binWidth);
}

void ColumnSummary::add(const float *values, int64_t count) {
  auto columns = static_cast<int64_t>(sums.size());
  for (int64_t first = 0; columns && first < count; first += columns, ++rows) {
    for (int64_t column = 0; column < columns; ++column) {
      float value = values[first + column];
      low[column] = std::min(low[column], value);
      high[column] = std::max(high[column], value);
      sums[column] += value;
    }
  }
}
