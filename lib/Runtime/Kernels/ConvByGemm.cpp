//===- ConvByGemm.cpp - Convolution as an implicit product ----------------===//

#include "Kernels/ConvAlgorithms.h"
#include "Kernels/Gemm.h"
#include "Operands/Map.h"

#include <algorithm>

using namespace qfuse::rt;

/// Copies `input`, which has three spatial axes, into a dense tensor whose rows
/// include their padding, and makes each row of the window one tap.
static View joinTapsOfRows(Call &call, const View &input, Window &window) {
  WindowAxis &x = window.axes[2];
  Dims extents = input.extents;
  extents[3] += x.low + x.high;
  View padded = call.temporary(QFUSE_F32, extents);
  float zero = 0;
  View zeros = View::dense(&zero, QFUSE_F32, {});
  copy(call, zeros, padded.sliced(3, 0, x.low));
  copy(call, zeros, padded.sliced(3, x.low + x.input, x.high));
  copy(call, input, padded.sliced(3, x.low, x.input));
  x = {extents[3], x.output, 1, x.stride, 1, 0, 0};
  return padded;
}

/// Lists where the taps of some result pixels lie, as Block::pieces does.
static void gatherTaps(const Window &window, const Dims &strides,
                       const float *input, const float *zeros, int64_t pixel,
                       int64_t pixels, const float **pieces) {
  const WindowAxis z = window.axes[0], y = window.axes[1], x = window.axes[2];
  int64_t line = pixel / x.output, plane = line / y.output;
  int64_t atX = pixel % x.output, atY = line % y.output;
  int64_t atZ = plane % z.output, image = plane / z.output;
  int64_t pixelStride = strides[3];
  // A run of pixels lies in one line of the result.
  for (int64_t r = 0, run; r < pixels; r += run, atX = 0) {
    run = std::min(pixels - r, x.output - atX);
    const float **piece = pieces + r;
    for (int64_t tapZ = 0; tapZ < z.window; ++tapZ) {
      for (int64_t tapY = 0; tapY < y.window; ++tapY) {
        int64_t sourceZ = z.source(atZ, tapZ), sourceY = y.source(atY, tapY);
        uint64_t width =
            z.contains(sourceZ) && y.contains(sourceY) ? x.input : 0;
        int64_t start =
            image * strides[0] + sourceZ * strides[1] + sourceY * strides[2];
        for (int64_t tapX = 0; tapX < x.window; ++tapX, piece += stripRows) {
          int64_t sourceX = x.source(atX, tapX);
          for (int64_t i = 0; i < run; ++i, sourceX += x.stride)
            piece[i] = uint64_t(sourceX) < width
                           ? input + (start + sourceX * pixelStride)
                           : zeros;
        }
      }
    }
    if (++atY == y.output && (atY = 0, ++atZ == z.output)) {
      atZ = 0;
      ++image;
    }
  }
}

void qfuse::rt::convolveByGemm(Call &call, const Conv &conv,
                               const Epilogue &epilogue, bool sole) {
  const float *weights = packMatrices(call, conv.weightMatrices(), 1, sole);
  Window window = conv.window;
  View input = Window::withThreeAxes(conv.input);
  Gemm gemm;
  gemm.depth = conv.inChannels();
  // A tap of few channels, such as an image's three, is too short a loop.
  constexpr int64_t fewChannels = 16;
  const WindowAxis &x = window.axes[2];
  if (conv.groups == 1 && gemm.depth < fewChannels && input.count() &&
      x.window > 1 && x.dilation == 1) {
    gemm.depth *= x.window;
    input = joinTapsOfRows(call, input, window);
  } else {
    input = stage(call, input, Layout::Rows);
  }

  const View &addend = epilogue.addend, &out = epilogue.out;
  gemm.batches = conv.groups;
  gemm.rows = out.count() / out.extents[-1];
  gemm.columns = conv.outChannels();
  gemm.taps = window.taps();
  gemm.outStride = rowStrideOf(out);
  gemm.addendStride = addend ? rowStrideOf(addend) : 0;
  gemm.activation = epilogue.activation;
  int64_t groupSize = packedSize(gemm.taps * gemm.depth, gemm.columns);
  auto locate = [&](int64_t group) -> Gemm::Operands {
    int64_t first = group * gemm.columns;
    return {input.as<float>() + (input.count() ? group * conv.inChannels() : 0),
            weights + group * groupSize,
            epilogue.bias ? epilogue.bias + first : nullptr,
            addend ? addend.as<float>() + first : nullptr,
            out.as<float>() + first};
  };
  call.useOwn("gemm");
  if (conv.window.isPointwise() && input.collapses(0, 4, gemm.leftStride))
    return gemm.run(call, locate);

  float *zeros = call.allocate<float>(conv.groups * gemm.depth);
  std::fill_n(zeros, conv.groups * gemm.depth, 0.0f);
  auto gather = [&](int64_t pixel, int64_t pixels, const float **pieces) {
    gatherTaps(window, input.strides, input.as<float>(), zeros, pixel, pixels,
               pieces);
  };
  Gemm::Gather gatherRef = gather;
  gemm.run(call, locate, &gatherRef);
}
