//===- Winograd.cpp - Exact 3x3 convolutions with a quarter of the work ---===//
//
// F(4x4, 3x3) on integers, which is exact where nothing overflows:
//  - An input less its zero point is within ±255, and its transform multiplies
//    that by 100 at most, which fits 16 bits.
//  - The weights' transform multiplies by 144 at most, so they must be within
//    ±227.
//  - The sums are 576 times the result, modulo 2^32. That leaves 26 bits of the
//    result, so it must lie within ±2^25 for every input.
// Packing checks the last two.
//
//===----------------------------------------------------------------------===//

#include "Core/Cpu.h"
#include "Int8/Product.h"

#include <algorithm>

namespace qfuse::rt::int8 {

static constexpr int64_t kPoints = 36, kTile = 4;

/// Whether the bounds hold for the 16 columns of [depth][16].
static bool isExact(const int16_t *centered, int64_t depth) {
  constexpr int kLargestWeight = 227;
  constexpr int64_t kLargestSum = ((1 << 25) - 1) / 255;
  int32_t above[kPanelColumns] = {}, below[kPanelColumns] = {};
  int largest = 0;
  for (int64_t row = 0; row < depth; ++row, centered += kPanelColumns) {
    for (int column = 0; column < kPanelColumns; ++column) {
      int weight = centered[column];
      above[column] += std::max(weight, 0);
      below[column] -= std::min(weight, 0);
      largest = std::max(largest, std::abs(weight));
    }
  }
  // The inputs span 255 and include 0, so one sign alone gives the extreme.
  return largest <= kLargestWeight &&
         *std::max_element(above, above + kPanelColumns) <= kLargestSum &&
         *std::max_element(below, below + kPanelColumns) <= kLargestSum;
}

const int16_t *Weights::packWinograd() {
  constexpr int64_t kHeader = 64 / sizeof(int16_t);
  int64_t channels = depth / 9, paired = roundUp(channels, 2);
  int64_t size = paired * kPanelColumns;
  auto fill = [&](void *packed) {
    auto *header = static_cast<int16_t *>(packed);
    std::atomic<bool> exact{true};
    forEachPanel(nullptr, [&](int64_t panel, int16_t *centered, int) {
      if (!exact || !isExact(centered, depth)) {
        exact = false;
        return;
      }
      int16_t *points = header + kHeader + panel * kPoints * size;
      int8Routines().winogradWeights(centered, channels, points, size);
      for (int64_t point = 0; point < kPoints; ++point, points += size) {
        std::fill(points + channels * kPanelColumns, points + size, 0);
        int8Routines().makeWide(points, paired);
      }
    });
    *header = exact;
  };
  int64_t count = kHeader + checkedProduct({panels, kPoints, size});
  const auto *header = static_cast<const int16_t *>(call.packed(
      view, describe("int8 winograd", count * sizeof(int16_t), /*last=*/false),
      fill));
  return *header ? header + kHeader : nullptr;
}

namespace {

/// A task transforms a rectangle of one image's tiles, unless its thread has
/// just done so, and computes 64 output channels for it.
class WinogradConv {
public:
  WinogradConv(Call &call, const Window &window, const View &input,
               uint8_t zeroPoint, const Weights &weights, const int16_t *packed,
               const Results &results)
      : call(call), y(window.axes[1]), x(window.axes[2]),
        input(Window::withThreeAxes(input)), weights(weights), packed(packed),
        results(results), grid{1, zeroPoint ^ flipOf(input), flipOf(input)},
        padding(allocateFilled(call, channels, zeroPoint)) {}
  void run();

private:
  /// In pixels of the result.
  struct Block {
    int64_t image, top, left, height, width;
    int64_t tilesAcross() const { return divideUp(width, kTile); }
    int64_t tiles() const { return divideUp(height, kTile) * tilesAcross(); }
  };

  static int64_t evenShare(int64_t pixels, int64_t mostTiles) {
    int64_t tiles = divideUp(pixels, kTile);
    return divideUp(tiles, divideUp(tiles, mostTiles)) * kTile;
  }
  void load(const Block &block, int thread) const;
  void multiplyPanel(const Block &block, int64_t panel, int32_t *to,
                     int thread) const;
  void finish(const Block &block, int64_t column, int thread) const;

  Call &call;
  const WindowAxis &y, &x;
  View input;
  const Weights &weights;
  const int16_t *packed;
  const Results &results;
  int64_t channels = input.extents[-1], depth = roundUp(channels, 2);
  Grid grid;
  const uint8_t *padding;
  /// The zero point is gone from the sums already.
  const int32_t *noColumnSums = allocateFilled(call, kSumColumns, 0);

