//===- Windows.cpp - Depthwise convolution and pooling --------------------===//

#include "Simd/Math.h"
#include "Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

/// The taps [first, last) of one pixel's window that lie within the row.
struct Span {
  Span(const WindowRow &row, int64_t x)
      : origin(x * row.stride - row.padding), last(row.width) {
    if (origin < 0)
      first = lesser(last, (row.dilation - 1 - origin) / row.dilation);
    if (origin >= row.inWidth)
      last = first;
    else if (origin + (last - 1) * row.dilation >= row.inWidth)
      last = (row.inWidth - origin + row.dilation - 1) / row.dilation;
  }

  int64_t origin, first = 0, last;
};

/// Applies the epilogue to the channels from `c` of pixel `x`, and stores them.
QFUSE_INLINE void finish(const WindowRow &row, const Bounds &bounds, Floats sum,
                         int64_t x, int64_t c, int64_t count) {
  if (row.bias)
    sum += load(row.bias + c, count);
  if (row.addend)
    sum += load(row.addend + x * row.addendStride + c, count);
  store(static_cast<float *>(row.out) + x * row.outStride + c,
        clamp(sum, splat(bounds.low), splat(bounds.high)), count);
}

enum class Fold { Weighted, Average, Max };

/// Folds the window of pixel `x` for `Vectors` vectors of channels from `c`.
template <Fold Kind, int Vectors>
QFUSE_INLINE void foldWindow(const WindowRow &row, const Bounds &bounds,
                             const Span &span, int64_t x, int64_t c,
                             int64_t count) {
  Floats sums[Vectors];
  QFUSE_UNROLL
  for (int v = 0; v < Vectors; ++v)
    sums[v] = splat(Kind == Fold::Max ? -infinity : 0);
  for (int64_t r = 0; r < row.rowCount; ++r) {
    QFUSE_NO_UNROLL
    for (int64_t tap = span.first; tap < span.last; ++tap) {
      const float *in = static_cast<const float *>(row.rows[r]) +
                        (span.origin + tap * row.dilation) * row.inStride + c;
      QFUSE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        Floats value = load(in + v * lanes, count);
        if constexpr (Kind == Fold::Weighted)
          sums[v] = fma(
              value,
              load(row.weights[r] + tap * row.channels + c + v * lanes, count),
              sums[v]);
        else if constexpr (Kind == Fold::Average)
          sums[v] += value;
        else
          sums[v] = max(value, sums[v]);
      }
    }
  }
  float divisor =
      row.divisor ? row.divisor : row.rowCount * (span.last - span.first);
  QFUSE_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    if constexpr (Kind == Fold::Weighted)
      finish(row, bounds, sums[v], x, c + v * lanes, count);
    else
      store(static_cast<float *>(row.out) + x * row.outStride + c + v * lanes,
            Kind == Fold::Average ? sums[v] / divisor : sums[v], count);
  }
}

/// The pixels that weighNeighbours() computes.
constexpr int neighbours = 4;

/// Computes adjacent pixels from `x`, whose windows are 3 wide and within the
/// row. They share the loads of the weights and of most of their inputs.
template <int Stride>
QFUSE_INLINE void weighNeighbours(const WindowRow &row, const Bounds &bounds,
                                  int64_t x) {
  for (int64_t c = 0; c < row.channels; c += lanes) {
    Floats sums[neighbours] = {};
    QFUSE_NO_UNROLL
    for (int64_t r = 0; r < row.rowCount; ++r) {
      const float *in = static_cast<const float *>(row.rows[r]) +
                        (x * Stride - row.padding) * row.inStride + c;
      QFUSE_UNROLL
      for (int tap = 0; tap < 3; ++tap) {
        Floats weight = load(row.weights[r] + tap * row.channels + c);
        QFUSE_UNROLL
        for (int i = 0; i < neighbours; ++i)
          sums[i] = fma(load(in + (i * Stride + tap) * row.inStride), weight,
                        sums[i]);
      }
    }
    QFUSE_UNROLL
    for (int i = 0; i < neighbours; ++i)
      finish(row, bounds, sums[i], x + i, c, lanes);
  }
}

template <Fold Kind>
void foldRow(const WindowRow &given) {
  const WindowRow row = given;
  const Bounds bounds(row.activation);
  bool shares = Kind == Fold::Weighted && row.width == 3 && row.dilation == 1 &&
                row.stride <= 2 && row.channels % lanes == 0;
  for (int64_t x = 0; x < row.outWidth; ++x) {
    int64_t last = x + neighbours - 1;
    if (shares && x * row.stride >= row.padding && last < row.outWidth &&
        last * row.stride + 3 - row.padding <= row.inWidth) {
      if (row.stride == 1)
        weighNeighbours<1>(row, bounds, x);
      else
        weighNeighbours<2>(row, bounds, x);
      x = last;
      continue;
    }
    Span span(row, x);
    int64_t c = 0;
    for (; c + 8 * lanes <= row.channels; c += 8 * lanes)
      foldWindow<Kind, 8>(row, bounds, span, x, c, lanes);
    for (; c + 4 * lanes <= row.channels; c += 4 * lanes)
      foldWindow<Kind, 4>(row, bounds, span, x, c, lanes);
    for (; c + 2 * lanes <= row.channels; c += 2 * lanes)
      foldWindow<Kind, 2>(row, bounds, span, x, c, lanes);
    for (; c < row.channels; c += lanes)
      foldWindow<Kind, 1>(row, bounds, span, x, c,
                          lesser(lanes, row.channels - c));
  }
  auto *out = static_cast<float *>(row.out);
  if (bounds.needsPass)
    activateRows(out, out, row.outWidth, row.channels, row.outStride,
                 row.activation);
}

/// The maximum of `Count` channels from `c`.
template <typename T, int Count>
QFUSE_INLINE void maxOfBytes(const WindowRow &row, const Span &span, int64_t x,
                             int64_t c) {
  typedef T Bytes __attribute__((vector_size(Count)));
  constexpr T lowest = T(-1) < 0 ? T(-128) : T(0);
  Bytes largest = Bytes{} + lowest;
  for (int64_t r = 0; r < row.rowCount; ++r) {
    QFUSE_NO_UNROLL
    for (int64_t tap = span.first; tap < span.last; ++tap) {
      auto value =
          loadAs<Bytes>(static_cast<const T *>(row.rows[r]) +
                        (span.origin + tap * row.dilation) * row.inStride + c);
      largest = value > largest ? value : largest;
    }
  }
  storeAs(static_cast<T *>(row.out) + x * row.outStride + c, largest);
}

template <typename T>
void maxPoolBytes(const WindowRow &given) {
  const WindowRow row = given;
  constexpr int width = sizeof(Floats);
  for (int64_t x = 0; x < row.outWidth; ++x) {
    Span span(row, x);
    int64_t c = 0;
    for (; c + width <= row.channels; c += width)
      maxOfBytes<T, width>(row, span, x, c);
    for (; c < row.channels; ++c)
      maxOfBytes<T, 1>(row, span, x, c);
  }
}

} // namespace

void addWindowRoutines(Routines &table) {
  table.depthwise = foldRow<Fold::Weighted>;
  table.averagePool = foldRow<Fold::Average>;
  table.maxPool = foldRow<Fold::Max>;
  table.maxPoolI8 = maxPoolBytes<int8_t>;
  table.maxPoolU8 = maxPoolBytes<uint8_t>;
}

} // namespace qfuse::rt::QFUSE_ISA
