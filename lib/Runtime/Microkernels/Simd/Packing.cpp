//===- Packing.cpp - Packs the right operand of a product -----------------===//

#include "Microkernels/Simd/Packing.h"
#include "Microkernels/Simd/Table.h"
#include "Microkernels/Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {

void packF32(const RightMatrix &matrix, Word *panels, int64_t panelStride,
             int32_t *) {
  auto *in = static_cast<const Word *>(matrix.data);
  const int64_t depth = matrix.depth, depthStride = matrix.depthStride,
                columnStride = matrix.columnStride;
  int64_t copied = columnStride == 1 ? matrix.columns / panelWidth : 0;
  for (int64_t k = 0; copied && k < depth; ++k)
    for (int64_t p = 0; p < copied; ++p)
      std::memcpy(
          panels + p * panelStride + k * panelWidth,
          static_cast<const void *>(in + k * depthStride + p * panelWidth),
          panelWidth * sizeof(Word));
  for (int64_t p = copied; p * panelWidth < matrix.columns; ++p) {
    const Word *from = in + p * panelWidth * columnStride;
    Word *to = panels + p * panelStride;
    int64_t width = lesser(panelWidth, matrix.columns - p * panelWidth);
    if (width < panelWidth)
      std::memset(to, 0, depth * panelWidth * sizeof(Word));
    if (depthStride == 1) {
      transposeWords(from, columnStride, to, panelWidth, width, depth);
      continue;
    }
    for (int64_t k = 0; k < depth; ++k) {
      QFUSE_NO_UNROLL
      for (int64_t c = 0; c < width; ++c)
        storeAs(to + k * panelWidth + c,
                loadAs<Word>(from + k * depthStride + c * columnStride));
    }
  }
}

namespace {

/// Some depths of one panel's columns, with the columns adjacent. It reads the
/// matrix in place if they are so already.
template <typename T>
struct Rows {
  static constexpr int64_t most = 64;

  Rows(const RightMatrix &matrix, int64_t first, int64_t depth, int64_t column,
       int64_t width) {
    auto *from =
        static_cast<const T *>(matrix.data) + column * matrix.columnStride;
    if (!matrix.depthOffsets && matrix.columnStride == 1) {
      data = from + first * matrix.depthStride;
      stride = matrix.depthStride;
    } else if (!matrix.depthOffsets && matrix.depthStride == 1 &&
               sizeof(T) == 1) {
      transposeBytes(from + first, matrix.columnStride, copy, panelWidth, width,
                     depth);
    } else {
      for (int64_t k = 0; k < depth; ++k) {
        const T *row =
            from + (matrix.depthOffsets ? matrix.depthOffsets[first + k]
                                        : (first + k) * matrix.depthStride);
        for (int64_t c = 0; c < width; ++c)
          copy[k * panelWidth + c] = loadAs<T>(row + c * matrix.columnStride);
      }
    }
  }

  T copy[most * panelWidth];
  const T *data = copy;
  int64_t stride = panelWidth;
};

/// Packs one panel. `convert(values, vector)` gives what is kept of one depth
/// of the panel's `vector`th vector of columns.
template <typename T, int WordElements, typename Convert>
QFUSE_INLINE void packPanel(const RightMatrix &matrix, int64_t column,
                            Word *panel, Convert convert) {
  constexpr int bits = 32 / WordElements;
  int64_t width = lesser(panelWidth, matrix.columns - column);
  if (width < panelWidth)
    std::memset(panel, 0,
                (matrix.depth + WordElements - 1) / WordElements * panelWidth *
                    sizeof(Word));
  for (int64_t first = 0; first < matrix.depth; first += Rows<T>::most) {
    int64_t depth = lesser(Rows<T>::most, matrix.depth - first);
    Rows<T> rows(matrix, first, depth, column, width);
    forEachVector(width, [&](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
      Word *to = panel + first / WordElements * panelWidth + c;
      for (int64_t k = 0; k < depth; k += WordElements, to += panelWidth) {
        Bits words = {};
        QFUSE_UNROLL
        for (int i = 0; i < WordElements; ++i) {
          if (k + i >= depth)
            break;
          Ints values = widen(rows.data + (k + i) * rows.stride + c, count);
          words |= ((Bits)convert(values, c / lanes) & ((1 << bits) - 1))
                   << i * bits;
        }
        storeAs(to, words & (Bits)firstLanes(count));
      }
    });
  }
}

} // namespace

void packBF16(const RightMatrix &matrix, Word *panels, int64_t panelStride,
              int32_t *) {
  // Where the depth is adjacent, as that of keys is, the words exist already.
  if (matrix.depthStride == 1 && matrix.depth % 2 == 0 &&
      matrix.columnStride % 2 == 0)
    return packF32({matrix.data, matrix.depth / 2, matrix.columns, 1,
                    matrix.columnStride / 2},
                   panels, panelStride, nullptr);
  for (int64_t column = 0; column < matrix.columns;
       column += panelWidth, panels += panelStride)
    packPanel<uint16_t, 2>(matrix, column, panels,
                           [](Ints values, int64_t) { return values; });
}

template <int WordElements>
void packBytes(const RightMatrix &matrix, Word *panels, int64_t panelStride,
               int32_t *columnSums) {
  const uint8_t flip = matrix.flip;
  for (int64_t column = 0; column < matrix.columns;
       column += panelWidth, panels += panelStride) {
    int64_t width = lesser(panelWidth, matrix.columns - column);
    Ints zeros[panelVectors] = {};
    Bits sums[panelVectors] = {};
    for (int64_t c = 0; c < width; ++c)
      zeros[c / lanes][c % lanes] =
          matrix.zeroPoints[(column + c) * matrix.zeroPointStride] ^ flip;
    packPanel<uint8_t, WordElements>(
        matrix, column, panels,
        [&](Ints values, int64_t vector) QFUSE_INLINE_LAMBDA {
          Ints centered = (values ^ flip) - zeros[vector];
          sums[vector] += (Bits)centered;
          return WordElements == 2 ? centered : values ^ (flip ^ 0x80);
        });
    std::memcpy(columnSums + column, sums, width * sizeof(Word));
  }
}

template void packBytes<2>(const RightMatrix &, Word *, int64_t, int32_t *);
template void packBytes<4>(const RightMatrix &, Word *, int64_t, int32_t *);

} // namespace qfuse::rt::QFUSE_ISA
