//===- Depthwise.h - The inner loops of 8-bit depthwise windows -*- C++ -*-===//
//
// A multiply-add sums the elements of a word, and a depthwise convolution sums
// over pixels, not channels. So the lines under the window are first
// interleaved, a few channels at a time, into a buffer whose words run down the
// window. Each word then serves every tap along the line that meets it.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_DEPTHWISE_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_DEPTHWISE_H

#include "Microkernels/Simd/Finish.h"

namespace qfuse::rt::QFUSE_ISA {

/// See Product.h for `Arithmetic`.
template <typename Arithmetic>
class Depthwise {
public:
  static void convolve(const DepthwiseRun &run) {
    int64_t c = 0;
    for (; c + 2 * lanes <= run.channels; c += 2 * lanes)
      convolveChannels<2>(run, c, lanes);
    if (c + lanes <= run.channels) {
      convolveChannels<1>(run, c, lanes);
      c += lanes;
    }
    if (c < run.channels)
      convolveChannels<1>(run, c, run.channels - c);
  }

private:
  static constexpr int wordElements = Arithmetic::wordElements;
  /// Images are often 7 times a power of two wide, but only AVX-512 has the
  /// registers for that.
  static constexpr int tilePixels = lanes == 16 ? 7 : 6;
  static_assert(tilePixels <= DepthwiseRun::sparePixels);

#if QFUSE_LANES == 16 && defined(__AVX512F__)
  /// Writes 32 words, each with one byte of each row. It moves the rows' words
  /// into place, and then transposes each four by four bytes.
  QFUSE_INLINE void interleaveBytes(const __m256i (&rows)[4], Word flips,
                                    Word *to) {
    auto join = [&](int first) QFUSE_INLINE_LAMBDA {
      return _mm512_inserti64x4(_mm512_castsi256_si512(rows[first]),
                                rows[first + 1], 1);
    };
    Ints places = {0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27};
    // If the compiler sees them, it makes twenty shuffles of these two.
    asm("" : "+v"(places));
    const __m512i transposed =
        _mm512_set4_epi32(0x0F0B0703, 0x0E0A0602, 0x0D090501, 0x0C080400);
    QFUSE_UNROLL
    for (int v = 0; v < 2; ++v) {
      __m512i words = _mm512_permutex2var_epi32(
          join(0), (__m512i)(places + 4 * v), join(2));
      storeAs(to + v * lanes,
              (Bits)_mm512_shuffle_epi8(words, transposed) ^ flips);
    }
  }
#endif

  /// Interleaves up to `Lines` of the `available` lines from `lines` on.
  template <int Vectors, int Lines = wordElements>
  QFUSE_INLINE void interleave(const DepthwiseRun &run,
                               const uint8_t *const *lines, int64_t available,
                               int64_t channel, int64_t count, Word *to) {
    if constexpr (Lines > 1)
      if (available < Lines)
        return interleave<Vectors, Lines - 1>(run, lines, available, channel,
                                              count, to);
    constexpr int bits = 32 / wordElements;
    const Word flips = run.flip * (wordElements == 2 ? 0x10001u : 0x1010101u);
    const uint8_t *from[Lines];
    int64_t strides[Lines];
    auto copy = [&](int64_t pixels) QFUSE_INLINE_LAMBDA {
      QFUSE_NO_UNROLL
      for (int64_t x = 0; x < pixels; ++x, to += Vectors * lanes) {
#if QFUSE_LANES == 16 && defined(__AVX512F__)
        if constexpr (Vectors == 2 && wordElements == 4) {
          __m256i rows[4] = {};
          QFUSE_UNROLL
          for (int i = 0; i < Lines; ++i)
            rows[i] = loadAs<__m256i>(from[i] + x * strides[i]);
          interleaveBytes(rows, flips, to);
          continue;
        }
#endif
        QFUSE_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          Bits words = {};
          QFUSE_UNROLL
          for (int i = 0; i < Lines; ++i)
            words |= (Bits)widen(from[i] + x * strides[i] + v * lanes, count)
                     << i * bits;
          storeAs(to + v * lanes, words ^ flips);
        }
      }
    };
    auto aim = [&](bool inside, int64_t x) QFUSE_INLINE_LAMBDA {
      QFUSE_UNROLL
      for (int i = 0; i < Lines; ++i) {
        bool isInput = inside && lines[i];
        strides[i] = isInput ? run.inStride : 0;
        from[i] =
            (isInput ? lines[i] + x * run.inStride : run.padding) + channel;
      }
    };
    int64_t before = run.origin < 0 ? lesser(-run.origin, run.columns) : 0;
    int64_t first = run.origin + before;
    int64_t inside = first < run.inWidth
                         ? lesser(run.inWidth - first, run.columns - before)
                         : 0;
    const int64_t parts[] = {before, inside, run.columns - before - inside};
    QFUSE_NO_UNROLL
    for (int part = 0; part < 3; ++part) {
      if (!parts[part])
        continue;
      aim(part == 1, first);
      copy(parts[part]);
    }
  }

  /// Computes `Pixels` results from `x` on, of which the run may have fewer.
  template <int Pixels, int Vectors>
  QFUSE_INLINE void convolveTile(const DepthwiseRun &run, const Bounds &bounds,
                                 int64_t x, int64_t channel, int64_t count) {
    constexpr int width = Vectors * lanes;
    const int64_t step = run.stride * width, tapStep = run.dilation * width;
    const Word *weights = run.weights + channel, *first = run.buffer + x * step;
    Sums<Pixels, Vectors> sums;
    Finisher<SumType::Integer, Pixels, Vectors> finisher(sums, run.output, x,
                                                         channel);
    const bool isWhole = count == lanes && x + Pixels <= run.pixels;
    if (isWhole)
      finisher.start();
    for (int64_t line = 0; line < run.lineCount;
         line += wordElements, first += run.columns * width) {
      const Word *in = first;
      QFUSE_NO_UNROLL
      for (int64_t tap = run.width; tap;
           --tap, in += tapStep, weights += run.weightStride) {
        Bits held[Vectors];
        QFUSE_UNROLL
        for (int v = 0; v < Vectors; ++v)
          held[v] = loadAs<Bits>(weights + v * lanes);
        sums.forEachRow(
            in, step, [&](Floats *row, const Word *from) QFUSE_INLINE_LAMBDA {
              QFUSE_UNROLL
              for (int v = 0; v < Vectors; ++v)
                Arithmetic::accumulate(row[v], loadAs<Bits>(from + v * lanes),
                                       held[v]);
            });
      }
    }
    if (isWhole)
      return finisher.run(bounds);
    alignas(64) Word spilled[Pixels * width];
    sums.spill(spilled, width);
    finishSums<SumType::Integer>(run.output, spilled, width, x,
                                 lesser(Pixels, run.pixels - x), channel,
                                 Vectors * count);
  }

  template <int Vectors>
  QFUSE_INLINE void convolveChannels(const DepthwiseRun &run, int64_t channel,
                                     int64_t count) {
    Word *to = run.buffer;
    for (int64_t line = 0; line < run.lineCount;
         line += wordElements, to += run.columns * Vectors * lanes)
      interleave<Vectors>(run, run.lines + line, run.lineCount - line, channel,
                          count, to);
    const Bounds bounds(run.output.activation);
    int64_t x = 0;
    for (; x + 2 < run.pixels; x += tilePixels)
      convolveTile<tilePixels, Vectors>(run, bounds, x, channel, count);
    if (x < run.pixels)
      convolveTile<2, Vectors>(run, bounds, x, channel, count);
  }
};

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_DEPTHWISE_H
