//===- Product.h - The inner loops of matrix products -----------*- C++ -*-===//
//
// They are written once, for an Arithmetic that has:
//
//   static constexpr SumType sumType;
//   static constexpr int wordElements;
//   /// Adds the product of two words to each lane of `sum`.
//   static void accumulate(Floats &sum, Bits left, Bits right);
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_PRODUCT_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_PRODUCT_H

#include "Microkernels/Simd/Finish.h"

namespace qfuse::rt::QFUSE_ISA {

template <typename Arithmetic>
class Product {
public:
  static void multiply(const Block &block) {
    uint32_t strips = (block.rows + stripRows - 1) / stripRows;
    if (strips >= stepsPerTurn)
      return block.pieces ? multiplyInStrips<1, true>(block, strips)
                          : multiplyInStrips<1, false>(block, strips);
    return block.pieces ? multiplyInStrips<2, true>(block, strips)
                        : multiplyInStrips<2, false>(block, strips);
  }

  static double spin(int64_t rounds) {
    // Volatile, so that the compiler can neither fold nor drop the work.
    volatile Word source = 0, sink = 0;
    Sums<stripRows, panelVectors> sums;
    Bits factor = Bits{} + source;
    for (int64_t round = 0; round < rounds; ++round)
      sums.forEach([&](Floats &sum, int, int) {
        Arithmetic::accumulate(sum, factor, factor);
      });
    sums.forEach([&](Floats &sum, int, int) { sink = sink + ((Bits)sum)[0]; });
    return 2.0 * rounds * stripRows * panelWidth * Arithmetic::wordElements;
  }

private:
  static constexpr SumType sumType = Arithmetic::sumType;
  static constexpr int linesPerStep = (panelWidth + 15) / 16;
  /// The steps in depth that one turn of the inner loop takes.
  static constexpr int stepsPerTurn = 4;

  /// The strip of a block that is being computed.
  struct Strip {
    explicit Strip(const Block &block)
        : block(block), bounds(block.output.activation), pieces(block.pieces) {}

    const Block &block;
    const Bounds bounds;
    int64_t firstRow = 0;
    const void *const *pieces;
    /// Where its share of the first panel ahead starts, the bytes from one
    /// prefetch to the next, and those of the whole share.
    uintptr_t ahead = uintptr_t(block.right);
    int64_t aheadStep = 0, aheadShare = 0;
  };

  /// The sums of `Rows` rows and `Vectors` vectors, which may cover several
  /// panels. Each turn prefetches `Fetches` times.
  template <int Rows, int Vectors, int Fetches>
  struct Tile : Sums<Rows, Vectors> {
    __attribute__((always_inline)) void step(const char *const *left, int64_t k,
                                             const Word *right,
                                             int64_t panelStride) {
      auto factorAt = [&](int r) {
        return Bits{} + loadAs<Word>(left[r] + k * int64_t(sizeof(Word)));
      };
      auto columnsAt = [&](int v) {
        return loadAs<Bits>(right + v / panelVectors * panelStride +
                            v % panelVectors * lanes);
      };
      // The shorter side stays in the registers that the sums leave.
      constexpr bool low = Rows < Vectors;
      constexpr int shorter = low ? Rows : Vectors;
      Bits held[shorter];
      QFUSE_UNROLL
      for (int i = 0; i < shorter; ++i)
        held[i] = low ? factorAt(i) : columnsAt(i);
      QFUSE_UNROLL
      for (int j = 0; j < (low ? Vectors : Rows); ++j) {
        Bits passing = low ? columnsAt(j) : factorAt(j);
        QFUSE_UNROLL
        for (int i = 0; i < shorter; ++i) {
          if constexpr (low)
            Arithmetic::accumulate(this->v[i][j], held[i], passing);
          else
            Arithmetic::accumulate(this->v[j][i], passing, held[i]);
        }
      }
    }

