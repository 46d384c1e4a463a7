//===- Products.cpp - Exact products on 16-bit values ---------------------===//

#include "Int8/Simd/Codes.h"

namespace qfuse::rt::QFUSE_ISA {

using namespace int8;

constexpr int kPanelVectors = kPanelColumns / lanes;

/// Multiplies the signed 16-bit halves of each lane, and adds the two products.
QFUSE_INLINE Bits multiplyPairs(Ints a, Ints b) {
#if QFUSE_LANES == 16 && defined(__AVX512BW__)
  return (Bits)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif QFUSE_LANES == 8 && defined(__AVX2__)
  return (Bits)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif QFUSE_LANES == 4 && defined(__SSE2__)
  return (Bits)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
  auto low = [](Ints pairs) { return (Ints)((Bits)pairs << 16) >> 16; };
  return (Bits)(low(a) * low(b) + (a >> 16) * (b >> 16));
#endif
}

void centerPanel(const RightMatrix &matrix, int64_t first, int64_t paddedDepth,
                 int16_t *centered, int32_t *columnSums) {
  using PanelBytes = uint8_t __attribute__((vector_size(kPanelColumns)));
  using PanelShorts = int16_t __attribute__((vector_size(kPanelColumns * 2)));
  using PanelBits = uint32_t __attribute__((vector_size(kPanelColumns * 4)));
  // Columns past the end repeat the last one, and are masked.
  int64_t count = lesser(kPanelColumns, matrix.columns - first);
  int64_t offsets[kPanelColumns];
  PanelShorts zeros = {}, live = {};
  for (int64_t lane = 0; lane < kPanelColumns; ++lane) {
    int64_t column = first + lesser(lane, count - 1);
    offsets[lane] = column * matrix.columnStride;
    zeros[lane] =
        matrix.zeroPoints[column * matrix.zeroPointStride] ^ matrix.flip;
    live[lane] = lane < count ? -1 : 0;
  }
  bool adjacent = count == kPanelColumns && matrix.columnStride == 1;
  PanelBits sums = {};
  for (int64_t depth = 0; depth < matrix.depth; ++depth) {
    const uint8_t *row =
        matrix.data + (matrix.depthOffsets ? matrix.depthOffsets[depth]
                                           : depth * matrix.depthStride);
    PanelBytes bytes = {};
    if (adjacent) {
      std::memcpy(&bytes, row + first, sizeof(bytes));
    } else {
      QFUSE_UNROLL
      for (int lane = 0; lane < kPanelColumns; ++lane)
        bytes[lane] = row[offsets[lane]];
    }
    PanelShorts values =
        (__builtin_convertvector(bytes ^ matrix.flip, PanelShorts) - zeros) &
        live;
    std::memcpy(centered + depth * kPanelColumns, &values, sizeof(values));
    sums += __builtin_convertvector(values, PanelBits);
  }
  std::memset(centered + matrix.depth * kPanelColumns, 0,
              (paddedDepth - matrix.depth) * sizeof(PanelShorts));
  std::memcpy(columnSums, &sums, sizeof(sums));
}

void makeWidePanel(int16_t *centered, int64_t depth) {
  for (; depth > 0; depth -= 2, centered += 2 * kPanelColumns) {
    int16_t rows[2][kPanelColumns];
    std::memcpy(rows, centered, sizeof(rows));
    QFUSE_UNROLL
    for (int column = 0; column < kPanelColumns; ++column) {
      centered[2 * column] = rows[0][column];
      centered[2 * column + 1] = rows[1][column];
    }
  }
}

template <int Rows>
static void multiplyTile(const int16_t *left, int64_t depth,
                         const int16_t *panel, int32_t *sums, int64_t sumStride,
                         const char *&next, int64_t step) {
  const char *ahead = next;
  next += step * (depth / 2);
  Bits tile[Rows][kPanelVectors] = {};
  QFUSE_NO_UNROLL
  for (const int16_t *end = left + depth; left != end;
       left += 2, panel += 2 * kPanelColumns, ahead += step) {
    __builtin_prefetch(ahead, 0, 2);
    QFUSE_UNROLL
    for (int row = 0; row < Rows; ++row) {
      Ints pair = Ints{} + loadAs<int32_t>(left + row * depth);
      QFUSE_UNROLL
      for (int part = 0; part < kPanelVectors; ++part)
        tile[row][part] +=
            multiplyPairs(pair, loadAs<Ints>(panel + 2 * lanes * part));
    }
  }
  QFUSE_UNROLL
  for (int row = 0; row < Rows; ++row) {
    QFUSE_UNROLL
    for (int part = 0; part < kPanelVectors; ++part)
      storeAs(sums + row * sumStride + part * lanes, tile[row][part]);
  }
}

void multiplyWide(const int16_t *left, int64_t rows, int64_t depth,
                  const int16_t *panel, int32_t *sums, int64_t sumStride) {
  // Eight vectors of sums leave registers for the compiler's scheduling.
  constexpr int kRows = 8 / kPanelVectors;
  const auto *ahead =
      reinterpret_cast<const char *>(panel + depth * kPanelColumns);
  int64_t step = 64 / (rows < kRows ? 1 : lesser(rows / kRows, 64)), row = 0;
  for (; row + kRows <= rows; row += kRows)
    multiplyTile<kRows>(left + row * depth, depth, panel,
                        sums + row * sumStride, sumStride, ahead, step);
  for (; row < rows; ++row)
    multiplyTile<1>(left + row * depth, depth, panel, sums + row * sumStride,
                    sumStride, ahead, step);
}

void widenCodes(const uint8_t *bytes, int16_t *codes, int64_t count,
                uint8_t flip) {
  forEachVector(count, [&](int64_t at, int64_t some) QFUSE_INLINE_LAMBDA {
    Shorts wide =
        __builtin_convertvector(loadCodes(bytes + at, some, flip), Shorts);
    std::memcpy(codes + at, &wide, some * sizeof(int16_t));
  });
}

void flipSigns(uint8_t *bytes, int64_t count) {
  for (int64_t index = 0; index < count; ++index)
    bytes[index] ^= 0x80;
}

void sumDepthwise(const DepthwiseBlock &block) {
  uint8_t flip = block.flip;
  int64_t taps = block.taps;
  forEachVector(
      block.channels, [&](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
        const int16_t *weights = block.panels +
                                 at / kPanelColumns * block.panelStride +
                                 at % kPanelColumns;
        int64_t channel = block.firstChannel + at;
        for (int64_t pixel = 0; pixel < block.pixels; ++pixel) {
          const uint8_t *const *inputs = block.inputs + pixel * taps;
          Bits sum = {};
          // The upper half of a code is 0, so that of a weight does not count.
          for (int64_t tap = 0; tap < taps; ++tap)
            sum += multiplyPairs(
                loadCodes(inputs[tap] + channel, count, flip),
                __builtin_convertvector(
                    loadAs<Shorts>(weights + tap * kPanelColumns), Ints));
          storeAs(block.sums + pixel * kSumColumns + at, sum);
        }
      });
}

} // namespace qfuse::rt::QFUSE_ISA
