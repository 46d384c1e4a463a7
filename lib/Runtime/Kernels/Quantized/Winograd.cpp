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

#include "Kernels/Quantized/Product.h"

#include <algorithm>

namespace qfuse::rt::int8 {

static constexpr int64_t pointCount = 36, tileSide = 4;

/// The output channels of one task.
static constexpr int64_t taskColumns = 64;

/// Whether the bounds hold for the 16 columns of [depth][16].
static bool isExact(const int16_t *centered, int64_t depth) {
  constexpr int largestWeight = 227;
  constexpr int64_t largestSum = ((1 << 25) - 1) / 255;
  int32_t above[centeredColumns] = {}, below[centeredColumns] = {};
  int largest = 0;
  for (int64_t row = 0; row < depth; ++row, centered += centeredColumns) {
    for (int column = 0; column < centeredColumns; ++column) {
      int weight = centered[column];
      above[column] += std::max(weight, 0);
      below[column] -= std::min(weight, 0);
      largest = std::max(largest, std::abs(weight));
    }
  }
  // The inputs span 255 and include 0, so one sign alone gives the extreme.
  return largest <= largestWeight &&
         *std::max_element(above, above + centeredColumns) <= largestSum &&
         *std::max_element(below, below + centeredColumns) <= largestSum;
}

/// The columns that are multiplied and transformed back together.
static int64_t partColumnsOf(const Microkernel &kernel) {
  return std::max(kernel.panelWidth, centeredColumns);
}

/// Packs one matrix [3][3][channels][columns] as [part][point][panel], or gives
/// null if the sums could overflow.
static const Word *packWeights(Call &call, const Microkernel &kernel,
                               Weights &weights) {
  constexpr int64_t headerWords = 16;
  int64_t channels = weights.depth / 9, words = kernel.wordsOf(channels);
  int64_t partColumns = partColumnsOf(kernel), width = kernel.panelWidth;
  int64_t count =
      headerWords + checkedProduct({pointCount, words,
                                    roundUp(weights.columns, partColumns)});
  auto fill = [&](void *packed) {
    auto *header = static_cast<Word *>(packed);
    if (weights.columns % partColumns)
      std::fill_n(header, count, 0);
    int64_t pointStride = 2 * words * centeredColumns;
    PerThread<int16_t> transformed(call, pointCount * pointStride);
    std::atomic<bool> exact{true};
    weights.forEachCentered(nullptr, [&](int64_t index, int16_t *centered,
                                         int thread) {
      if (!exact || !isExact(centered, weights.depth)) {
        exact = false;
        return;
      }
      int16_t *from = transformed[thread];
      routines().integerWinogradWeights(centered, channels, from, pointStride);
      int64_t run = std::min(width, centeredColumns);
      for (int64_t point = 0; point < pointCount;
           ++point, from += pointStride) {
        std::fill(from + channels * centeredColumns, from + pointStride, 0);
        for (int64_t at = 0; at < centeredColumns; at += run) {
          int64_t column = index * centeredColumns + at,
                  within = column % partColumns;
          Word *to =
              header + headerWords +
              ((column / partColumns * pointCount + point) * partColumns +
               within / width * width) *
                  words +
              within % width;
          for (int64_t k = 0; k < words; ++k) {
            const int16_t *pair = from + 2 * k * centeredColumns + at;
            for (int64_t i = 0; i < run; ++i)
              to[k * width + i] =
                  uint16_t(pair[i]) | Word(pair[centeredColumns + i]) << 16;
          }
        }
      }
    });
    *header = exact;
  };
  const auto *header = static_cast<const Word *>(weights.packed(
      {"int8 winograd", count * int64_t(sizeof(Word)), /*sole=*/false}, fill));
  return *header ? header + headerWords : nullptr;
}

namespace {

/// A task transforms a rectangle of one image's tiles, unless its thread has
/// just done so, and computes 64 output channels for it.
class WinogradConv {
public:
  WinogradConv(Call &call, const Microkernel &kernel, const Window &window,
               const Image &image, const Weights &weights, const Word *packed,
               const Results &results)
      : call(call), kernel(kernel), y(window.axes[1]), x(window.axes[2]),
        input(Window::withThreeAxes(image.view)), weights(weights),
        packed(packed),
        quantization{1, image.zeroPoint ^ flipOf(input), flipOf(input)},
        padding(allocateFilled(call, channels, image.zeroPoint)),
        // The zero point is gone from the sums already.
        output(results.output(call, allocateFilled(call, weights.columns, 0),
                              weights.columns)) {}
  void run();

private:
  /// In pixels of the result.
  struct Region {
    int64_t image, top, left, height, width;
    int64_t tilesAcross() const { return divideUp(width, tileSide); }
    int64_t tiles() const { return divideUp(height, tileSide) * tilesAcross(); }
  };

  static int64_t evenShare(int64_t pixels, int64_t mostTiles) {
    int64_t tiles = divideUp(pixels, tileSide);
    return divideUp(tiles, divideUp(tiles, mostTiles)) * tileSide;
  }
  void load(const Region &block, int thread) const;
  void multiplyPart(const Region &block, int64_t part, Word *to,
                    int thread) const;
  void finish(const Region &block, int64_t column, int thread) const;

  Call &call;
  const Microkernel &kernel;
  const WindowAxis &y, &x;
  View input;
  const Weights &weights;
  const Word *packed;
  int64_t channels = input.extents[-1], depth = roundUp(channels, 2);
  Quantization quantization;
  const uint8_t *padding;
  const Output output;
  const int64_t partColumns = partColumnsOf(kernel);

