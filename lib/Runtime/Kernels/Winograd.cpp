//===- Winograd.cpp - 3x3 convolution with fewer multiplications ----------===//
//
// A tile of 2x2 or 4x4 results is a sum, over channels, of 16 or 36 products of
// transformed inputs and weights, where the direct way has 36 or 144. A task
// transforms a block of tiles, multiplies them by one panel of weights at each
// point, and transforms the results back, all within its own cache.
//
// The transforms mix a tile's pixels, so a result's rounding error follows the
// largest of them, even one outside its window. A convolution in which that
// could show is done directly instead.
//
//===----------------------------------------------------------------------===//

#include "Kernels/ConvAlgorithms.h"
#include "Kernels/Gemm.h"
#include "Operands/Map.h"

#include <algorithm>
#include <cmath>

using namespace qfuse::rt;

bool qfuse::rt::suitsWinograd(const Conv &conv) {
  auto isPlain = [](const WindowAxis &axis) {
    return axis.window == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  auto fills = [](int64_t channels) {
    return channels >= 16 && channels % routines().lanes == 0;
  };
  return conv.window.rank == 2 && conv.groups == 1 && conv.weights.constant &&
         isPlain(conv.window.axes[1]) && isPlain(conv.window.axes[2]) &&
         fills(conv.inChannels()) && conv.inChannels() <= 4 * longestPlainSum &&
         fills(conv.outChannels());
}

/// The side of the fastest tile, or 0 for the direct way. The batch is left
/// out, so that an image's result does not depend on it.
static int chooseTileSize(const Window &window) {
  // A weight takes about as long to arrive as this many rows take to use it.
  constexpr int64_t fewestRows = 16;
  auto cost = [&](int size, int points) {
    int64_t tiles = divideUp(window.axes[1].output, size) *
                    divideUp(window.axes[2].output, size);
    return double(points) * std::max(tiles, fewestRows);
  };
  constexpr double transforms = 1.2;
  double direct = cost(1, 9), small = cost(2, 16) * transforms,
         large = cost(4, 36) * transforms;
  if (direct <= std::min(small, large))
    return 0;
  return small <= large ? 2 : 4;
}

/// Row `point` of the matrix G that transforms three weights.
static std::array<double, 3> weightTransform(int size, int point) {
  if (point == size + 1)
    return {0, 0, 1};
  if (size == 2)
    return point == 0 ? std::array{1.0, 0.0, 0.0}
                      : std::array{0.5, point == 1 ? 0.5 : -0.5, 0.5};
  const double points[] = {0, winogradNear, -winogradNear, winogradFar,
                           -winogradFar};
  double p = points[point], divisor = 1;
  for (int other = 0; other < 5; ++other)
    divisor *= other == point ? 1 : p - points[other];
  return {1 / divisor, p / divisor, p * p / divisor};
}

/// Transforms one panel from [9][count] to [points][count].
static void transformPanel(int size, const float *taps, int64_t count,
                           float *points) {
  int side = size + 2;
  constexpr int64_t chunk = 256;
  float g[6][3];
  for (int point = 0; point < side; ++point)
    std::copy_n(weightTransform(size, point).begin(), 3, g[point]);
  for (int64_t first = 0; first < count; first += chunk) {
    int64_t length = std::min(chunk, count - first);
    for (int y = 0; y < side; ++y) {
      float columns[3][chunk];
      for (int x = 0; x < 3; ++x)
        routines().combineRows(g[y], taps + x * count + first, 3 * count, 3,
                               length, columns[x]);
      for (int x = 0; x < side; ++x)
        routines().combineRows(g[x], columns[0], chunk, 3, length,
                               points + (y * side + x) * count + first);
    }
  }
}

namespace {
struct TransformedWeights {
  /// [panel][point][channel][column].
  const float *points;
  /// The largest magnitude among each input channel's weights.
  const float *largest;
};
} // namespace

static TransformedWeights packWeights(Call &call, const Microkernel &kernel,
                                      const Conv &conv, int size) {
  int64_t channels = conv.inChannels();
  int64_t width = kernel.panelWidth, count = channels * width;
  int64_t panels = divideUp(conv.outChannels(), width);
  int64_t points = (size + 2) * (size + 2);
  int64_t total = checkedProduct({panels, points, count});
  auto fill = [&](void *packed) {
    View matrices = conv.weightMatrices();
    matrices.constant = false;
    auto *taps = reinterpret_cast<const float *>(
        packMatrices(call, kernel, matrices, 1, /*sole=*/false));
    auto *weights = static_cast<float *>(packed);
    parallelFor(call.threads(), panels, [&](int64_t panel, int) {
      transformPanel(size, taps + panel * 9 * count, count,
                     weights + panel * points * count);
    });
    float *largest = weights + total;
    std::fill_n(largest, channels, 0.0f);
    for (int64_t row = 0; row < panels * 9 * channels; ++row)
      largest[row % channels] =
          std::max(routines().largestMagnitude(taps + row * width, width),
                   largest[row % channels]);
  };
  Packing packing = {"winograd",
                     checkedProduct({total + channels, sizeof(float)}),
                     /*sole=*/false,
                     {size, width}};
  auto *packed =
      static_cast<const float *>(call.packed(conv.weights, packing, fill));
  return {packed, packed + total};
}

namespace {

class TiledConv {
public:
  TiledConv(const Microkernel &kernel, const Conv &conv, const View &input,
            TransformedWeights weights, const Epilogue &epilogue, int size)
      : kernel(kernel), conv(conv), input(input), weights(weights),
        epilogue(epilogue), size(size) {}
  /// Returns false, with only some results written, if a tile is not even or a
  /// sum not finite.
  bool run(Call &call);

private:
  /// The image and the corner of a tile's results.
  struct Position {
    int64_t image, y, x;
  };

  Position positionOf(int64_t tile) const {
    int64_t line = tile / across;
    return {line / down, line % down * size, tile % across * size};
  }
  void weighPixels(Call &call);
  bool isEven(const Position &at) const;
  bool transformInputs(int64_t first, int64_t count, float *inputs) const;
  void multiply(int64_t count, int64_t panel, const float *inputs,
                float *products) const;
  bool transformProducts(int64_t first, int64_t count, int64_t panel,
                         const float *products) const;
  int64_t columnsOf(int64_t panel) const {
    return std::min(width, conv.outChannels() - panel * width);
  }

  const Microkernel &kernel;
  const Conv &conv;
  const View &input;
  TransformedWeights weights;
  const Epilogue &epilogue;
  int size, side = size + 2, points = side * side;
  const WindowAxis &y = conv.window.axes[1], &x = conv.window.axes[2];
  int64_t down = divideUp(y.output, size), across = divideUp(x.output, size);
  int64_t channels = conv.inChannels(), width = kernel.panelWidth;
  int64_t panels = divideUp(conv.outChannels(), width);
  /// The floats from one point to the next, in the two buffers.
  int64_t inputPitch = 0, productPitch = 0;
  /// A bound on what each pixel adds to a result, for the images with the
  /// padding that their tiles cover.
  float *magnitudes = nullptr;
  int64_t paddedHeight = down * size + 2, paddedWidth = across * size + 2;
};

} // namespace

void TiledConv::weighPixels(Call &call) {
  int64_t lines = input.extents[0] * paddedHeight;
  magnitudes = call.allocate<float>(checkedProduct({lines, paddedWidth}));
  auto weighLines = [&](int64_t begin, int64_t end, int) {
    std::fill(magnitudes + begin * paddedWidth, magnitudes + end * paddedWidth,
              0.0f);
    for (int64_t line = begin; line < end; ++line)
      if (int64_t source = line % paddedHeight - y.low; y.contains(source))
        routines().dotMagnitudes(weights.largest,
                                 input.as<float>() +
                                     line / paddedHeight * input.strides[0] +
                                     source * input.strides[1],
                                 input.strides[2], x.input, channels,
                                 magnitudes + line * paddedWidth + x.low);
  };
  parallelRanges(call.threads(), lines, x.input * channels, weighLines);
}

/// Whether no pixel of a tile dwarfs one of its windows.
bool TiledConv::isEven(const Position &at) const {
  // This keeps the error within about 10^-4 of each window's own magnitude.
  constexpr float mostOverWindow = 4;
  const float *line =
      magnitudes + (at.image * paddedHeight + at.y) * paddedWidth + at.x;
  int height = std::min<int64_t>(size, y.output - at.y);
  int width = std::min<int64_t>(size, x.output - at.x);
  float largest = 0, least = INFINITY, triples[6][4];
  for (int row = 0; row < height + 2; ++row, line += paddedWidth) {
    largest = std::max({largest, line[0], line[1]});
    for (int i = 0; i < width; ++i) {
      largest = std::max(largest, line[i + 2]);
      triples[row][i] = line[i] + line[i + 1] + line[i + 2];
      if (row >= 2)
        least = std::min(least, triples[row - 2][i] + triples[row - 1][i] +
                                    triples[row][i]);
    }
  }
  return largest / mostOverWindow <= least;
}

bool TiledConv::transformInputs(int64_t first, int64_t count,
                                float *inputs) const {
  auto within = [&](int64_t value) {
    return int(std::clamp<int64_t>(value, 0, side));
  };
  for (int64_t tile = 0; tile < count; ++tile) {
    Position at = positionOf(first + tile);
    if (!isEven(at))
      return false;
    int64_t top = at.y - y.low, left = at.x - x.low;
    WinogradTile bounds = {at.image * input.strides[0] +
                               top * input.strides[1] + left * input.strides[2],
                           within(-top), within(y.input - top), within(-left),
                           within(x.input - left)};
    routines().winogradIn[size / 4](bounds, input.as<float>(), input.strides[1],
                                    input.strides[2], channels,
                                    inputs + tile * channels, inputPitch);
  }
  return true;
}

void TiledConv::multiply(int64_t count, int64_t panel, const float *inputs,
                         float *products) const {
  int64_t matrix = channels * width;
  // The weights are one stream, which is fetched some kilobytes ahead.
  int64_t lead = divideUp(2048, matrix), matrices = panels * points;
  auto *packed = reinterpret_cast<const Word *>(weights.points);
  Block block = {};
  block.rows = count;
  block.depth = channels;
  block.left.stride = channels * sizeof(float);
  block.columns = columnsOf(panel);
  block.output.outStride = width;
  for (int point = 0; point < points; ++point) {
    int64_t index = panel * points + point;
    block.right = packed + index * matrix;
    block.ahead = packed + (index + lead) % matrices * matrix;
    block.output.out = products + point * productPitch;
    block.left.data = inputs + point * inputPitch;
    kernel.multiply(block);
  }
}

bool TiledConv::transformProducts(int64_t first, int64_t count, int64_t panel,
                                  const float *products) const {
  int64_t column = panel * width;
  WindowRow row = {};
  row.channels = columnsOf(panel);
  row.outWidth = x.output;
  row.outStride = rowStrideOf(epilogue.out);
  row.addendStride = epilogue.addend ? rowStrideOf(epilogue.addend) : 0;
  row.bias = epilogue.bias ? epilogue.bias + column : nullptr;
  row.activation = epilogue.activation;
  bool finite = true;
  for (int64_t tile = 0; tile < count; ++tile) {
    Position at = positionOf(first + tile);
    int64_t pixel = (at.image * y.output + at.y) * x.output + at.x;
    row.out = epilogue.out.as<float>() + pixel * row.outStride + column;
    if (epilogue.addend)
      row.addend =
          epilogue.addend.as<float>() + pixel * row.addendStride + column;
    finite &= routines().winogradOut[size / 4](
        products + tile * width, productPitch, row,
        std::min<int64_t>(size, y.output - at.y),
        std::min<int64_t>(size, x.output - at.x));
  }
  return finite;
}

bool TiledConv::run(Call &call) {
  int64_t tiles = input.extents[0] * down * across;
  int64_t fitting = cpu().level2 / 2 / (points * channels * sizeof(float));
  int64_t blocks = divideUp(
      tiles, std::clamp<int64_t>(fitting / stripRows, 3, 5) * stripRows);
  // With one block, the threads split its panels instead.
  if (blocks > 1)
    blocks = std::min(roundUp(blocks, call.threads()),
                      divideUp(tiles, 2 * stripRows));
  int64_t largest = divideUp(tiles, blocks);
  // An odd number of cache lines keeps the points out of each other's sets.
  inputPitch = roundUp(largest * channels, 32) + 16;
  productPitch = roundUp(largest * width, 32) + 16;
  PerThread<float> inputs(call, points * inputPitch);
  PerThread<float> products(call, points * productPitch);
  PerThread<int64_t> heldBlock(call, 1);
  for (int thread = 0; thread < call.threads(); ++thread)
    *heldBlock[thread] = -1;

  weighPixels(call);
  std::atomic<bool> sound{true};
  parallelFor(call.threads(), blocks * panels, [&](int64_t task, int thread) {
    int64_t block = task / panels, panel = task % panels;
    int64_t first = tiles * block / blocks;
    int64_t count = tiles * (block + 1) / blocks - first;
    if (sound && std::exchange(*heldBlock[thread], block) != block &&
        !transformInputs(first, count, inputs[thread]))
      sound = false;
    if (!sound)
      return;
    multiply(count, panel, inputs[thread], products[thread]);
    if (!transformProducts(first, count, panel, products[thread]))
      sound = false;
  });
  return sound;
}

bool qfuse::rt::convolveByWinograd(Call &call, const Microkernel &kernel,
                                   const Conv &conv, const Epilogue &epilogue) {
  int size = chooseTileSize(conv.window);
  if (!size || !conv.input.count())
    return false;
  View input = stage(call, conv.input, Layout::Rows);
  Epilogue kept = epilogue;
  if (epilogue.addend.data == epilogue.out.data) {
    kept.addend = call.temporary(QFUSE_F32, epilogue.out.extents);
    copy(call, epilogue.addend, kept.addend);
  }
  if (!TiledConv(kernel, conv, input, packWeights(call, kernel, conv, size),
                 kept, size)
           .run(call)) {
    call.choice.reason = "in Winograd's algorithm, a pixel that is huge or not "
                         "finite would spoil its neighbours";
    convolveByGemm(call, kernel, conv, kept, /*sole=*/false);
    return true;
  }
  useMicrokernel(call, size == 2 ? "winograd2x2" : "winograd4x4", kernel);
  return true;
}
