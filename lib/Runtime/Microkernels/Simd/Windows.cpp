//===- Windows.cpp - Depthwise convolution and pooling --------------------===//

#include "Microkernels/Simd/Math.h"
#include "Microkernels/Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

/// The taps [first, last) of one pixel's window that lie within the row.
struct TapRange {
  TapRange(const WindowRow &row, int64_t x)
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
/// A `Long` window is summed in parts, which are added up in f64.
template <Fold Kind, int Vectors, bool Long = false>
QFUSE_INLINE void foldWindow(const WindowRow &row, const Bounds &bounds,
                             const TapRange &taps, int64_t x, int64_t c,
                             int64_t count) {
  Floats sums[Vectors];
  QFUSE_UNROLL
  for (int v = 0; v < Vectors; ++v)
    sums[v] = splat(Kind == Fold::Max ? -infinity : 0);
  using Doubles = double __attribute__((vector_size(lanes * 8)));
  Doubles total = {};
  int64_t terms = 0;
  for (int64_t r = 0; r < row.rowCount; ++r) {
    QFUSE_NO_UNROLL
    for (int64_t tap = taps.first; tap < taps.last; ++tap) {
      if (Long && ++terms % (longestPlainSum / 4) == 0) {
        total += __builtin_convertvector(sums[0], Doubles);
        sums[0] = Floats{};
      }
      const float *in = static_cast<const float *>(row.rows[r]) +
                        (taps.origin + tap * row.dilation) * row.inStride + c;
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
        else // A true comparison is all ones, which is a NaN that max() keeps.
          sums[v] = (Floats)((Ints)max(value, sums[v]) | (value != value));
      }
    }
  }
  if (Long)
    sums[0] += __builtin_convertvector(total, Floats);
  float divisor =
      row.divisor ? row.divisor : row.rowCount * (taps.last - taps.first);
  QFUSE_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    if constexpr (Kind == Fold::Weighted)
      finish(row, bounds, sums[v], x, c + v * lanes, count);
    else
      store(static_cast<float *>(row.out) + x * row.outStride + c + v * lanes,
            Kind == Fold::Average ? sums[v] / divisor : sums[v], count);
  }
}

/// Convolves `Pixels` adjacent pixels from `x`, which share the loads of their
/// weights and inputs. Only half a window at either end may be padding.
template <int Width, int Stride, int Pixels>
QFUSE_INLINE void weighNeighbours(const WindowRow &row, const Bounds &bounds,
                                  int64_t x) {
  constexpr int columns = (Pixels - 1) * Stride + Width;
  const int64_t origin = x * Stride - row.padding, inStride = row.inStride;
  const int64_t first = -origin, end = row.inWidth - origin;
  for (int64_t c = 0; c < row.channels; c += lanes) {
    Floats sums[Pixels] = {};
    QFUSE_NO_UNROLL
    for (int64_t r = 0; r < row.rowCount; ++r) {
      Floats weights[Width];
      QFUSE_UNROLL
      for (int tap = 0; tap < Width; ++tap)
        weights[tap] = load(row.weights[r] + tap * row.channels + c);
      uintptr_t in =
          uintptr_t(row.rows[r]) + (origin * inStride + c) * sizeof(float);
      QFUSE_UNROLL
      for (int column = 0; column < columns;
           ++column, in += inStride * sizeof(float)) {
        conceal(in);
        if ((column < Width / 2 && column < first) ||
            (column >= columns - Width / 2 && column >= end))
          continue;
        Floats value = load((const float *)in);
        QFUSE_UNROLL
        for (int tap = 0; tap < Width; ++tap)
          if (int at = column - tap;
              at >= 0 && at % Stride == 0 && at / Stride < Pixels)
            addProduct(sums[at / Stride], value, weights[tap]);
      }
    }
    if (row.bias) {
      QFUSE_UNROLL
      for (int i = 0; i < Pixels; ++i)
        sums[i] += load(row.bias + c);
    }
    if (row.addend) {
      QFUSE_UNROLL
      for (int i = 0; i < Pixels; ++i)
        sums[i] += load(row.addend + (x + i) * row.addendStride + c);
    }
    float *out = static_cast<float *>(row.out) + x * row.outStride + c;
    QFUSE_UNROLL
    for (int i = 0; i < Pixels; ++i, out += row.outStride) {
      conceal(out);
      store(out, clamp(sums[i], splat(bounds.low), splat(bounds.high)));
    }
  }
}

/// Convolves as many pixels from `x` on as weighNeighbours() can take, and
/// returns the next.
template <int Width, int Stride, int Pixels = 7>
int64_t weighRun(const WindowRow &given, const Bounds &givenBounds, int64_t x) {
  const WindowRow row = given;
  const Bounds bounds = givenBounds;
  if (x * Stride - row.padding < -(Width / 2))
    return x;
  for (; x + Pixels <= row.outWidth &&
         (x + Pixels - 1) * Stride + Width - row.padding <=
             row.inWidth + Width / 2;
       x += Pixels)
    weighNeighbours<Width, Stride, Pixels>(row, bounds, x);
  if constexpr (Pixels > 2)
    if (x < row.outWidth)
      return weighRun<Width, Stride, (Pixels + 1) / 2>(row, bounds, x);
  return x;
}

