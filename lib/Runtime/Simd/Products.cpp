//===- Products.cpp - The inner loops of matrix products ------------------===//

#include "Simd/Math.h"
#include "Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

/// With stripRows rows, this many vectors of sums fill most of the registers.
constexpr int panelVectors = lanes == 16 ? 4 : 2;
constexpr int panelWidth = panelVectors * lanes;
constexpr int linesPerStep = (panelWidth + 15) / 16;

/// The sums of `Rows` rows and `Vectors` vectors, which may span several
/// panels.
template <int Rows, int Vectors>
struct Tile {
  Floats sums[Rows][Vectors] = {};

  __attribute__((always_inline)) void step(const float *const *left, int64_t k,
                                           const float *right,
                                           int64_t panelStride) {
    Floats columns[Vectors];
    QFUSE_UNROLL
    for (int v = 0; v < Vectors; ++v)
      columns[v] = load(right + v / panelVectors * panelStride +
                        v % panelVectors * lanes);
    if constexpr (Vectors > panelVectors) {
      QFUSE_UNROLL
      for (int c = 0; c < Vectors * lanes; c += lesser(16, panelWidth))
        __builtin_prefetch((const char *)(right + c / panelWidth * panelStride +
                                          c % panelWidth) +
                               1024,
                           0, 2);
    }
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      Floats factor = splat(loadAs<float>(left[r] + k));
      QFUSE_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[r][v] = fma(factor, columns[v], sums[r][v]);
    }
  }

  __attribute__((always_inline)) void
  accumulate(const Strip &strip, const float *right, uintptr_t ahead) {
    const int64_t depth = strip.depth, aheadStep = strip.aheadStep,
                  panelStride = strip.panelStride;
    for (int64_t tap = 0; tap < strip.taps; ++tap) {
      // Counting up to 0 from the rows' ends saves a register.
      const float *left[Rows];
      QFUSE_UNROLL
      for (int r = 0; r < Rows; ++r)
        left[r] = strip.left[tap * stripRows + r] + strip.leftOffset + depth;
      int64_t k = -depth;
      QFUSE_NO_UNROLL
      for (; k <= -4; k += 4, right += 4 * panelWidth) {
        QFUSE_UNROLL
        for (int i = 0; i < 4; ++i) {
          if (Vectors <= panelVectors && i % 2 == 0) {
            QFUSE_UNROLL
            for (int line = 0; line < linesPerStep; ++line)
              __builtin_prefetch((const void *)(ahead + 64 * line), 0, 2);
            ahead += aheadStep;
          }
          step(left, k + i, right + i * panelWidth, panelStride);
        }
      }
      QFUSE_NO_UNROLL
      for (; k < 0; ++k, right += panelWidth)
        step(left, k, right, panelStride);
    }
  }

  template <typename Body>
  __attribute__((always_inline)) void forEachSum(Body body) {
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      QFUSE_UNROLL
      for (int v = 0; v < Vectors; ++v)
        body(sums[r][v], r, v * lanes);
    }
  }

  /// Applies the epilogue to a tile of the full width, and stores it.
  __attribute__((always_inline)) void
  finish(const Strip &strip, const Bounds &bounds, int64_t column) {
    if (const float *bias = strip.bias)
      forEachSum(
          [&](Floats &sum, int, int c) { sum += load(bias + column + c); });
    if (const float *addend = strip.addend)
      forEachSum([&](Floats &sum, int r, int c) {
        sum += load(addend + r * strip.addendStride + column + c);
      });
    if (bounds.clamps)
      forEachSum([&](Floats &sum, int, int) {
        sum = clamp(sum, splat(bounds.low), splat(bounds.high));
      });
    spill(strip.out + column, strip.outStride);
  }

  __attribute__((always_inline)) void spill(float *to, int64_t stride) {
    forEachSum(
        [&](Floats &sum, int r, int c) { store(to + r * stride + c, sum); });
  }
};

/// The epilogue for the last columns, whose sums were spilled to `sums`.
__attribute__((noinline)) void finishEdge(const Strip &strip,
                                          const Bounds &bounds,
                                          const float *sums, int64_t first) {
  forEachVector(strip.columns - first, [&](int64_t c, int64_t count) {
    for (int64_t r = 0, column = first + c; r < strip.rows; ++r) {
      Floats sum = load(sums + r * panelWidth + c);
      if (strip.bias)
        sum += load(strip.bias + column, count);
      if (strip.addend)
        sum += load(strip.addend + r * strip.addendStride + column, count);
      store(strip.out + r * strip.outStride + column,
            clamp(sum, splat(bounds.low), splat(bounds.high)), count);
    }
  });
}

/// Computes the tiles from `column` to `end`.
template <int Rows, int Vectors>
__attribute__((noinline)) void multiplyTiles(const Strip &strip,
                                             const Bounds &bounds,
                                             int64_t column, int64_t end) {
  for (; column<end; column += Vectors> panelVectors ? Vectors * lanes
                                                     : panelWidth) {
    int64_t panel = uint64_t(column) / panelWidth * strip.panelStride;
    if (strip.addend) {
      QFUSE_UNROLL
      for (int r = 0; r < Rows; ++r)
        __builtin_prefetch(strip.addend + r * strip.addendStride + column);
    }
    Tile<Rows, Vectors> tile;
    tile.accumulate(strip, strip.right + panel,
                    uintptr_t(strip.ahead) + panel * sizeof(float));
    if (Vectors > panelVectors ||
        __builtin_expect(column + Vectors * lanes <= end, true)) {
      tile.finish(strip, bounds, column);
    } else {
      float sums[Rows * panelWidth];
      tile.spill(sums, panelWidth);
      finishEdge(strip, bounds, sums, column);
    }
  }
}

