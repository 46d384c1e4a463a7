//===- ProductSplit.cpp - f32 products on AMX -----------------------------===//
//
// The 24 bits of an f32 are three bf16 values. Of the nine products of two such
// triples, three lie below an f32's rounding, and tiles compute the other six
// in half the time that vectors take for one. Both operands are split as they
// are needed, so the weights stay in the panels of the f32 microkernel.
//
// Tiles take subnormal numbers as 0, and the parts of an infinity are NaN. So a
// row or a panel that is not moderate goes to the f32 microkernel.
//
//===----------------------------------------------------------------------===//

#include "Microkernels/Simd/Packing.h"
#include "Microkernels/Simd/TileProduct.h"

namespace qfuse::rt::QFUSE_ISA {

extern const ProductRoutines f32Product;

namespace {

using Tiles = TileProduct<SumType::BF16, splitParts>;

/// Words with the upper half of `low` below the upper half of `high`.
QFUSE_INLINE Bits pairUp(Floats low, Floats high) {
#ifdef QFUSE_X86
  const auto down = _mm512_set4_epi32(0x0F0E, 0x0B0A, 0x0706, 0x0302);
  auto words = (__m512i)high;
  asm("vpshufb %2, %1, %0%{%3%}"
      : "+v"(words)
      : "v"(low), "v"(down), "Yk"(__mmask64(0x3333333333333333)));
  return (Bits)words;
#else
  return (Bits)low >> 16 | ((Bits)high & 0xFFFF0000);
#endif
}

/// Splits values, and keeps the largest magnitude of each lane.
class Splitter {
public:
  /// Writes the parts of two vectors as words, `stride` apart. If one operand
  /// `Rounds`, the products that are left out have no bias.
  template <bool Rounds>
  QFUSE_INLINE_LAMBDA void split(Floats low, Floats high, Word *to,
                                 int64_t stride) {
    measure(low);
    measure(high);
    QFUSE_UNROLL
    for (int part = 0; part < splitParts; ++part, to += stride) {
      Word half = Rounds && part == 0 ? 0x8000 : 0;
      Bits first = (Bits)low + half, second = (Bits)high + half;
      storeAs(to, pairUp((Floats)first, (Floats)second));
      low -= (Floats)(first & 0xFFFF0000);
      high -= (Floats)(second & 0xFFFF0000);
    }
  }

  /// Between these bounds no product overflows, and what underflows is below
  /// the rounding of the largest one.
  bool isEachLaneModerate() const {
    return allSet(isBounded() & (isLarge() | (largest == 0)));
  }
  bool isWholeModerate() const {
    return allSet(isBounded()) && (!allSet(~isLarge()) || allSet(largest == 0));
  }

private:
  QFUSE_INLINE_LAMBDA void measure(Floats x) {
    largest = (Ints)abs(x) > largest ? (Ints)abs(x) : largest;
  }
  Ints isBounded() const { return largest < (Ints)splat(0x1p50F); }
  Ints isLarge() const { return largest > (Ints)splat(0x1p-50F); }

  /// As integers, magnitudes keep their order and NaN lies above them all.
  Ints largest = {};
};

class SplitProduct {
public:
  explicit SplitProduct(const Block &block) : block(block) {}

  void run() {
    for (int64_t row = 0; !block.repeatsLeft && row < block.rows; ++row)
      moderate[row] = splitRow(row);
    for (int64_t column = 0; column < block.columns; column += panelWidth) {
      Block panel = block;
      panel.columns = lesser(panelWidth, block.columns - column);
      panel.right += column / panelWidth * block.panelStride;
      if (column + panelWidth < block.columns)
        panel.ahead = panel.right + block.panelStride;
      panel.output = block.output.from(0, column);
      if (!splitPanel(panel)) {
        f32Product.multiply(panel);
        continue;
      }
      for (int64_t row = 0, end = 0; row < block.rows; row = ++end) {
        while (end < block.rows && moderate[end])
          ++end;
        if (row < end)
          multiplyParts(panel, row, end - row);
        if (end < block.rows)
          multiplyWhole(panel, end);
      }
    }
  }

private:
  /// Where the first piece of a row is listed.
  const void *const *piecesOf(int64_t row) const {
    uint32_t strips = uint32_t(block.rows + stripRows - 1) / stripRows;
    uint32_t height = uint32_t(block.rows) / strips;
    uint32_t taller = uint32_t(block.rows) % strips, at = row;
    uint32_t strip =
        at < taller * (height + 1) ? at / (height + 1) : (at - taller) / height;
    return block.pieces + strip * block.pieceStride +
           (at - strip * height - lesser(strip, taller));
  }

