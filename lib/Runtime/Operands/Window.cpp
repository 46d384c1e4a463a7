//===- Window.cpp - The geometry of convolutions and pools ----------------===//

#include "Operands/Window.h"

#include <algorithm>
#include <cstring>

using namespace qfuse::rt;

WindowAttributes::WindowAttributes(Spec &spec)
    : strides(spec.integers("strides")), dilations(spec.integers("dilations")),
      padding(spec.integers("padding")) {}

Window::Window(const WindowAttributes &attributes, const View &input,
               const Dims &extents)
    : rank(input.rank() - 2) {
  input.requireRank(3, 5);
  auto read = [](const char *key, Dims values, int count, int64_t lowest) {
    if (!values.size())
      values = Dims(count, lowest);
    require(values.size() == count, "{} has {} values, not {}", key,
            values.size(), count);
    for (int64_t value : values)
      require(value >= lowest && value <= INT32_MAX, "{} {} is out of range",
              key, values);
    return values;
  };
  Dims windows = read("window", extents, rank, 1);
  Dims strides = read("strides", attributes.strides, rank, 1);
  Dims dilations = read("dilations", attributes.dilations, rank, 1);
  Dims padding = read("padding", attributes.padding, 2 * rank, 0);
  for (int i = 0; i < rank; ++i) {
    WindowAxis &axis = axes[3 - rank + i];
    axis = {input.extents[1 + i], 0,          windows[i],       strides[i],
            dilations[i],         padding[i], padding[rank + i]};
    int64_t room = axis.input + axis.low + axis.high -
                   ((axis.window - 1) * axis.dilation + 1);
    axis.output = room < 0 ? 0 : room / axis.stride + 1;
  }
  checkedProduct({axes[0].window, axes[1].window, axes[2].window, 64});
}

bool Window::isPointwise() const {
  return std::all_of(axes.begin(), axes.end(), [](const WindowAxis &axis) {
    return axis.window == 1 && axis.stride == 1 && !axis.low && !axis.high;
  });
}

Dims Window::resultExtents(int64_t batch, int64_t channels) const {
  Dims extents = {batch};
  for (int i = 3 - rank; i < 3; ++i)
    extents.append(axes[i].output);
  extents.append(channels);
  return extents;
}

View Window::withThreeAxes(View view) {
  while (view && view.rank() < 5)
    view = view.withAxis(1);
  return view;
}

View Window::includePadding(Call &call, const View &input, uint8_t fill) {
  const WindowAxis z = axes[0], y = axes[1], x = axes[2];
  Dims extents = input.extents;
  for (int i = 0; i < 3; ++i)
    extents[1 + i] = axes[i].input +=
        std::exchange(axes[i].low, 0) + std::exchange(axes[i].high, 0);
  if (extents == input.extents)
    return input;
  View padded = call.temporary(input.dtype, extents);
  const int64_t size = input.elementSize(), pixel = extents[4] * size;
  auto padLines = [&](int64_t begin, int64_t end, int) {
    for (int64_t line = begin; line < end; ++line) {
      char *to = padded.as<char>() + line * extents[3] * pixel;
      int64_t plane = line / extents[2];
      int64_t atZ = plane % extents[1] - z.low, atY = line % extents[2] - y.low;
      if (!z.contains(atZ) || !y.contains(atY) || !input.count()) {
        std::memset(to, fill, extents[3] * pixel);
        continue;
      }
      int64_t offset = plane / extents[1] * input.strides[0] +
                       atZ * input.strides[1] + atY * input.strides[2];
      std::memset(to, fill, x.low * pixel);
      routines().copyRows(input.as<char>() + offset * size,
                          input.strides[3] * size, to + x.low * pixel, pixel,
                          x.input, pixel);
      std::memset(to + (x.low + x.input) * pixel, fill, x.high * pixel);
    }
  };
  parallelRanges(call.threads(), extents.product(0, 3), extents[3] * pixel / 4,
                 padLines);
  return padded;
}

/// Cuts some result pixels into runs that lie in one line of the result. Calls
/// `body(first, count, position, tap, line)` for each run and each line of its
/// windows: `first` counts from `pixel`, `position` is the run's along its
/// line, `tap` is the first of the window's line, and `line` is null in the
/// padding.
template <typename Body>
static void forEachLine(const Window &window, const View &input, int64_t pixel,
                        int64_t pixels, Body body) {
  const auto [z, y, x] = window.axes;
  int64_t line = pixel / x.output, plane = line / y.output;
  int64_t atX = pixel % x.output, atY = line % y.output;
  int64_t atZ = plane % z.output, image = plane / z.output;
  const int64_t size = input.elementSize();
  for (int64_t first = 0, count; first < pixels; first += count, atX = 0) {
    count = std::min(pixels - first, x.output - atX);
    for (int64_t tapZ = 0, tap = 0; tapZ < z.window; ++tapZ) {
      for (int64_t tapY = 0; tapY < y.window; ++tapY, tap += x.window) {
        int64_t sourceZ = z.source(atZ, tapZ), sourceY = y.source(atY, tapY);
        bool inside = z.contains(sourceZ) && y.contains(sourceY) && x.input;
        int64_t offset = image * input.strides[0] + sourceZ * input.strides[1] +
                         sourceY * input.strides[2];
        body(first, count, atX, tap,
             inside ? input.as<char>() + offset * size : nullptr);
      }
    }
    if (++atY == y.output && (atY = 0, ++atZ == z.output)) {
      atZ = 0;
      ++image;
    }
  }
}

