//===- WindowProduct.cpp - Windows as a product's rows --------------------===//

#include "Kernels/WindowProduct.h"
#include "Operands/Staging.h"

#include <cstring>

using namespace qfuse::rt;

/// Sets `gemm` up to read tiles in place, if the lines of the result can be cut
/// into tiles that are worth it. The input then holds its padding.
static bool cutIntoTiles(Call &call, Gemm &gemm, Window &window, View &input,
                         int64_t channels, uint8_t fill) {
  WindowAxis &x = window.axes[2];
  int64_t height = tileSide;
  while (x.output % height)
    --height;
  // Adjacent taps are one piece.
  int64_t joined = x.dilation == 1 && channels == input.extents[4] &&
                           input.strides[3] == channels
                       ? x.window
                       : 1;
  constexpr int64_t fewestRows = 10, leastDepth = 8;
  int64_t words = gemm.kernel.wordsOf(joined * channels);
  if (height < fewestRows || words < leastDepth || words % tileDepthOf(words))
    return false;
  for (const WindowAxis &axis : window.axes)
    if (axis.low + axis.high > 2 * axis.input)
      return false;
  input = window.includePadding(call, input, fill);
  x.window /= joined;
  gemm.tileRows = height;
  gemm.depth = joined * channels;
  gemm.leftStride = x.stride * input.strides[3] * input.elementSize();
  return true;
}

static bool takesTapsInPlace(const Microkernel &kernel, int64_t channels) {
  // It would pad each tap to whole tiles.
  if (kernel.operands == Operands::SplitF32)
    return channels % splitDepth == 0;
  // A tap of few channels, such as an image's three, is too short a loop.
  constexpr int64_t fewChannels = 16;
  return kernel.operands != Operands::CorrectedBytes && channels >= fewChannels;
}

void qfuse::rt::multiplyWindows(
    Call &call, Gemm gemm, const Conv &conv, View input, uint8_t fill,
    FunctionRef<void(const Gemm &, const char *)> run) {
  const Microkernel &kernel = gemm.kernel;
  Window window = conv.window;
  const int64_t channels = conv.inChannels(), size = input.elementSize();
  gemm.rows =
      window.resultExtents(input.extents[0], 1).product(0, input.rank());
  gemm.depth = window.taps() * channels;
  bool inWords = channels % kernel.depthMultiple == 0 && input.count();
  if (inWords && window.isPointwise() && hasLayout(input, Layout::Matrix)) {
    gemm.leftStride = rowStrideOf(input) * size;
    return run(gemm, input.as<char>());
  }

  input = Window::withThreeAxes(input);
  if (inWords && !gemm.preparesLeft &&
      (kernel.usesTiles
           ? cutIntoTiles(call, gemm, window, input, channels, fill)
           : takesTapsInPlace(kernel, channels))) {
    gemm.taps = window.taps();
    if (!kernel.usesTiles)
      gemm.depth = channels;
    void *padding = call.allocateBytes(input.extents[4] * size);
    std::memset(padding, fill, input.extents[4] * size);
    auto list = [&](int64_t pixel, int64_t pixels, const void **pieces) {
      window.listTaps(input, padding, pixel, pixels, pieces);
    };
    Gemm::ListPieces listRef = list;
    gemm.listPieces = &listRef;
    return run(gemm, input.as<char>());
  }

  bool endsInHalfWord = input.dtype == QFUSE_BF16 && gemm.depth % 2;
  auto copyRows = [&](int64_t group, int64_t first, int64_t rows, uint8_t *to,
                      int64_t stride) {
    // The other half must not be a NaN.
    for (int64_t row = 0; endsInHalfWord && row < rows; ++row)
      std::memset(to + row * stride + gemm.depth * size, 0, sizeof(uint16_t));
    window.gather(
        input.sliced(4, input.count() ? group * channels : 0, channels), fill,
        first, rows, reinterpret_cast<char *>(to), stride);
  };
  Gemm::CopyRows copyRef = copyRows;
  gemm.copyRows = &copyRef;
  run(gemm, nullptr);
}