  const char *rowAt(int64_t row) const {
    return static_cast<const char *>(block.left.data) + row * block.left.stride;
  }

  /// A word pairs the depths k and k + 16 of a step.
  bool splitRow(int64_t row) const {
    const void *const *pieces = block.pieces ? piecesOf(row) : nullptr;
    Word *to = left + row * leftStride;
    const int64_t depth = block.depth;
    const int64_t lead = pieces ? 0 : 2 * block.left.stride;
    Splitter splitter;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const auto *from = reinterpret_cast<const float *>(
          pieces ? static_cast<const char *>(pieces[tap * stripRows]) +
                       block.pieceOffset
                 : rowAt(row));
      for (int64_t k = 0; k < depth;
           k += splitDepth, to += splitParts * lanes) {
        // Rows often come from another core's cache.
        for (int line = 0; line < 2; ++line)
          __builtin_prefetch(reinterpret_cast<const void *>(
              uintptr_t(from + k + line * lanes) + lead));
        int64_t rest = depth - k;
        if (rest >= splitDepth)
          splitter.split<true>(load(from + k), load(from + k + lanes), to,
                               lanes);
        else
          splitter.split<true>(
              load(from + k, lesser(lanes, rest)),
              rest > lanes ? load(from + k + lanes, rest - lanes) : Floats{},
              to, lanes);
      }
    }
    return splitter.isWholeModerate();
  }

  template <int Vectors = panelVectors>
  bool splitPanel(const Block &panel) const {
    if constexpr (Vectors > 1)
      if (panel.columns <= (Vectors - 1) * lanes)
        return splitPanel<Vectors - 1>(panel);
    const auto *from = reinterpret_cast<const float *>(panel.right);
    const int64_t depth = block.depth;
    constexpr int64_t tileWords = tileSide * panelWidth;
    Word *to = right;
    Splitter splitters[Vectors];
    for (int64_t tap = 0; tap < taps; ++tap, from += depth * panelWidth) {
      for (int64_t first = 0; first < depth; first += splitDepth) {
        for (int64_t k = first; k < first + tileSide; ++k, to += panelWidth) {
          QFUSE_UNROLL
          for (int v = 0; v < Vectors; ++v) {
            auto at = [&](int64_t index) QFUSE_INLINE_LAMBDA {
              return index < depth ? load(from + index * panelWidth + v * lanes)
                                   : Floats{};
            };
            splitters[v].template split<false>(at(k), at(k + tileSide),
                                               to + v * lanes, tileWords);
          }
        }
        to += (splitParts - 1) * tileWords;
      }
    }
    bool moderate = true;
    for (const Splitter &splitter : splitters)
      moderate &= splitter.isEachLaneModerate();
    return moderate;
  }

  void multiplyParts(Block panel, int64_t row, int64_t rows) const {
    panel.rows = rows;
    panel.depth = steps * tileSide;
    panel.pieces = nullptr;
    panel.left = {left + row * leftStride, leftStride * int64_t(sizeof(Word))};
    panel.right = right;
    panel.output = panel.output.from(row, 0);
    Tiles::multiply(panel);
  }

  void multiplyWhole(Block panel, int64_t row) const {
    panel.rows = 1;
    if (block.pieces)
      panel.pieces = piecesOf(row);
    else
      panel.left.data = rowAt(row);
    panel.output = panel.output.from(row, 0);
    f32Product.multiply(panel);
  }

  const Block &block;
  const int64_t taps = block.pieces ? block.taps : 1;
  const int64_t steps = taps * ((block.depth + splitDepth - 1) / splitDepth);
  /// An odd number of cache lines keeps rows out of each other's sets.
  const int64_t leftStride = (steps * splitParts | 1) * tileSide;
  /// Whether each row is.
  Word *const moderate = block.scratch;
  Word *const right = moderate + blockRows;
  Word *const left = right + steps * splitParts * tileSide * panelWidth;
};

void multiply(const Block &block) { SplitProduct(block).run(); }

double spin(int64_t rounds) {
  constexpr int products = splitParts * (splitParts + 1) / 2;
  return Tiles::spin(rounds) / products;
}

} // namespace

extern const ProductRoutines splitProduct = {
    Operands::SplitF32,      panelWidth,
    /*wordElements=*/1,
    /*depthMultiple=*/1,     packF32,
    /*prepareLeft=*/nullptr, multiply,
    /*depthwise=*/nullptr,   spin};

} // namespace qfuse::rt::QFUSE_ISA
