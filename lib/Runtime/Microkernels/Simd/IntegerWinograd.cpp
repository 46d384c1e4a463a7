//===- IntegerWinograd.cpp - The transforms of F(4x4, 3x3) on integers ----===//
//
// The usual matrices, for the points 0, ±1, ±2 and infinity, with the fractions
// cleared: each axis makes the result 24 times too large.
// Kernels/Quantized/Winograd.cpp says why nothing overflows.
//
//===----------------------------------------------------------------------===//

#include "Microkernels/Simd/Table.h"
#include "Microkernels/Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

/// As many channels as fill a register, but no more than `center` gives.
constexpr int channelsAtOnce =
    lanes * 2 < centeredColumns ? lanes * 2 : centeredColumns;
using Channels = int16_t __attribute__((vector_size(channelsAtOnce * 2)));
using ChannelBytes = uint8_t __attribute__((vector_size(channelsAtOnce)));

/// Applies a transform along one axis to the columns of `in`, then to the rows.
template <int In, int Out, typename Vector, typename Load, typename Along,
          typename Store>
QFUSE_INLINE void transform(Load load, Along along, Store store) {
  Vector half[Out][In], in[In], out[Out];
  QFUSE_UNROLL
  for (int x = 0; x < In; ++x) {
    QFUSE_UNROLL
    for (int y = 0; y < In; ++y)
      in[y] = load(y, x);
    along(in, out);
    QFUSE_UNROLL
    for (int y = 0; y < Out; ++y)
      half[y][x] = out[y];
  }
  QFUSE_UNROLL
  for (int y = 0; y < Out; ++y) {
    along(half[y], out);
    QFUSE_UNROLL
    for (int x = 0; x < Out; ++x)
      store(y, x, out[x]);
  }
}

void winogradWeights(const int16_t *centered, int64_t channels, int16_t *points,
                     int64_t pointStride) {
  auto along = [](const Channels *g, Channels *out) QFUSE_INLINE_LAMBDA {
    out[0] = g[0] * 6;
    out[1] = (g[0] + g[1] + g[2]) * -4;
    out[2] = (g[0] - g[1] + g[2]) * -4;
    out[3] = g[0] + g[1] * 2 + g[2] * 4;
    out[4] = g[0] - g[1] * 2 + g[2] * 4;
    // The results' transform has the other factor of 4.
    out[5] = g[2] * 6;
  };
  int64_t tapStride = channels * centeredColumns;
  for (int64_t at = 0; at < tapStride; at += channelsAtOnce)
    transform<3, 6, Channels>(
        [&](int y, int x) QFUSE_INLINE_LAMBDA {
          return loadAs<Channels>(centered + (y * 3 + x) * tapStride + at);
        },
        along,
        [&](int y, int x, Channels value) QFUSE_INLINE_LAMBDA {
          storeAs(points + (y * 6 + x) * pointStride + at, value);
        });
}

void winogradInputs(const uint8_t *const *pixels, int64_t channels,
                    Quantization input, int16_t *points, int64_t pointStride) {
  auto along = [](const Channels *d, Channels *out) QFUSE_INLINE_LAMBDA {
    Channels nearEven = d[4] - d[2] * 4, nearOdd = d[3] - d[1] * 4;
    Channels farEven = d[4] - d[2], farOdd = d[3] - d[1];
    out[0] = (d[0] - d[2]) * 4 + farEven;
    out[1] = nearEven + nearOdd;
    out[2] = nearEven - nearOdd;
    out[3] = farEven + farOdd * 2;
    out[4] = farEven - farOdd * 2;
    out[5] = d[5] - d[3] - farOdd * 4;
  };
  auto zero = static_cast<int16_t>(input.zero);
  for (int64_t next = 0; next < channels; next += channelsAtOnce) {
    // The last vector overlaps the one before, and so reads nothing past the
    // end.
    int64_t at = lesser(next, channels - channelsAtOnce);
    transform<6, 6, Channels>(
        [&](int y, int x) QFUSE_INLINE_LAMBDA {
          auto bytes = loadAs<ChannelBytes>(pixels[y * 6 + x] + at);
          return __builtin_convertvector(bytes ^ input.flip, Channels) - zero;
        },
        along,
        [&](int y, int x, Channels value) QFUSE_INLINE_LAMBDA {
          storeAs(points + (y * 6 + x) * pointStride + at, value);
        });
  }
}

void winogradResults(const Word *points, int64_t pointStride, int64_t channels,
                     Word *sums, int64_t pixelStride, int64_t rowStride,
                     int64_t height, int64_t width) {
  auto along = [](const Bits *m, Bits *out) QFUSE_INLINE_LAMBDA {
    Bits nearEven = m[1] + m[2], nearOdd = m[1] - m[2];
    Bits farEven = m[3] + m[4], farOdd = m[3] - m[4];
    out[0] = m[0] + nearEven + farEven;
    out[1] = nearOdd + farOdd * 2;
    out[2] = nearEven + farEven * 4;
    out[3] = nearOdd + farOdd * 8 + m[5] * 4;
  };
  // 576 is 9 * 64. Modulo 2^32, this factor divides by 9.
  constexpr uint32_t ninth = 954437177;
  static_assert(ninth * 9 == 1);
  for (int at = 0; at < channels; at += lanes)
    transform<6, 4, Bits>(
        [&](int y, int x) QFUSE_INLINE_LAMBDA {
          return loadAs<Bits>(points + (y * 6 + x) * pointStride + at);
        },
        along,
        [&](int y, int x, Bits value) QFUSE_INLINE_LAMBDA {
          if (y < height && x < width)
            storeAs(sums + y * rowStride + x * pixelStride + at,
                    (Ints)(value * ninth) >> 6);
        });
}

} // namespace

void addIntegerWinogradRoutines(Routines &table) {
  table.integerWinogradWeights = winogradWeights;
  table.integerWinogradIn = winogradInputs;
  table.integerWinogradOut = winogradResults;
}

} // namespace qfuse::rt::QFUSE_ISA
