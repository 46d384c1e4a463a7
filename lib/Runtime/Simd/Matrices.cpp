//===- Matrices.cpp - Packing, and products with one vector ---------------===//

#include "Simd/Table.h"
#include "Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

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

} // namespace

void addMatrixRoutines(Routines &table) {
  table.packPanels = packPanels;
  table.dotRows = dotRows;
  table.combineRows = combineRows;
}

} // namespace qfuse::rt::QFUSE_ISA
