//===- Conv.cpp - qfuse_quantized_conv ------------------------------------===//

#include "Operands/Conv.h"
#include "Kernels/Quantized/Product.h"
#include "qfuse-c/Int8Kernels.h"

#include <algorithm>

using namespace qfuse::rt;
using namespace qfuse::rt::int8;

namespace {

/// Reads the windows of a convolution's input, pixel by pixel.
class Windows {
public:
  Windows(const Window &window, const View &rows, int64_t channels,
          uint8_t zeroPoint)
      : input(Window::withThreeAxes(rows)), z(window.axes[0]),
        y(window.axes[1]), x(window.axes[2]), channels(channels),
        zeroPoint(zeroPoint) {}

  /// Copies one group's windows as rows of [taps][channels].
  void gather(int64_t group, int64_t first, int64_t count, uint8_t *to,
              int64_t stride) const;

private:
  /// Calls `body(pixel, line, position)` for each line of each window, in
  /// order. `line` is null in the padding, and `position` is the result's along
  /// it.
  template <typename Body>
  void forEachLine(int64_t first, int64_t count, Body body) const {
    int64_t at[4] = {first / x.output / y.output / z.output,
                     first / x.output / y.output % z.output,
                     first / x.output % y.output, first % x.output};
    for (int64_t pixel = 0; pixel < count; ++pixel) {
      for (int64_t tapZ = 0; tapZ < z.window; ++tapZ) {
        for (int64_t tapY = 0; tapY < y.window; ++tapY) {
          int64_t fromZ = z.source(at[1], tapZ), fromY = y.source(at[2], tapY);
          bool inside = z.contains(fromZ) && y.contains(fromY) && x.input;
          body(pixel,
               inside ? input.as<uint8_t>() + at[0] * input.strides[0] +
                            fromZ * input.strides[1] + fromY * input.strides[2]
                      : nullptr,
               at[3]);
        }
      }
      for (int axis = 3; ++at[axis] && axis > 0 &&
                         at[axis] == (axis == 3   ? x
                                      : axis == 2 ? y
                                                  : z)
                                         .output;
           --axis)
        at[axis] = 0;
    }
  }

  View input;
  WindowAxis z, y, x;
  int64_t channels;
  uint8_t zeroPoint;
};

} // namespace

void Windows::gather(int64_t group, int64_t first, int64_t count, uint8_t *to,
                     int64_t stride) const {
  int64_t step = input.strides[3], length = x.window * channels;
  bool adjacent = x.dilation == 1 && step == channels;
  int64_t current = -1;
  uint8_t *next = nullptr;
  forEachLine(
      first, count, [&](int64_t pixel, const uint8_t *line, int64_t position) {
        if (std::exchange(current, pixel) != pixel)
          next = to + pixel * stride;
        uint8_t *piece = std::exchange(next, next + length);
        int64_t start = x.source(position, 0);
        if (line && adjacent && start >= 0 && start + x.window <= x.input) {
          // A short run, as in a first layer, is one move of a fixed size.
          const uint8_t *from = line + start * step + group * channels;
          if (length <= Gemm::copySlack &&
              (x.input - start) * step >= Gemm::copySlack)
            std::memcpy(piece, from, Gemm::copySlack);
          else
            std::memcpy(piece, from, length);
          return;
        }
        for (int64_t tap = 0; tap < x.window; ++tap, piece += channels) {
          int64_t source = x.source(position, tap);
          if (line && x.contains(source))
            std::memcpy(piece, line + source * step + group * channels,
                        channels);
          else
            std::memset(piece, zeroPoint, channels);
        }
      });
}