  int64_t mostTiles = std::clamp<int64_t>(
      cpu().level2 * 3 / 4 / (pointCount * 2 * depth + 4096), 16, 48);
  int64_t width = evenShare(x.output, mostTiles);
  int64_t height = evenShare(y.output, mostTiles / (width / tileSide));
  int64_t tiles = width * height / tileSide / tileSide;
  /// An extra cache line keeps a tile's points out of each other's sets.
  int64_t inputStride = roundUp(tiles * depth, 64) + 32;
  int64_t productStride = (tiles | 1) * partColumns;
  PerThread<int16_t> inputs{call, pointCount * inputStride};
  PerThread<Word> products{call, pointCount * productStride};
  PerThread<Word> sums{call, width * height * taskColumns};
};

} // namespace

void WinogradConv::load(const Region &block, int thread) const {
  const uint8_t *image = input.as<uint8_t>() + block.image * input.strides[0];
  int16_t *to = inputs[thread];
  for (int64_t top = 0; top < block.height; top += tileSide) {
    for (int64_t left = 0; left < block.width; left += tileSide, to += depth) {
      const uint8_t *pixels[pointCount];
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
      routines().integerWinogradIn(pixels, channels, quantization, to,
                                   inputStride);
    }
  }
}

void WinogradConv::multiplyPart(const Region &block, int64_t part, Word *to,
                                int thread) const {
  Block product = {};
  product.rows = block.tiles();
  product.depth = depth / 2;
  product.columns = product.output.outStride = partColumns;
  product.panelStride = product.depth * kernel.panelWidth;
  product.output.outElement = Element::I32;
  int64_t size = product.depth * partColumns;
  for (int64_t point = 0; point < pointCount; ++point) {
    product.left = {inputs[thread] + point * inputStride,
                    depth * int64_t(sizeof(int16_t))};
    product.right = packed + (part * pointCount + point) * size;
    product.ahead = product.right + size;
    product.output.out = products[thread] + point * productStride;
    kernel.multiply(product);
  }
  const Word *points = products[thread];
  int64_t rowStride = block.width * taskColumns;
  for (int64_t top = 0; top < block.height; top += tileSide)
    for (int64_t left = 0; left < block.width;
         left += tileSide, points += partColumns)
      routines().integerWinogradOut(points, productStride, partColumns,
                                    to + top * rowStride + left * taskColumns,
                                    taskColumns, rowStride, block.height - top,
                                    block.width - left);
}

void WinogradConv::finish(const Region &block, int64_t column,
                          int thread) const {
  // Whole rows of an image are one run of the result's rows.
  int64_t together = block.width == x.output ? block.height : 1;
  for (int64_t row = 0; row < block.height; row += together)
    routines().finishIntegers(
        output.from((block.image * y.output + block.top + row) * x.output +
                        block.left,
                    column),
        sums[thread] + row * block.width * taskColumns, taskColumns,
        together * block.width,
        std::min(taskColumns, weights.columns - column));
}

void WinogradConv::run() {
  int64_t across = divideUp(x.output, width), down = divideUp(y.output, height);
  int64_t chunks = divideUp(weights.columns, taskColumns);
  PerThread<int64_t> loaded(call, 1);
  for (int thread = 0; thread < call.threads(); ++thread)
    *loaded[thread] = -1;
  auto runTask = [&](int64_t task, int thread) {
    int64_t index = task / chunks, column = task % chunks * taskColumns;
    int64_t top = index / across % down * height, left = index % across * width;
    Region block = {index / across / down, top, left,
                    std::min(height, y.output - top),
                    std::min(width, x.output - left)};
    if (std::exchange(*loaded[thread], index) != index)
      load(block, thread);
    for (int64_t at = 0; at < taskColumns && column + at < weights.columns;
         at += partColumns)
      multiplyPart(block, (column + at) / partColumns, sums[thread] + at,
                   thread);
    finish(block, column, thread);
  };
  parallelFor(call.threads(), input.extents[0] * down * across * chunks,
              runTask);
}

bool convolveByWinograd(Call &call, const Window &window, const Image &image,
                        Weights &weights, const Results &results) {
  const View &input = image.view;
  const WindowAxis &y = window.axes[1], &x = window.axes[2];
  auto isPlain = [](const WindowAxis &axis) {
    return axis.window == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  // With few channels the transforms outweigh the product, and with very many
  // the bounds fail.
  constexpr int64_t fewestChannels = 32, mostChannels = 2048;
  if (window.rank != 2 || !isPlain(y) || !isPlain(x) || weights.matrices != 1 ||
      !weights.isConstant() || input.extents[-1] > mostChannels ||
      std::min(input.extents[-1], weights.columns) < fewestChannels)
    return false;
  weights.expectOtherForms();
  // The packed weights are eight times as large, and must each serve many
  // tiles, unless they are few enough to come from a cache.
  constexpr int64_t fewWeights = 1 << 15;
  int64_t fewestTiles =
      input.extents[-1] * weights.columns > fewWeights ? 12 : 6;
  int64_t tiles = divideUp(y.output, tileSide) * divideUp(x.output, tileSide);
  if (tiles < fewestTiles ||
      tiles * tileSide * tileSide > 2 * y.output * x.output)
    return false;
  const Microkernel &kernel = *findMicrokernel(Operands::WidenedBytes);
  const Word *packed = packWeights(call, kernel, weights);
  if (!packed)
    return false;
  WinogradConv(call, kernel, window, image, weights, packed, results).run();
  useMicrokernel(call, "exact_winograd", kernel);
  return true;
}

} // namespace qfuse::rt::int8
