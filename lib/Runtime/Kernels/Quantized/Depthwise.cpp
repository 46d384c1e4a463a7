//===- Depthwise.cpp - 8-bit depthwise convolution ------------------------===//

#include "Kernels/Quantized/Product.h"

#include <algorithm>

namespace qfuse::rt::int8 {

/// The column sums, and then DepthwiseRun::weights, both for `padded` channels.
static const Word *packWindows(const Microkernel &kernel, int64_t lines,
                               int64_t width, int64_t padded,
                               Weights &weights) {
  int64_t elements = kernel.wordElements, bits = 32 / elements;
  int64_t count =
      checkedProduct({1 + divideUp(lines, elements) * width, padded});
  auto fill = [&](void *packed) {
    auto *words = static_cast<Word *>(packed);
    std::fill_n(words, count, 0);
    auto interleave = [&](int64_t part, int16_t *centered, int) {
      for (int64_t tap = 0; tap < weights.depth; ++tap) {
        int64_t line = tap / width;
        Word *to = words +
                   (1 + line / elements * width + tap % width) * padded +
                   part * centeredColumns;
        for (int64_t i = 0; i < centeredColumns; ++i)
          to[i] |= (Word(*centered++) & ((1 << bits) - 1))
                   << line % elements * bits;
      }
    };
    weights.forEachCentered(static_cast<int32_t *>(packed), interleave);
  };
  return static_cast<const Word *>(
      weights.packed({"int8 depthwise",
                      count * int64_t(sizeof(Word)),
                      /*sole=*/true,
                      {elements}},
                     fill));
}

static const Microkernel &chooseMicrokernel(const Microkernel *asked,
                                            const Weights &weights) {
  requireArithmetic(asked, /*integers=*/true);
  const Microkernel &kernel = asked ? *asked : findGeneralMicrokernel();
  // Only then are the weights less their zero points sure to fit bytes.
  if (kernel.operands == Operands::WidenedBytes ||
      (kernel.operands == Operands::Bytes && weights.isSymmetric()))
    return kernel;
  return *findMicrokernel(Operands::WidenedBytes);
}

void convolveDepthwise(Call &call, const Microkernel *asked,
                       const Window &window, const Image &input,
                       Weights &weights, const Results &results) {
  const Microkernel &kernel = chooseMicrokernel(asked, weights);
  const WindowAxis &z = window.axes[0], &y = window.axes[1],
                   &x = window.axes[2];
  View image = Window::withThreeAxes(input.view);
  int64_t channels = weights.columns, lineCount = z.window * y.window;
  int64_t padded = roundUp(channels, DepthwiseRun::mostChannels);
  const Word *packed =
      packWindows(kernel, lineCount, x.window, padded, weights);
  Output whole =
      results.output(call, reinterpret_cast<const int32_t *>(packed), channels);

  DepthwiseRun prototype = {};
  prototype.lineCount = lineCount;
  prototype.padding = allocateFilled(call, channels, input.zeroPoint);
  prototype.flip = flipOf(image);
  prototype.inWidth = x.input;
  prototype.inStride = image.strides[3];
  prototype.width = x.window;
  prototype.stride = x.stride;
  prototype.dilation = x.dilation;
  prototype.channels = channels;
  prototype.weights = packed + padded;
  prototype.weightStride = padded;

  // A run's buffer and its lines of the input should stay in the level 1 cache.
  // It holds whole tiles of either width.
  int64_t runPixels = x.stride > 1 ? 42 : 84;
  int64_t runs = divideUp(x.output, runPixels);
  auto columnsFor = [&](int64_t pixels) {
    return (pixels - 1) * x.stride + (x.window - 1) * x.dilation + 1;
  };
  PerThread<const uint8_t *> lines(call, lineCount);
  PerThread<Word> buffers(
      call, checkedProduct({divideUp(lineCount, kernel.wordElements),
                            columnsFor(std::min(runPixels, x.output) +
                                       DepthwiseRun::sparePixels),
                            DepthwiseRun::mostChannels}));
  auto convolveRuns = [&](int64_t begin, int64_t end, int thread) {
    DepthwiseRun run = prototype;
    run.lines = lines[thread];
    run.buffer = buffers[thread];
    for (int64_t task = begin; task < end; ++task) {
      int64_t row = task / runs, first = task % runs * runPixels;
      int64_t plane = row / y.output;
      for (int64_t line = 0; line < lineCount; ++line) {
        int64_t fromZ = z.source(plane % z.output, line / y.window);
        int64_t fromY = y.source(row % y.output, line % y.window);
        lines[thread][line] =
            z.contains(fromZ) && y.contains(fromY) && x.input
                ? image.as<uint8_t>() + plane / z.output * image.strides[0] +
                      fromZ * image.strides[1] + fromY * image.strides[2]
                : nullptr;
      }
      run.origin = x.source(first, 0);
      run.pixels = std::min(runPixels, x.output - first);
      run.columns = columnsFor(run.pixels);
      run.output = whole.from(row * x.output + first, 0);
      kernel.depthwise(run);
    }
  };
  parallelRanges(call.threads(), image.extents[0] * z.output * y.output * runs,
                 checkedProduct({x.output / runs, channels, window.taps()}),
                 convolveRuns);
  useMicrokernel(call, "exact_depthwise", kernel);
  call.choice.reason = "each channel has a window of its own";
}

} // namespace qfuse::rt::int8