void Window::listTaps(const View &input, const void *padding, int64_t pixel,
                      int64_t pixels, const void **pieces) const {
  const WindowAxis x = axes[2];
  const int64_t pixelStride = input.strides[3] * input.elementSize();
  auto list = [=](int64_t first, int64_t count, int64_t position, int64_t tap,
                  const char *line) {
    const void **piece = pieces + tap * stripRows + first;
    uint64_t width = line ? x.input : 0;
    for (int64_t tapX = 0; tapX < x.window; ++tapX, piece += stripRows) {
      int64_t source = x.source(position, tapX);
      for (int64_t i = 0; i < count; ++i, source += x.stride)
        piece[i] =
            uint64_t(source) < width ? line + source * pixelStride : padding;
    }
  };
  forEachLine(*this, input, pixel, pixels, list);
}

void Window::gather(const View &input, uint8_t fill, int64_t pixel,
                    int64_t pixels, char *to, int64_t stride) const {
  const WindowAxis x = axes[2];
  const int64_t pixelStride = input.strides[3] * input.elementSize();
  const int64_t tapBytes = input.extents[4] * input.elementSize();
  // Taps that are adjacent in the input are copied as one piece.
  const int64_t joined =
      x.dilation == 1 && pixelStride == tapBytes ? x.window : 1;
  const auto copyRows = routines().copyRows;
  auto copyAtEdge = [=](const char *line, int64_t source, char *piece) {
    int64_t before = line ? std::clamp<int64_t>(-source, 0, joined) : joined;
    int64_t end = std::clamp(x.input - source, before, joined);
    if (before)
      std::memset(piece, fill, before * tapBytes);
    if (before < end)
      std::memcpy(piece + before * tapBytes,
                  line + (source + before) * pixelStride,
                  (end - before) * tapBytes);
    if (end < joined)
      std::memset(piece + end * tapBytes, fill, (joined - end) * tapBytes);
  };
  auto copy = [=](int64_t first, int64_t count, int64_t position, int64_t tap,
                  const char *line) {
    for (int64_t tapX = 0; tapX < x.window; tapX += joined) {
      char *pieces = to + first * stride + (tap + tapX) * tapBytes;
      auto sourceOf = [&](int64_t i) { return x.source(position + i, tapX); };
      int64_t begin = 0, end = count;
      for (; begin < end && (!line || sourceOf(begin) < 0); ++begin)
        copyAtEdge(line, sourceOf(begin), pieces + begin * stride);
      for (; begin < end && sourceOf(end - 1) + joined > x.input; --end)
        copyAtEdge(line, sourceOf(end - 1), pieces + (end - 1) * stride);
      if (begin < end)
        copyRows(line + sourceOf(begin) * pixelStride, x.stride * pixelStride,
                 pieces + begin * stride, stride, end - begin,
                 joined * tapBytes);
    }
  };
  if (tapBytes)
    forEachLine(*this, input, pixel, pixels, copy);
}

void qfuse::rt::forEachWindowRow(Call &call, const Window &window,
                                 const View &input, const float *weights,
                                 const View &addend, const View &out,
                                 const WindowRow &prototype,
                                 void (*routine)(const WindowRow &)) {
  View from = Window::withThreeAxes(input), to = Window::withThreeAxes(out);
  View extra = Window::withThreeAxes(addend);
  const WindowAxis &z = window.axes[0], &y = window.axes[1],
                   &x = window.axes[2];
  int64_t channels = to.extents[4], size = to.elementSize();
  PerThread<const void *> rows(call, z.window * y.window);
  PerThread<const float *> rowWeights(call, z.window * y.window);

  auto runRows = [&](int64_t begin, int64_t end, int thread) {
    WindowRow row = prototype;
    row.rows = rows[thread];
    row.weights = rowWeights[thread];
    row.inWidth = x.input;
    row.outWidth = x.output;
    row.width = x.window;
    row.stride = x.stride;
    row.dilation = x.dilation;
    row.padding = x.low;
    row.channels = channels;
    row.inStride = from.strides[3];
    row.outStride = to.strides[3];
    row.addendStride = extra.strides[3];
    for (int64_t index = begin; index < end; ++index) {
      int64_t plane = index / y.output, image = plane / z.output;
      row.rowCount = 0;
      for (int64_t tap = 0; tap < z.window * y.window; ++tap) {
        int64_t sourceZ = z.source(plane % z.output, tap / y.window);
        int64_t sourceY = y.source(index % y.output, tap % y.window);
        if (!z.contains(sourceZ) || !y.contains(sourceY) || !x.input)
          continue;
        if (weights)
          rowWeights[thread][row.rowCount] =
              weights + tap * x.window * channels;
        rows[thread][row.rowCount++] =
            from.as<char>() +
            (image * from.strides[0] + sourceZ * from.strides[1] +
             sourceY * from.strides[2]) *
                size;
      }
      row.out = to.as<char>() + to.offsetOf(index, 3) * size;
      if (extra)
        row.addend = extra.as<float>() + extra.offsetOf(index, 3);
      routine(row);
    }
  };
  parallelRanges(call.threads(), to.extents.product(0, 3),
                 checkedProduct({x.output, channels, window.taps()}), runRows);
}
