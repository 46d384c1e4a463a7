//===- ConvByGemm.cpp - Convolution as an implicit product ----------------===//

#include "Kernels/ConvAlgorithms.h"
#include "Kernels/Gemm.h"

#include <cstring>

using namespace qfuse::rt;

void qfuse::rt::convolveByGemm(Call &call, const Microkernel &kernel,
                               const Conv &conv, const Epilogue &epilogue,
                               bool sole) {
  const Word *weights =
      packMatrices(call, kernel, conv.weightMatrices(), 1, sole);
  qfuse_dtype dtype = operandTypeOf(kernel);
  const Window &window = conv.window;
  View input =
      stage(call, Window::withThreeAxes(conv.input), Layout::Rows, dtype);
  const int64_t channels = conv.inChannels();
  const View &addend = epilogue.addend, &out = epilogue.out;
  Gemm gemm(kernel);
  gemm.batches = conv.groups;
  gemm.rows = out.count() / out.extents[-1];
  gemm.columns = conv.outChannels();
  gemm.depth = window.taps() * channels;
  Output output =
      epilogue.output(addend ? rowStrideOf(addend) : 0, rowStrideOf(out));
  int64_t size = input.elementSize();
  int64_t groupSize = kernel.packedSize(gemm.depth, gemm.columns);
  auto locate = [&](int64_t group) -> Gemm::Product {
    return {input.as<char>() + (input.count() ? group * channels * size : 0),
            weights + group * groupSize, output.from(0, group * gemm.columns)};
  };
  useMicrokernel(call, "gemm", kernel);
  bool inWords = channels % kernel.wordElements == 0;
  if (inWords && window.isPointwise() &&
      input.collapses(0, 4, gemm.leftStride)) {
    gemm.leftStride *= size;
    return gemm.run(call, locate);
  }

  // A tap of few channels, such as an image's three, is too short a loop.
  constexpr int64_t fewChannels = 16;
  if (!inWords || kernel.usesTiles ||
      (conv.groups == 1 && channels < fewChannels)) {
    auto copyRows = [&](int64_t group, int64_t first, int64_t rows, uint8_t *to,
                        int64_t stride) {
      // A last word that is half full must not hold a NaN.
      for (int64_t row = 0; gemm.depth % kernel.wordElements && row < rows;
           ++row)
        std::memset(to + row * stride + gemm.depth * size, 0, sizeof(uint16_t));
      window.gather(input.sliced(4, group * channels, channels), 0, first, rows,
                    reinterpret_cast<char *>(to), stride);
    };
    Gemm::CopyRows copyRef = copyRows;
    gemm.copyRows = &copyRef;
    return gemm.run(call, locate);
  }

  gemm.taps = window.taps();
  gemm.depth = channels;
  View zeros = call.temporary(dtype, {conv.groups, channels});
  std::memset(zeros.data, 0, zeros.bytes());
  auto list = [&](int64_t pixel, int64_t pixels, const void **pieces) {
    window.listTaps(input, zeros.data, pixel, pixels, pieces);
  };
  Gemm::ListPieces listRef = list;
  gemm.listPieces = &listRef;
  gemm.run(call, locate);
}