static void convolveByGemm(Call &call, const Microkernel *asked,
                           const Conv &conv, const Image &input,
                           Weights &weights, const Results &results) {
  auto [kernel, panels] = packForGemm(call, asked, weights);
  const Window &window = conv.window;
  int64_t channels = conv.inChannels();
  Gemm gemm(kernel);
  gemm.rows = window.resultExtents(input.view.extents[0], 1)
                  .product(0, input.view.rank());
  gemm.depth = weights.depth;
  uint8_t flip = flipOf(input.view);
  bool inWords = channels % kernel.depthMultiple == 0 && input.view.count();
  if (inWords && window.isPointwise() && !flip &&
      hasLayout(input.view, Layout::Matrix)) {
    gemm.leftStride = rowStrideOf(input.view);
    return multiply(call, gemm, input.view.as<uint8_t>(), channels, weights,
                    panels, results);
  }

  // With VNNI the windows are read in place, unless a tap is too short a loop.
  constexpr int64_t fewChannels = 16;
  if (inWords && kernel.operands == Operands::Bytes && !panels.preparesLeft &&
      channels >= fewChannels) {
    View image = Window::withThreeAxes(stageUnsigned(call, input.view));
    const uint8_t *padding = allocateFilled<uint8_t>(call, image.extents[-1],
                                                     input.zeroPoint ^ flip);
    auto list = [&](int64_t pixel, int64_t pixels, const void **pieces) {
      window.listTaps(image, padding, pixel, pixels, pieces);
    };
    Gemm::ListPieces listRef = list;
    gemm.listPieces = &listRef;
    gemm.taps = window.taps();
    gemm.depth = channels;
    return multiply(call, gemm, image.as<uint8_t>(), channels, weights, panels,
                    results);
  }

  Windows windows(window, input.view, channels, input.zeroPoint);
  auto copyRows = [&](int64_t group, int64_t first, int64_t rows, uint8_t *to,
                      int64_t stride) {
    if (!stride)
      return;
    windows.gather(group, first, rows, to, stride);
    if (flip)
      routines().flipSigns(to, to, rows * stride);
  };
  Gemm::CopyRows copyRef = copyRows;
  gemm.copyRows = &copyRef;
  multiply(call, gemm, nullptr, 0, weights, panels, results);
}

/// [channels, 1, window...] as one matrix [1, window..., channels].
static View depthwiseMatrix(const View &weights) {
  Dims order;
  for (int axis = 1; axis <= weights.rank(); ++axis)
    order.append(axis % weights.rank());
  return weights.permuted(order);
}

static void convolve(Call &call, const ProductOperands &operands) {
  const auto &attributes = call.attributes<ConvAttributes>();
  const View &out = operands.out;
  Conv conv = Conv::check(attributes, operands.lhs, operands.rhs);
  out.requireRank(conv.input.rank(), conv.input.rank());
  // A residual may enlarge a batch of 1.
  Dims extents = conv.input.extents;
  extents[0] = out.extents[0];
  View input = conv.input.broadcastTo(extents);
  out.requireExtents(
      conv.window.resultExtents(extents[0], conv.weights.extents[0]));
  require(isScalar(operands.lhsZeroPoint) &&
              (!operands.lhsScale || isScalar(operands.lhsScale)),
          "the input's parameters need one element");
  if (!out.count())
    return;

  Image image = {stage(call, input, Layout::Rows, input.dtype),
                 *operands.lhsZeroPoint.as<uint8_t>()};
  Results results(call, operands, attributes.activation);
  call.operations = 2.0 * out.count() * conv.window.taps() * conv.inChannels();
  const Microkernel *asked = attributes.microkernel;
  if (conv.isDepthwise()) {
    Weights weights(call, depthwiseMatrix(conv.weights), 0,
                    operands.rhsZeroPoint,
                    /*grouped=*/false);
    convolveDepthwise(call, asked, conv.window, image, weights, results);
    return results.commit();
  }
  Weights weights(call, conv.weightMatrices(), 1, operands.rhsZeroPoint,
                  /*grouped=*/true);
  if (suitsOneDNN(call, asked, weights)) {
    // Whether oneDNN has a kernel depends on the image.
    weights.expectOtherForms();
    if (convolveWithOneDNN(call, conv.window, image, weights, results))
      return results.commit();
  }
  // VNNI has four times the rate of the 16-bit products that Winograd needs.
  if (asked || findVnni(call) ||
      !convolveByWinograd(call, conv.window, image, weights, results))
    convolveByGemm(call, asked, conv, image, weights, results);
  results.commit();
}

qfuse_status qfuse_quantized_conv(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *input,
    const qfuse_tensor *input_zero_point, const qfuse_tensor *weights,
    const qfuse_tensor *weight_zero_point, const qfuse_tensor *input_scale,
    const qfuse_tensor *weight_scale, const qfuse_tensor *bias,
    const qfuse_tensor *residual, const qfuse_tensor *residual_scale,
    const qfuse_tensor *residual_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out) {
  return runKernel(context, plan, "quantized_conv", [&](Call &call) {
    convolve(call, {call,
                    {input, input_zero_point, weights, weight_zero_point,
                     input_scale, weight_scale, bias, residual, residual_scale,
                     residual_zero_point, out_scale, out_zero_point, out}});
  });
}