    /// Adds the products of one piece of each row, which `ends` point behind:
    /// counting up to 0 saves an instruction.
    __attribute__((always_inline)) void addPiece(const Strip &strip,
                                                 const char *const *ends,
                                                 const Word *&right,
                                                 uintptr_t &ahead) {
      const int64_t aheadStep = strip.aheadStep,
                    panelStride = strip.block.panelStride;
      int64_t k = -strip.block.depth;
      QFUSE_NO_UNROLL
      for (; k % stepsPerTurn; ++k, right += panelWidth)
        step(ends, k, right, panelStride);
      QFUSE_NO_UNROLL
      for (; k; k += stepsPerTurn, right += stepsPerTurn * panelWidth) {
        conceal(k);
        QFUSE_UNROLL
        for (int i = 0; i < stepsPerTurn; ++i) {
          if (i * Fetches % stepsPerTurn < Fetches) {
            QFUSE_UNROLL
            for (int line = 0; line < linesPerStep; ++line)
              __builtin_prefetch((const void *)(ahead + 64 * line), 0, 2);
            ahead += aheadStep;
            conceal(ahead);
          }
          step(ends, k + i, right + i * panelWidth, panelStride);
        }
      }
    }

    /// `ends` are those of the rows, or null if they come in pieces.
    __attribute__((always_inline)) void
    accumulate(const Strip &strip, const char *const *ends, int64_t column) {
      const Block &block = strip.block;
      int64_t panel = uint64_t(column) / panelWidth * block.panelStride;
      const Word *right = block.right + panel;
      uintptr_t ahead = strip.ahead + panel * sizeof(Word);
      if (ends)
        return addPiece(strip, ends, right, ahead);
      for (int64_t tap = 0; tap < block.taps; ++tap) {
        const char *pieces[Rows];
        QFUSE_UNROLL
        for (int r = 0; r < Rows; ++r) {
          pieces[r] =
              static_cast<const char *>(strip.pieces[tap * stripRows + r]) +
              (block.pieceOffset + block.depth * int64_t(sizeof(Word)));
          conceal(pieces[r]);
        }
        addPiece(strip, pieces, right, ahead);
      }
    }
  };

  /// Prefetches a tile's part of the addend or of the result.
  template <int Rows>
  QFUSE_INLINE void prefetchTile(const void *matrix, int64_t stride,
                                 Element element, int64_t row, int64_t column) {
    int64_t size = sumType == SumType::F32 ? 4 : sizeOf(element);
    auto *at =
        static_cast<const char *>(matrix) + (row * stride + column) * size;
    auto fetch = [&](int lines) QFUSE_INLINE_LAMBDA {
      QFUSE_UNROLL
      for (int r = 0; r < Rows; ++r, at += stride * size) {
        conceal(at);
        QFUSE_UNROLL
        for (int line = 0; line < lines; ++line)
          __builtin_prefetch(at + 16 * size * line);
      }
    };
    size == 1 ? fetch(1) : fetch(linesPerStep);
  }

