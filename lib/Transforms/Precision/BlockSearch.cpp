//===- BlockSearch.cpp - Rounds weights in blocks -------------------------===//
//
// The candidates lie side by side in the innermost loop, so that the compiler
// vectorizes it without reordering a sum.
//
//===----------------------------------------------------------------------===//

#include "BlockSearch.h"

#include "llvm/Support/MathExtras.h"
#include "llvm/Support/ThreadPool.h"

#include <algorithm>
#include <cmath>
#include <cstring>

using namespace mlir::qfuse;

/// Each scale is tried with the zero points on either side of the exact one.
static constexpr int kScales = 16, kCandidates = 2 * kScales;

/// The scales spread a block's range over one step fewer than there are, and up
/// to 1.7 more, which clips its extremes.
static constexpr float kSpacing = 0.18f;

/// The kernels hold such scales in 16 bits.
static float roundToBF16(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof(bits));
  bits = (bits + 0x8000) & 0xffff0000;
  std::memcpy(&value, &bits, sizeof(bits));
  return value;
}

static float roundWithin(float value, float lowest, float highest) {
  constexpr float kRounding = 0x1.8p23f;
  value = value > lowest ? value : lowest;
  value = value < highest ? value : highest;
  return (value + kRounding) - kRounding;
}

namespace {
struct BlockGrid {
  float scale = 1, zero = 0;
};

/// A row of a matrix, and where its blocked form goes.
struct Row {
  const float *weights, *importance;
  int64_t depth;
  uint8_t *data;
  float *scales;
  uint8_t *zeroPoints;
};

struct RowError {
  SquaredError plain, weighted;
};
} // namespace

static BlockGrid searchGrid(const float *weights, const float *importance,
                            int64_t count, float steps) {
  float low = 0, high = 0;
  for (int64_t index = 0; index < count; ++index) {
    low = std::min(low, weights[index]);
    high = std::max(high, weights[index]);
  }
  float step = high / steps - low / steps;
  if (!std::isnormal(step / 2))
    return {};

  float scales[kCandidates], inverses[kCandidates], errors[kCandidates] = {};
  float lowest[kCandidates], highest[kCandidates];
  auto below = static_cast<float>(static_cast<int>(-low / step));
  for (int at = 0; at < kCandidates; ++at) {
    float spread = steps - 1 + kSpacing * static_cast<float>(at % kScales);
    scales[at] = roundToBF16(step * (steps / spread));
    inverses[at] = 1 / scales[at];
    lowest[at] = -std::min(at < kScales ? below : below + 1, steps);
    highest[at] = lowest[at] + steps;
  }
  for (int64_t index = 0; index < count; ++index) {
    for (int at = 0; at < kCandidates; ++at) {
      float exact = weights[index] * inverses[at];
      float error = exact - roundWithin(exact, lowest[at], highest[at]);
      errors[at] += error * error * importance[index];
    }
  }
  // So far each error is in its own steps.
  for (int at = 0; at < kCandidates; ++at)
    errors[at] *= (scales[at] / step) * (scales[at] / step);
  auto best = std::min_element(errors, errors + kCandidates) - errors;
  return {scales[best], -lowest[best]};
}

static RowError roundRow(const Row row, BlockFormat format) {
  auto steps = static_cast<float>((1 << format.bits) - 1);
  RowError sums;
  for (int64_t first = 0; first < row.depth; first += format.block) {
    int64_t end = std::min(first + format.block, row.depth);
    auto [scale, zero] = searchGrid(row.weights + first, row.importance + first,
                                    end - first, steps);
    row.scales[first / format.block] = scale;
    row.zeroPoints[first / format.block] = static_cast<uint8_t>(zero);
    for (int64_t k = first; k < end; ++k) {
      float rounded = roundWithin(row.weights[k] / scale, -zero, steps - zero);
      int64_t bit = k * format.bits;
      row.data[bit >> 3] |= static_cast<int>(rounded + zero) << (bit & 7);
      double exact = row.weights[k], error = exact - rounded * scale;
      sums.plain.signal += exact * exact;
      sums.plain.noise += error * error;
      sums.weighted.signal += exact * exact * row.importance[k];
      sums.weighted.noise += error * error * row.importance[k];
    }
  }
  return sums;
}

RoundedMatrix mlir::qfuse::roundInBlocks(const std::vector<float> &weights,
                                         const std::vector<float> &importance,
                                         BlockFormat format, unsigned threads) {
  auto depth = static_cast<int64_t>(importance.size());
  int64_t rows = static_cast<int64_t>(weights.size()) / depth;
  int64_t bytes = llvm::divideCeilSigned(depth * format.bits, 8);
  int64_t blocks = llvm::divideCeilSigned(depth, format.block);
  RoundedMatrix matrix;
  matrix.data.resize(rows * bytes);
  matrix.zeroPoints.resize(rows * blocks);
  matrix.scales.resize(rows * blocks);
  std::vector<RowError> errors(rows);
  auto roundRows = [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row)
      errors[row] =
          roundRow({&weights[row * depth], importance.data(), depth,
                    &matrix.data[row * bytes], &matrix.scales[row * blocks],
                    &matrix.zeroPoints[row * blocks]},
                   format);
  };
  llvm::DefaultThreadPool pool(llvm::hardware_concurrency(threads));
  int64_t share = llvm::divideCeilSigned(int64_t{1} << 16, depth);
  for (int64_t first = 0; first < rows; first += share)
    pool.async(roundRows, first, std::min(first + share, rows));
  pool.wait();
  for (const RowError &row : errors) {
    matrix.error.signal += row.plain.signal;
    matrix.error.noise += row.plain.noise;
    matrix.weightedError.signal += row.weighted.signal;
    matrix.weightedError.noise += row.weighted.noise;
  }
  return matrix;
}

void mlir::qfuse::transposeFloats(const float *from, int64_t rows,
                                  int64_t columns, float *to) {
  constexpr int64_t kRun = 16;
  for (int64_t first = 0; first < rows; first += kRun)
    for (int64_t column = 0; column < columns; ++column)
      for (int64_t row = first; row < std::min(first + kRun, rows); ++row)
        to[column * rows + row] = from[row * columns + column];
}