  int64_t mostTiles = std::clamp<int64_t>(
      cpu().level2 * 3 / 4 / (kPoints * 2 * depth + 4096), 16, 48);
  int64_t width = evenShare(x.output, mostTiles);
  int64_t height = evenShare(y.output, mostTiles / (width / kTile));
  int64_t tiles = width * height / kTile / kTile;
  /// An extra cache line keeps a tile's points out of each other's sets.
  int64_t inputStride = roundUp(tiles * depth, 64) + 32;
  int64_t productStride = (tiles | 1) * kPanelColumns;
  PerThread<int16_t> inputs{call, kPoints * inputStride};
  PerThread<int32_t> products{call, kPoints * productStride};
  PerThread<int32_t> sums{call, width * height * kSumColumns};
};

} // namespace

void WinogradConv::load(const Block &block, int thread) const {
  const uint8_t *image = input.as<uint8_t>() + block.image * input.strides[0];
  int16_t *to = inputs[thread];
  for (int64_t top = 0; top < block.height; top += kTile) {
    for (int64_t left = 0; left < block.width; left += kTile, to += depth) {
      const uint8_t *pixels[kPoints];
      for (int row = 0; row < 6; ++row) {
        for (int column = 0; column < 6; ++column) {
          int64_t fromY = y.source(block.top + top, row);
          int64_t fromX = x.source(block.left + left, column);
          pixels[row * 6 + column] =
              y.contains(fromY) && x.contains(fromX)
                  ? image + fromY * input.strides[2] + fromX * input.strides[3]
                  : padding;
        }
      }
      int8Routines().winogradInputs(pixels, channels, grid, to, inputStride);
    }
  }
}

void WinogradConv::multiplyPanel(const Block &block, int64_t panel, int32_t *to,
                                 int thread) const {
  const Int8Routines &simd = int8Routines();
  for (int64_t point = 0; point < kPoints; ++point)
    simd.multiplyWide(
        inputs[thread] + point * inputStride, block.tiles(), depth,
        packed + (panel * kPoints + point) * depth * kPanelColumns,
        products[thread] + point * productStride, kPanelColumns);
  const int32_t *points = products[thread];
  int64_t rowStride = block.width * kSumColumns;
  for (int64_t top = 0; top < block.height; top += kTile)
    for (int64_t left = 0; left < block.width;
         left += kTile, points += kPanelColumns)
      simd.winogradResults(points, productStride,
                           to + top * rowStride + left * kSumColumns, rowStride,
                           block.height - top, block.width - left);
}

void WinogradConv::finish(const Block &block, int64_t column,
                          int thread) const {
  // Whole rows of an image are one run of the result's rows.
  int64_t together = block.width == x.output ? block.height : 1;
  for (int64_t row = 0; row < block.height; row += together)
    results.finish(
        {(block.image * y.output + block.top + row) * x.output + block.left,
         together * block.width, column,
         std::min(kSumColumns, weights.columns - column)},
        sums[thread] + row * block.width * kSumColumns, kSumColumns,
        noColumnSums);
}

void WinogradConv::run() {
  int64_t across = divideUp(x.output, width), down = divideUp(y.output, height);
  int64_t chunks = divideUp(weights.columns, kSumColumns);
  PerThread<int64_t> loaded(call, 1);
  for (int thread = 0; thread < call.threads(); ++thread)
    *loaded[thread] = -1;
  auto runTask = [&](int64_t task, int thread) {
    int64_t index = task / chunks, column = task % chunks * kSumColumns;
    int64_t top = index / across % down * height, left = index % across * width;
    Block block = {index / across / down, top, left,
                   std::min(height, y.output - top),
                   std::min(width, x.output - left)};
    if (std::exchange(*loaded[thread], index) != index)
      load(block, thread);
    for (int64_t at = 0; at < kSumColumns && column + at < weights.columns;
         at += kPanelColumns)
      multiplyPanel(block, (column + at) / kPanelColumns, sums[thread] + at,
                    thread);
    finish(block, column, thread);
  };
  parallelFor(call.threads(), input.extents[0] * down * across * chunks,
              runTask);
}

bool convolveByWinograd(Call &call, const Window &window, const View &input,
                        uint8_t zeroPoint, Weights &weights,
                        const Results &results) {
  const WindowAxis &y = window.axes[1], &x = window.axes[2];
  auto isPlain = [](const WindowAxis &axis) {
    return axis.window == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  // With few channels the transforms outweigh the product, and with very many
  // the bounds fail.
  constexpr int64_t kFewestChannels = 32, kMostChannels = 2048;
  if (window.rank != 2 || !isPlain(y) || !isPlain(x) || weights.matrices != 1 ||
      !weights.isConstant() || input.extents[-1] > kMostChannels ||
      std::min(input.extents[-1], weights.columns) < kFewestChannels)
    return false;
  weights.expectOtherForms();
  // The packed weights are eight times as large, and must each serve many
  // tiles.
  constexpr int64_t kFewestTiles = 12;
  int64_t tiles = divideUp(y.output, kTile) * divideUp(x.output, kTile);
  if (tiles < kFewestTiles || tiles * kTile * kTile > 2 * y.output * x.output)
    return false;
  const int16_t *packed = weights.packWinograd();
  if (!packed)
    return false;
  WinogradConv(call, window, input, zeroPoint, weights, packed, results).run();
  call.useOwn("exact_winograd");
  return true;
}

} // namespace qfuse::rt::int8
