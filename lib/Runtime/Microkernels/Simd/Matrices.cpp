//===- Matrices.cpp - Products with one vector ----------------------------===//

#include "Microkernels/Simd/Table.h"
#include "Microkernels/Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

template <int Rows, bool Magnitudes>
QFUSE_INLINE void dotSomeRows(const float *vector, const float *matrix,
                              int64_t stride, int64_t columns, float *out) {
  Floats sums[Rows] = {};
  forEachVector(columns, [&](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats x = load(vector + c, count);
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      Floats y = load(matrix + r * stride + c, count);
      sums[r] = fma(x, Magnitudes ? abs(y) : y, sums[r]);
    }
  });
  QFUSE_UNROLL
  for (int r = 0; r < Rows; ++r)
    out[r] = sumOf(sums[r]);
}

template <bool Magnitudes>
void dotRows(const float *vector, const float *matrix, int64_t stride,
             int64_t rows, int64_t columns, float *out) {
  int64_t r = 0;
  for (; r + 4 <= rows; r += 4)
    dotSomeRows<4, Magnitudes>(vector, matrix + r * stride, stride, columns,
                               out + r);
  for (; r < rows; ++r)
    dotSomeRows<1, Magnitudes>(vector, matrix + r * stride, stride, columns,
                               out + r);
}

template <int Vectors>
QFUSE_INLINE void combineColumns(const float *weights, const float *matrix,
                                 int64_t stride, int64_t rows, int64_t count,
                                 float *out) {
  // Parts of about the square root of the length drift least.
  int64_t part = longestPlainSum / 2;
  while (part * part < rows)
    part *= 2;
  Floats totals[Vectors] = {};
  for (int64_t r = 0; r < rows;) {
    Floats sums[Vectors] = {};
    QFUSE_NO_UNROLL
    for (int64_t end = lesser(r + part, rows); r < end; ++r) {
      QFUSE_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[v] = fma(splat(weights[r]),
                      load(matrix + r * stride + v * lanes, count), sums[v]);
    }
    QFUSE_UNROLL
    for (int v = 0; v < Vectors; ++v)
      totals[v] += sums[v];
  }
  QFUSE_UNROLL
  for (int v = 0; v < Vectors; ++v)
    store(out + v * lanes, totals[v], count);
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

} // namespace

void addMatrixRoutines(Routines &table) {
  table.dotRows = dotRows<false>;
  table.dotMagnitudes = dotRows<true>;
  table.combineRows = combineRows;
}

} // namespace qfuse::rt::QFUSE_ISA