template <int Rows = stripRows>
QFUSE_INLINE void multiplyRows(const Strip &strip, const Bounds &bounds) {
  if constexpr (Rows > 1)
    if (strip.rows < Rows)
      return multiplyRows<Rows - 1>(strip, bounds);
  int64_t rest = uint64_t(strip.columns) % panelWidth;
  int64_t wide = strip.columns - (rest > panelWidth / 2 ? 0 : rest);
  int64_t first = 0;
  if constexpr (Rows <= 3) {
    // So few rows wait for memory, which delivers several streams faster than
    // one.
    constexpr int panels = Rows == 1 ? 4 : 2;
    first = strip.columns - strip.columns % (panels * panelWidth);
    multiplyTiles<Rows, panels * panelVectors>(strip, bounds, 0, first);
  }
  multiplyTiles<Rows, panelVectors>(strip, bounds, first, wide);
  if (wide < strip.columns)
    multiplyTiles<Rows, panelVectors / 2>(strip, bounds, wide, strip.columns);
}

void multiplyStrip(const Strip &strip) {
  Bounds bounds(strip.activation);
  multiplyRows(strip, bounds);
  if (bounds.needsPass)
    activateRows(strip.out, strip.out, strip.rows, strip.columns,
                 strip.outStride, strip.activation);
}

void packPanels(const float *in, int64_t depthStride, int64_t columnStride,
                int64_t depth, int64_t columns, float *panels,
                int64_t panelStride) {
  int64_t copied = columnStride == 1 ? columns / panelWidth : 0;
  for (int64_t k = 0; copied && k < depth; ++k)
    for (int64_t p = 0; p < copied; ++p)
      std::memcpy(panels + p * panelStride + k * panelWidth,
                  in + k * depthStride + p * panelWidth,
                  panelWidth * sizeof(float));
  for (int64_t p = copied; p * panelWidth < columns; ++p) {
    const float *from = in + p * panelWidth * columnStride;
    float *to = panels + p * panelStride;
    int64_t width = lesser(panelWidth, columns - p * panelWidth);
    if (width < panelWidth)
      std::memset(to, 0, depth * panelWidth * sizeof(float));
    if (depthStride == 1) {
      transposeFloats(from, columnStride, to, panelWidth, width, depth);
      continue;
    }
    for (int64_t k = 0; k < depth; ++k) {
      QFUSE_NO_UNROLL
      for (int64_t c = 0; c < width; ++c)
        to[k * panelWidth + c] =
            loadAs<float>(from + k * depthStride + c * columnStride);
    }
  }
}

template <int Rows>
QFUSE_INLINE void dotSomeRows(const float *vector, const float *matrix,
                              int64_t stride, int64_t columns, float *out) {
  Floats sums[Rows] = {};
  forEachVector(columns, [&](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats x = load(vector + c, count);
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r)
      sums[r] = fma(x, load(matrix + r * stride + c, count), sums[r]);
  });
  QFUSE_UNROLL
  for (int r = 0; r < Rows; ++r)
    out[r] = sumOf(sums[r]);
}

void dotRows(const float *vector, const float *matrix, int64_t stride,
             int64_t rows, int64_t columns, float *out) {
  int64_t r = 0;
  for (; r + 4 <= rows; r += 4)
    dotSomeRows<4>(vector, matrix + r * stride, stride, columns, out + r);
  for (; r < rows; ++r)
    dotSomeRows<1>(vector, matrix + r * stride, stride, columns, out + r);
}

template <int Vectors>
QFUSE_INLINE void combineColumns(const float *weights, const float *matrix,
                                 int64_t stride, int64_t rows, int64_t count,
                                 float *out) {
  Floats sums[Vectors] = {};
  QFUSE_NO_UNROLL
  for (int64_t r = 0; r < rows; ++r) {
    QFUSE_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[v] = fma(splat(weights[r]),
                    load(matrix + r * stride + v * lanes, count), sums[v]);
  }
  QFUSE_UNROLL
  for (int v = 0; v < Vectors; ++v)
    store(out + v * lanes, sums[v], count);
}

void combineRows(const float *weights, const float *matrix, int64_t stride,
                 int64_t rows, int64_t columns, float *out) {
  constexpr int vectors = lanes == 16 ? 4 : 8;
  int64_t c = 0;
  for (; c + vectors * lanes <= columns; c += vectors * lanes)
    combineColumns<vectors>(weights, matrix + c, stride, rows, lanes, out + c);
  for (; c < columns; c += lanes)
    combineColumns<1>(weights, matrix + c, stride, rows,
                      lesser(lanes, columns - c), out + c);
}

double spin(int64_t rounds) {
  // Volatile, so that the compiler can neither fold nor drop the work.
  volatile float half = 0.5f, sink = 0;
  Tile<stripRows, panelVectors> tile;
  Floats factor = splat(half);
  tile.forEachSum([&](Floats &sum, int, int) { sum = splat(half); });
  for (int64_t round = 0; round < rounds; ++round)
    tile.forEachSum(
        [&](Floats &sum, int, int) { sum = fma(sum, factor, factor); });
  tile.forEachSum([&](Floats &sum, int, int) { sink = sink + sumOf(sum); });
  return 2.0 * rounds * stripRows * panelWidth;
}

} // namespace

void addProductRoutines(Routines &table) {
  table.lanes = lanes;
  table.panelWidth = panelWidth;
  table.multiplyStrip = multiplyStrip;
  table.packPanels = packPanels;
  table.dotRows = dotRows;
  table.combineRows = combineRows;
  table.spin = spin;
}

} // namespace qfuse::rt::QFUSE_ISA
