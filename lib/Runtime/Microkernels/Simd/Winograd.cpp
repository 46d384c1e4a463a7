//===- Winograd.cpp - Winograd's input and output transforms --------------===//
//
// F(2x2, 3x3) interpolates at 0, 1, -1 and infinity; F(4x4, 3x3) at 0, a, -a,
// b, -b and infinity. Kernels/Winograd.cpp has the matching weight transforms.
//
//===----------------------------------------------------------------------===//

#include "Microkernels/Simd/Math.h"
#include "Microkernels/Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

constexpr float a = winogradNear, b = winogradFar;

QFUSE_INLINE void transformIn(const Floats (&d)[4], Floats (&t)[4]) {
  t[0] = d[0] - d[2];
  t[1] = d[1] + d[2];
  t[2] = d[2] - d[1];
  t[3] = d[3] - d[1];
}

QFUSE_INLINE void transformIn(const Floats (&d)[6], Floats (&t)[6]) {
  constexpr float aa = a * a, bb = b * b;
  Floats evenA = d[4] - bb * d[2], oddA = d[3] - bb * d[1];
  Floats evenB = d[4] - aa * d[2], oddB = d[3] - aa * d[1];
  t[0] = aa * bb * d[0] + (d[4] - (aa + bb) * d[2]);
  t[1] = evenA + a * oddA;
  t[2] = evenA - a * oddA;
  t[3] = evenB + b * oddB;
  t[4] = evenB - b * oddB;
  t[5] = aa * bb * d[1] + (d[5] - (aa + bb) * d[3]);
}

QFUSE_INLINE void transformOut(const Floats (&m)[4], Floats (&y)[2]) {
  y[0] = m[0] + m[1] + m[2];
  y[1] = m[1] - m[2] + m[3];
}

QFUSE_INLINE void transformOut(const Floats (&m)[6], Floats (&y)[4]) {
  Floats evenA = m[1] + m[2], oddA = m[1] - m[2];
  Floats evenB = m[3] + m[4], oddB = m[3] - m[4];
  y[0] = m[0] + evenA + evenB;
  y[1] = a * oddA + b * oddB;
  y[2] = a * a * evenA + b * b * evenB;
  y[3] = a * a * a * oddA + (b * b * b * oddB + m[5]);
}

template <int Side>
void tileIn(const WinogradTile &given, const float *image, int64_t rowStride,
            int64_t pixelStride, int64_t channels, float *points,
            int64_t pointStride) {
  const WinogradTile tile = given;
  bool whole = tile.left == 0 && tile.right == Side;
  for (int64_t c = 0; c < channels; c += lanes) {
    Floats rows[Side][Side];
    QFUSE_NO_UNROLL
    for (int y = 0; y < Side; ++y) {
      int64_t start = tile.offset + y * rowStride + c;
      Floats d[Side] = {};
      if (y >= tile.top && y < tile.bottom && whole) {
        QFUSE_UNROLL
        for (int x = 0; x < Side; ++x)
          d[x] = load(image + (start + x * pixelStride));
      } else if (y >= tile.top && y < tile.bottom) {
        QFUSE_UNROLL
        for (int x = 0; x < Side; ++x)
          if (x >= tile.left && x < tile.right)
            d[x] = load(image + (start + x * pixelStride));
      }
      transformIn(d, rows[y]);
    }
    QFUSE_NO_UNROLL
    for (int x = 0; x < Side; ++x) {
      Floats d[Side], t[Side];
      QFUSE_UNROLL
      for (int y = 0; y < Side; ++y)
        d[y] = rows[y][x];
      transformIn(d, t);
      QFUSE_UNROLL
      for (int y = 0; y < Side; ++y)
        store(points + (y * Side + x) * pointStride + c, t[y]);
    }
  }
}

template <int Size>
bool tileOut(const float *points, int64_t pointStride, const WindowRow &given,
             int height, int width) {
  constexpr int side = Size + 2;
  const WindowRow row = given;
  const Bounds bounds(row.activation);
  auto *out = static_cast<float *>(row.out);
  Ints finite = ~Ints{};
  for (int64_t c = 0; c < row.channels; c += lanes) {
    Floats columns[side][Size];
    QFUSE_NO_UNROLL
    for (int x = 0; x < side; ++x) {
      Floats m[side];
      QFUSE_UNROLL
      for (int y = 0; y < side; ++y)
        m[y] = load(points + (y * side + x) * pointStride + c);
      transformOut(m, columns[x]);
    }
    Floats bias = row.bias ? load(row.bias + c) : Floats{};
    QFUSE_NO_UNROLL
    for (int y = 0; y < height; ++y) {
      Floats m[side], results[Size];
      QFUSE_UNROLL
      for (int x = 0; x < side; ++x)
        m[x] = columns[x][y];
      transformOut(m, results);
      QFUSE_UNROLL
      for (int x = 0; x < Size; ++x) {
        if (x >= width)
          break;
        int64_t pixel = y * row.outWidth + x;
        finite &= abs(results[x]) < infinity;
        Floats sum = results[x] + bias;
        if (row.addend)
          sum += load(row.addend + pixel * row.addendStride + c);
        store(out + pixel * row.outStride + c,
              clamp(sum, splat(bounds.low), splat(bounds.high)));
      }
    }
  }
  for (int y = 0; bounds.needsPass && y < height; ++y) {
    float *line = out + y * row.outWidth * row.outStride;
    activateRows(line, line, width, row.channels, row.outStride,
                 row.activation);
  }
  return allSet(finite);
}

} // namespace

void addWinogradRoutines(Routines &table) {
  table.winogradIn[0] = tileIn<4>;
  table.winogradIn[1] = tileIn<6>;
  table.winogradOut[0] = tileOut<2>;
  table.winogradOut[1] = tileOut<4>;
}

} // namespace qfuse::rt::QFUSE_ISA
