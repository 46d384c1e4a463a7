//===- Numbers.cpp - The quantizer's loops over elements ------------------===//

#include "Numbers.h"

#include <algorithm>
#include <cmath>

using namespace mlir::qfuse;

static double square(double value) { return value * value; }

void SquaredError::add(const float *exact, const float *approximate,
                       int64_t count) {
  SquaredError sums = *this;
  for (int64_t index = 0; index < count; ++index) {
    if (!std::isfinite(exact[index]))
      continue;
    sums.signal += square(exact[index]);
    sums.noise += square(exact[index] - approximate[index]);
  }
  *this = sums;
}

double SquaredError::getRelative() const {
  if (signal == 0 || !std::isfinite(noise))
    return noise == 0 ? 0 : 1;
  return std::sqrt(noise / signal);
}

/// Calls `body(index, channel)` for each element, in order.
template <typename Body>
static void forEachWeight(ChannelLayout layout, Body body) {
  int64_t index = 0;
  for (int64_t outer = 0; outer < layout.outer; ++outer)
    for (int64_t channel = 0; channel < layout.channels; ++channel)
      for (int64_t inner = 0; inner < layout.inner; ++inner)
        body(index++, channel);
}

bool mlir::qfuse::chooseScales(const float *weights, ChannelLayout layout,
                               float *scales) {
  bool finite = true;
  std::fill_n(scales, layout.channels, 0);
  forEachWeight(layout, [&](int64_t index, int64_t channel) {
    finite &= std::isfinite(weights[index]);
    scales[channel] = std::max(scales[channel], std::abs(weights[index]));
  });
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    float scale = scales[channel] / 127;
    scales[channel] = std::isnormal(scale) ? scale : 1;
  }
  return finite;
}

SquaredError mlir::qfuse::roundWeights(const float *weights,
                                       ChannelLayout layout,
                                       const float *scales, int8_t *integers) {
  SquaredError error;
  forEachWeight(layout, [&](int64_t index, int64_t channel) {
    long rounded = std::lrint(weights[index] / scales[channel]);
    integers[index] = static_cast<int8_t>(rounded);
    error.signal += square(weights[index]);
    error.noise += square(weights[index] - rounded * scales[channel]);
  });
  return error;
}
