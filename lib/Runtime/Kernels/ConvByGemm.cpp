//===- ConvByGemm.cpp - Convolution as an implicit product ----------------===//

#include "Kernels/ConvAlgorithms.h"
#include "Kernels/Gemm.h"
#include "Operands/Map.h"

#include <cstring>

using namespace qfuse::rt;

/// Copies `input`, which has three spatial axes, into a dense tensor whose rows
/// include their padding, and makes each row of the window one tap.
static View joinTapsOfRows(Call &call, const View &input, qfuse_dtype dtype,
                           Window &window) {
  WindowAxis &x = window.axes[2];
  Dims extents = input.extents;
  extents[3] += x.low + x.high;
  View padded = call.temporary(dtype, extents);
  float zero = 0;
  View zeros = View::dense(&zero, QFUSE_F32, {});
  copy(call, zeros, padded.sliced(3, 0, x.low));
  copy(call, zeros, padded.sliced(3, x.low + x.input, x.high));
  copy(call, input, padded.sliced(3, x.low, x.input));
  x = {extents[3], x.output, 1, x.stride, 1, 0, 0};
  return padded;
}

void qfuse::rt::convolveByGemm(Call &call, const Microkernel &kernel,
                               const Conv &conv, const Epilogue &epilogue,
                               bool sole) {
  const Word *weights =
      packMatrices(call, kernel, conv.weightMatrices(), 1, sole);
  qfuse_dtype dtype = operandTypeOf(kernel);
  Window window = conv.window;
  View input = Window::withThreeAxes(conv.input);
  Gemm gemm(kernel);
  gemm.depth = conv.inChannels();
  // A tap of few channels, such as an image's three, is too short a loop.
  constexpr int64_t fewChannels = 16;
  const WindowAxis &x = window.axes[2];
  if (conv.groups == 1 && gemm.depth < fewChannels && input.count() &&
      x.window > 1 && x.dilation == 1) {
    gemm.depth *= x.window;
    input = joinTapsOfRows(call, input, dtype, window);
  } else {
    input = stage(call, input, Layout::Rows, dtype);
  }

  const View &addend = epilogue.addend, &out = epilogue.out;
  gemm.batches = conv.groups;
  gemm.rows = out.count() / out.extents[-1];
  gemm.columns = conv.outChannels();
  gemm.taps = window.taps();
  Output output =
      epilogue.output(addend ? rowStrideOf(addend) : 0, rowStrideOf(out));
  int64_t size = input.elementSize();
  int64_t groupSize = kernel.packedSize(gemm.taps * gemm.depth, gemm.columns);
  auto locate = [&](int64_t group) -> Gemm::Product {
    return {input.as<char>() +
                (input.count() ? group * conv.inChannels() * size : 0),
            weights + group * groupSize, output.from(0, group * gemm.columns)};
  };
  useMicrokernel(call, "gemm", kernel);
  if (conv.window.isPointwise() && input.collapses(0, 4, gemm.leftStride)) {
    gemm.leftStride *= size;
    return gemm.run(call, locate);
  }

  View zeros = call.temporary(dtype, {conv.groups, gemm.depth});
  std::memset(zeros.data, 0, zeros.bytes());
  auto list = [&](int64_t pixel, int64_t pixels, const void **pieces) {
    window.listTaps(input, zeros.data, pixel, pixels, pieces);
  };
  Gemm::ListPieces listRef = list;
  gemm.listPieces = &listRef;
  gemm.run(call, locate);
}