  /// Computes the tiles of a strip from `column` to `end`.
  template <int Rows, int Vectors, int Fetches, bool InPieces>
  __attribute__((noinline)) static void
  multiplyTiles(const Strip &strip, int64_t column, int64_t end) {
    const Block &block = strip.block;
    const Output &output = block.output;
    const char *ends[Rows];
    if constexpr (!InPieces) {
      QFUSE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        ends[r] = static_cast<const char *>(block.left.data) +
                  ((strip.firstRow + r) * block.left.stride +
                   block.depth * int64_t(sizeof(Word)));
        conceal(ends[r]);
      }
    }
    // The other epilogues are too long to repeat for every shape of tile.
    constexpr bool finishesInRegisters = sumType == SumType::F32 || Rows >= 5;
    constexpr int width = Vectors * lanes;
    for (; column < end; column += width) {
      if (output.addend)
        prefetchTile<Rows>(output.addend, output.addendStride,
                           output.addendElement, strip.firstRow, column);
      prefetchTile<Rows>(output.out, output.outStride, output.outElement,
                         strip.firstRow, column);
      Tile<Rows, Vectors, Fetches> tile;
      Finisher<sumType, Rows, Vectors> finisher(tile, output, strip.firstRow,
                                                column);
      const bool isWhole = finishesInRegisters &&
                           (Vectors > panelVectors || column + width <= end);
      if (sumType == SumType::Integer && isWhole)
        finisher.start();
      tile.accumulate(strip, InPieces ? nullptr : ends, column);
      if constexpr (finishesInRegisters) {
        if (__builtin_expect(isWhole, true)) {
          finisher.run(strip.bounds);
          continue;
        }
      }
      alignas(64) Word sums[Rows * width];
      tile.spill(sums, width);
      finishSums<sumType>(output, sums, width, strip.firstRow, Rows, column,
                          lesser(width, end - column));
    }
  }

  /// Computes the next `count` strips.
  template <int Fetches, bool InPieces, int Rows = stripRows>
  QFUSE_INLINE void multiplyStrips(Strip &strip, int64_t rows, int64_t count) {
    // One prefetch a turn is for so many strips that none is low.
    if constexpr (Rows > (Fetches == 1 ? 4 : 1))
      if (rows < Rows)
        return multiplyStrips<Fetches, InPieces, Rows - 1>(strip, rows, count);
    const Block &block = strip.block;
    int64_t rest = uint64_t(block.columns) % panelWidth;
    int64_t whole = block.columns - (rest > panelWidth / 2 ? 0 : rest);
    for (; count; --count) {
      int64_t first = 0;
      if constexpr (Rows <= 3) {
        // So few rows wait for memory, which delivers several streams faster
        // than one, and fastest if the hardware does the prefetching.
        constexpr int panels = Rows == 1 ? 4 : 2;
        first = block.columns - block.columns % (panels * panelWidth);
        multiplyTiles<Rows, panels * panelVectors, 0, InPieces>(strip, 0,
                                                                first);
      }
      if (first < whole)
        multiplyTiles<Rows, panelVectors, Fetches, InPieces>(strip, first,
                                                             whole);
      if (whole < block.columns)
        multiplyTiles<Rows, panelVectors / 2, Fetches, InPieces>(strip, whole,
                                                                 block.columns);
      if (sumType == SumType::F32 && strip.bounds.needsPass) {
        const Output &output = block.output;
        float *out = static_cast<float *>(output.out) +
                     strip.firstRow * output.outStride;
        activateRows(out, out, Rows, block.columns, output.outStride,
                     output.activation);
      }
      strip.firstRow += Rows;
      strip.ahead += strip.aheadShare;
      if constexpr (InPieces)
        strip.pieces += block.pieceStride;
    }
  }

  template <int Fetches, bool InPieces>
  static void multiplyInStrips(const Block &block, uint32_t strips) {
    Strip strip(block);
    // Each strip prefetches its share of the next panels. A lone strip reads
    // them too fast for that, and would only disturb the hardware's prefetcher.
    constexpr uint32_t stepBytes = panelWidth * sizeof(Word);
    if (block.ahead && strips > 1) {
      strip.ahead = uintptr_t(block.ahead);
      strip.aheadStep = (stepsPerTurn / Fetches * stepBytes - 1) / strips + 1;
      strip.aheadShare =
          (InPieces ? block.taps : 1) * block.depth * stepBytes / strips;
    }
    uint32_t height = uint32_t(block.rows) / strips;
    uint32_t taller = uint32_t(block.rows) % strips;
    if (taller)
      multiplyStrips<Fetches, InPieces>(strip, height + 1, taller);
    multiplyStrips<Fetches, InPieces>(strip, height, strips - taller);
  }
};

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_PRODUCT_H
