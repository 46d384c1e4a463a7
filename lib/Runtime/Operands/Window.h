//===- Window.h - The geometry of convolutions and pools --------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_OPERANDS_WINDOW_H
#define QFUSE_RUNTIME_OPERANDS_WINDOW_H

#include "Core/Call.h"
#include "Microkernels/Routines.h"

namespace qfuse::rt {

/// The keys `strides`, `dilations` and `padding`; each may be empty.
struct WindowAttributes {
  explicit WindowAttributes(Spec &spec);
  Dims strides, dilations, padding;
};

enum class PoolKind { Max, Average, AverageWithPadding };

struct WindowAxis {
  int64_t input = 1, output = 1, window = 1;
  int64_t stride = 1, dilation = 1, low = 0, high = 0;

  /// Where `tap` of the window of result `position` lies; maybe in the padding.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - low;
  }
  bool contains(int64_t source) const { return source >= 0 && source < input; }
};

/// A window sliding over a channels-last tensor. It always has three axes:
/// those that the tensor lacks come first, and have extent 1.
struct Window {
  Window(const WindowAttributes &attributes, const View &input,
         const Dims &extents);

  int64_t taps() const {
    return axes[0].window * axes[1].window * axes[2].window;
  }
  /// Whether each result reads just the input at its own position.
  bool isPointwise() const;
  Dims resultExtents(int64_t batch, int64_t channels) const;
  /// Gives a view [batch, spatial..., channels] three spatial axes.
  static View withThreeAxes(View view);
  /// `input` with its padding written out, which this window then lacks. Each
  /// byte of that is `fill`. The input has Layout::Rows and three spatial axes.
  View includePadding(Call &call, const View &input, uint8_t fill);
  /// Lists where the taps of some result pixels lie, as Block::pieces does.
  /// `input` has three spatial axes.
  void listTaps(const View &input, const void *padding, int64_t pixel,
                int64_t pixels, const void **pieces) const;
  /// Copies the windows of some result pixels, as rows of [taps][channels] that
  /// lie `stride` bytes apart. `input` has three spatial axes, and each byte of
  /// its padding is `fill`.
  void gather(const View &input, uint8_t fill, int64_t pixel, int64_t pixels,
              char *to, int64_t stride) const;

  /// The spatial axes of the tensor itself.
  int rank;
  std::array<WindowAxis, 3> axes;
};

/// Runs `routine` on each row of results, with the parameters of `prototype`.
/// The views have Layout::Rows. `addend` may be absent, and `weights`, which
/// are [taps][channels], null.
void forEachWindowRow(Call &call, const Window &window, const View &input,
                      const float *weights, const View &addend, const View &out,
                      const WindowRow &prototype,
                      void (*routine)(const WindowRow &));

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_OPERANDS_WINDOW_H
