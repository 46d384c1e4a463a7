//===- Conv.cpp - qfuse_quantized_conv ------------------------------------===//

#include "Operands/Conv.h"
#include "Int8/Product.h"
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

  /// Lists the input pixel under each tap, or `padding`.
  void list(int64_t first, int64_t count, const uint8_t *padding,
            const uint8_t **to) const;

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
          if (length <= kGatherSlack &&
              (x.input - start) * step >= kGatherSlack)
            std::memcpy(piece, from, kGatherSlack);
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

void Windows::list(int64_t first, int64_t count, const uint8_t *padding,
                   const uint8_t **to) const {
  forEachLine(
      first, count, [&](int64_t, const uint8_t *line, int64_t position) {
        for (int64_t tap = 0; tap < x.window; ++tap) {
          int64_t source = x.source(position, tap);
          *to++ = line && x.contains(source) ? line + source * input.strides[3]
                                             : padding;
        }
      });
}

static void convolveDepthwise(Call &call, const ProductOperands &operands,
                              const Windows &windows, const Results &results) {
  // [channels, 1, window...] becomes one matrix [taps][channels].
  Dims order;
  for (int axis = 1; axis <= operands.rhs.rank(); ++axis)
    order.append(axis % operands.rhs.rank());
  Weights weights(call, operands.rhs.permuted(order), 0, operands.rhsZeroPoint,
                  /*grouped=*/false);
  Panels panels = weights.center();
  int64_t channels = weights.columns, taps = weights.depth;
  int64_t pixels = operands.out.count() / channels;
  const uint8_t *padding =
      allocateFilled(call, channels, *operands.lhsZeroPoint.as<uint8_t>());

  constexpr int64_t kPixels = 32;
  PerThread<const uint8_t *> inputs(call, checkedProduct({kPixels, taps}));
  PerThread<int32_t> sums(call, kPixels * kSumColumns);
  int64_t panelStride = weights.paddedDepth * kPanelColumns;
  uint8_t flip = flipOf(operands.lhs);
  auto run = [&](int64_t begin, int64_t end, int thread) {
    for (int64_t first = begin; first < end; first += kPixels) {
      int64_t count = std::min(kPixels, end - first);
      windows.list(first, count, padding, inputs[thread]);
      for (int64_t channel = 0; channel < channels; channel += kSumColumns) {
        int64_t width = std::min(kSumColumns, channels - channel);
        int8Routines().depthwise(
            {inputs[thread], count, taps, channel, width, flip,
             panels.wide + channel / kPanelColumns * panelStride, panelStride,
             sums[thread]});
        results.finish({first, count, channel, width}, sums[thread],
                       kSumColumns, panels.columnSums + channel);
      }
    }
  };
  parallelRanges(call.threads(), pixels, channels * taps, run);
  call.operations = 2.0 * pixels * channels * taps;
  call.choice.arithmetic = "int8";
  call.useOwn("exact_depthwise", "each channel has a window of its own");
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

  input = stage(call, input, Layout::Rows, input.dtype);
  Windows windows(conv.window, input, conv.inChannels(),
                  *operands.lhsZeroPoint.as<uint8_t>());
  Results results(call, operands, attributes.activation);
  if (conv.isDepthwise()) {
    convolveDepthwise(call, operands, windows, results);
    return results.commit();
  }
  auto gather = [&](int64_t group, int64_t first, int64_t rows, uint8_t *to,
                    int64_t stride) {
    windows.gather(group, first, rows, to, stride);
  };
  LeftRows left = {out.count() / out.extents[-1], flipOf(input), gather};
  if (conv.groups == 1 && conv.window.isPointwise() &&
      hasLayout(input, Layout::Matrix)) {
    left.data = input.as<uint8_t>();
    left.stride = rowStrideOf(input);
  }
  Weights weights(call, conv.weightMatrices(), 1, operands.rhsZeroPoint,
                  /*grouped=*/true);
  multiply(call, left, weights, results, /*grouped=*/true, [&] {
    return convolveByWinograd(call, conv.window, input,
                              *operands.lhsZeroPoint.as<uint8_t>(), weights,
                              results);
  });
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