using RunWeigher = int64_t (*)(const WindowRow &, const Bounds &, int64_t);

QFUSE_INLINE RunWeigher chooseRunWeigher(const WindowRow &row) {
  if (row.dilation != 1 || row.stride > 2 || row.channels % lanes)
    return nullptr;
  if (row.width == 3)
    return row.stride == 1 ? weighRun<3, 1> : weighRun<3, 2>;
  if (row.width == 5)
    return row.stride == 1 ? weighRun<5, 1> : weighRun<5, 2>;
  return row.width == 7 && row.stride == 1 ? weighRun<7, 1> : nullptr;
}

template <Fold Kind>
void foldRow(const WindowRow &given) {
  const WindowRow row = given;
  const Bounds bounds(row.activation);
  bool isLong = Kind != Fold::Max && row.rowCount * row.width > longestPlainSum;
  RunWeigher weigh =
      Kind == Fold::Weighted && !isLong ? chooseRunWeigher(row) : nullptr;
  for (int64_t x = 0; x < row.outWidth; ++x) {
    if (weigh && (x = weigh(row, bounds, x)) == row.outWidth)
      break;
    TapRange taps(row, x);
    int64_t c = 0;
    for (; isLong && c < row.channels; c += lanes)
      foldWindow<Kind, 1, true>(row, bounds, taps, x, c,
                                lesser(lanes, row.channels - c));
    for (; c + 8 * lanes <= row.channels; c += 8 * lanes)
      foldWindow<Kind, 8>(row, bounds, taps, x, c, lanes);
    for (; c + 4 * lanes <= row.channels; c += 4 * lanes)
      foldWindow<Kind, 4>(row, bounds, taps, x, c, lanes);
    for (; c + 2 * lanes <= row.channels; c += 2 * lanes)
      foldWindow<Kind, 2>(row, bounds, taps, x, c, lanes);
    for (; c < row.channels; c += lanes)
      foldWindow<Kind, 1>(row, bounds, taps, x, c,
                          lesser(lanes, row.channels - c));
  }
  auto *out = static_cast<float *>(row.out);
  if (bounds.needsPass)
    activateRows(out, out, row.outWidth, row.channels, row.outStride,
                 row.activation);
}

/// The maximum of `Count` channels from `c`. An int16_t holds a bf16.
template <typename T, int Count>
QFUSE_INLINE void maxOfIntegers(const WindowRow &row, const TapRange &taps,
                                int64_t x, int64_t c) {
  typedef T Values __attribute__((vector_size(Count * sizeof(T))));
  typedef uint16_t Wrapping __attribute__((vector_size(Count * 2)));
  constexpr bool isBF16 = sizeof(T) == 2;
  constexpr T lowest = isBF16 ? T(-32768) : T(-1) < 0 ? T(-128) : T(0);
  // Reversing the negative floats orders them as integers. Turning the circle
  // by their 127 NaNs then puts -inf lowest, and every NaN above inf.
  Values largest = Values{} + lowest;
  for (int64_t r = 0; r < row.rowCount; ++r) {
    QFUSE_NO_UNROLL
    for (int64_t tap = taps.first; tap < taps.last; ++tap) {
      auto value =
          loadAs<Values>(static_cast<const T *>(row.rows[r]) +
                         (taps.origin + tap * row.dilation) * row.inStride + c);
      if constexpr (isBF16)
        value = (Values)((Wrapping)(value ^ (value >> 15 & 0x7FFF)) - 127);
      largest = value > largest ? value : largest;
    }
  }
  if constexpr (isBF16) {
    largest = (Values)((Wrapping)largest + 127);
    largest ^= largest >> 15 & 0x7FFF;
  }
  storeAs(static_cast<T *>(row.out) + x * row.outStride + c, largest);
}

template <typename T>
void maxPoolIntegers(const WindowRow &given) {
  const WindowRow row = given;
  constexpr int width = sizeof(Floats) / sizeof(T);
  for (int64_t x = 0; x < row.outWidth; ++x) {
    TapRange taps(row, x);
    int64_t c = 0;
    for (; c + width <= row.channels; c += width)
      maxOfIntegers<T, width>(row, taps, x, c);
    for (; c < row.channels; ++c)
      maxOfIntegers<T, 1>(row, taps, x, c);
  }
}

} // namespace

void addWindowRoutines(Routines &table) {
  table.depthwise = foldRow<Fold::Weighted>;
  table.averagePool = foldRow<Fold::Average>;
  table.maxPool = foldRow<Fold::Max>;
  table.maxPoolBF16 = maxPoolIntegers<int16_t>;
  table.maxPoolI8 = maxPoolIntegers<int8_t>;
  table.maxPoolU8 = maxPoolIntegers<uint8_t>;
}

} // namespace qfuse::rt::QFUSE_ISA
