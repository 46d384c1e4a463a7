//===- TileProduct.h - Matrix products on AMX -------------------*- C++ -*-===//
//
// The panels are those of the vector microkernels: sixteen depths of a quarter
// of one are a right tile as they lie. Two left tiles by two right ones give a
// square of sums. Those are stored, and the vector units finish them while the
// tile unit multiplies the next square.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_TILEPRODUCT_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_TILEPRODUCT_H

#include "Microkernels/Simd/TileRegisters.h"

#if QFUSE_LANES == 16
namespace qfuse::rt::QFUSE_ISA {

/// With several `Parts`, each step has a tile of each, from the largest down.
template <SumType Type, int Parts = 1>
class TileProduct {
public:
  static void multiply(const Block &block) { TileProduct(block).run(); }

  static double spin(int64_t rounds) {
    TileRegisters tiles(tileSide, tileSide);
    // As long as the vector microkernels take for as many rounds.
    int64_t turns = rounds / 4;
    for (int64_t turn = 0; turn < turns; ++turn) {
      tiles.accumulate<Type, 0, upper, first>();
      tiles.accumulate<Type, 1, upper, second>();
      tiles.accumulate<Type, 2, lower, first>();
      tiles.accumulate<Type, 3, lower, second>();
    }
    return 2.0 * turns * side * side * tileSide *
           (Type == SumType::Integer ? 4 : 2);
  }

private:
  static constexpr int upper = TileRegisters::FirstLeft, lower = upper + 1;
  static constexpr int first = TileRegisters::FirstRight, second = first + 1;
  static constexpr int side = 2 * tileSide;
  static constexpr int64_t wordBytes = sizeof(Word);
  /// The rows of a square that are finished at once.
  static constexpr int bandRows = 8;

  /// Sums that have been stored, and wait for the epilogue.
  struct Square {
    const Word *sums;
    int64_t row, rows, column;
  };

  explicit TileProduct(const Block &block)
      : block(block), bounds(block.output.activation),
        height(block.pieces ? block.tileRows : lesser(tileSide, block.rows)),
        taps(block.pieces ? block.taps : 1), step(tileDepthOf(block.depth)),
        steps(block.depth / step), rest(block.depth % step),
        tiles(height, step) {}

  template <int Rows, int Vectors>
  QFUSE_INLINE_LAMBDA void finish(int64_t offset, int64_t count) {
    Sums<Rows, Vectors> band;
    band.reload(waiting.sums + offset, side);
    Finisher<Type, Rows, Vectors>(band, block.output, waiting.row,
                                  waiting.column + offset, count)
        .run(bounds);
  }

  /// Finishes so many rows of a whole square, if there is code for them.
  template <int Rows = bandRows>
  QFUSE_INLINE_LAMBDA bool finishWhole(int64_t rows) {
    if (rows == Rows) {
      finish<Rows, 2>(0, lanes);
      return true;
    }
    if constexpr (Rows > 5)
      return finishWhole<Rows - 1>(rows);
    return false;
  }

  __attribute__((noinline)) void finishBand() {
    // Fourteen rows are two bands of seven, and so on.
    int64_t rows = waiting.rows;
    if (rows > bandRows)
      rows = rows % 7 == 0         ? 7
             : rows > 2 * bandRows ? bandRows
                                   : (rows + 1) / 2;
    int64_t columns = lesser(side, block.columns - waiting.column);
    if (columns < side && waiting.rows >= tileSide) {
      rows = tileSide;
      QFUSE_NO_UNROLL
      for (int64_t offset = 0; offset < columns; offset += lanes)
        finish<tileSide, 1>(offset, lesser(lanes, columns - offset));
    } else if (columns < side || !finishWhole(rows)) {
      finishSums<Type>(block.output, waiting.sums, side, waiting.row, rows,
                       waiting.column, columns);
    }
    const Output &output = block.output;
    prefetchBand(output.addend, output.addendStride, output.addendElement);
    prefetchBand(output.out, output.outStride, output.outElement);
    waiting.sums += rows * side;
    waiting.row += rows;
    waiting.rows -= rows;
  }

  /// Prefetches the part of the addend or of the result that the same band of
  /// the next square has, which lies to the right or else below.
  QFUSE_INLINE_LAMBDA void prefetchBand(const void *matrix, int64_t stride,
                                        Element element) {
    bool wraps = waiting.column + side >= block.columns;
    int64_t row = waiting.row + (wraps ? 2 * height : 0);
    int64_t column = wraps ? 0 : waiting.column + side, size = sizeOf(element);
    // Two squares of bytes share their cache lines.
    if (!matrix || row >= block.rows || column * size & 63)
      return;
    uintptr_t at = uintptr_t(matrix) + (row * stride + column) * size;
    QFUSE_UNROLL
    for (int r = 0; r < bandRows; ++r, at += stride * size) {
      conceal(at);
      __builtin_prefetch(reinterpret_cast<const void *>(at), 1);
      if (size == sizeof(float))
        __builtin_prefetch(reinterpret_cast<const void *>(at + 64), 1);
    }
  }

  /// Adds a step's products. What it does not load is in the registers already.
  template <bool Tall, bool Wide, bool LoadsLeft = true, bool LoadsRight = true>
  QFUSE_INLINE_LAMBDA void accumulate(const char *top, const char *bottom,
                                      int64_t leftStride, const Word *right) {
    constexpr int64_t rightStride = panelWidth * wordBytes;
    if constexpr (LoadsLeft)
      tiles.load<upper>(top, leftStride);
    if constexpr (LoadsRight)
      tiles.load<first, true>(right, rightStride);
    tiles.accumulate<Type, 0, upper, first>();
    if constexpr (Wide && LoadsRight)
      tiles.load<second, true>(right + tileSide, rightStride);
    // What is to be replaced next is used up first.
    if constexpr (Tall && !LoadsLeft)
      tiles.accumulate<Type, 2, lower, first>();
    if constexpr (Wide)
      tiles.accumulate<Type, 1, upper, second>();
    if constexpr (Tall && LoadsLeft) {
      tiles.load<lower>(bottom, leftStride);
      tiles.accumulate<Type, 2, lower, first>();
    }
    if constexpr (Tall && Wide)
      tiles.accumulate<Type, 3, lower, second>();
  }

  /// Adds the products of parts i and j where i + j < 3. Each but one keeps an
  /// operand of the one before.
  template <bool Tall, bool Wide>
  QFUSE_INLINE_LAMBDA void accumulateParts(const char *top, const char *bottom,
                                           int64_t stride, const Word *right) {
    constexpr int64_t i = tileSide * wordBytes, j = tileSide * panelWidth;
    accumulate<Tall, Wide>(top + 2 * i, bottom + 2 * i, stride, right);
    prefetchAhead();
    accumulate<Tall, Wide, true, false>(top + i, bottom + i, stride, right);
    accumulate<Tall, Wide, false, true>(top, bottom, stride, right + j);
    prefetchAhead();
    accumulate<Tall, Wide, true, false>(top, bottom, stride, right);
    accumulate<Tall, Wide, false, true>(top, bottom, stride, right + 2 * j);
    accumulate<Tall, Wide, false, true>(top, bottom, stride, right);
  }

  QFUSE_INLINE_LAMBDA void prefetchAhead() {
    uintptr_t at = ahead;
    ahead += linesAhead * 64;
    for (uintptr_t end = ahead; at < end; at += 64)
      __builtin_prefetch(reinterpret_cast<const void *>(at), 0, 2);
  }

  /// Where a piece of the tile that starts at `row` lies.
  const char *pieceOf(int64_t row, int64_t tile, int64_t tap) const {
    if (!block.pieces)
      return static_cast<const char *>(block.left.data) +
             row * block.left.stride;
    return static_cast<const char *>(
               block.pieces[tile * block.pieceStride + tap * stripRows]) +
           block.pieceOffset;
  }

  /// Computes the square whose upper tile, the `tile`th, starts at `row`, and
  /// whose lower one starts `drop` rows further down.
  template <bool Tall, bool Wide>
  QFUSE_INLINE_LAMBDA void multiplySquare(int64_t tile, int64_t row,
                                          int64_t drop, int64_t column) {
    const Word *panel =
        block.right + uint64_t(column) / panelWidth * block.panelStride;
    const Word *right = panel + uint64_t(column) % panelWidth;
    if (rest && restPanel != panel) {
      restPanel = panel;
      for (int64_t k = 0; k < rest; ++k)
        std::memcpy(rightRest[k], panel + (steps * step + k) * panelWidth,
                    sizeof(rightRest[k]));
    }
    tiles.zero<0>();
    tiles.zero<1>();
    tiles.zero<2>();
    tiles.zero<3>();
    const int64_t stride = block.left.stride, turns = taps * steps;
    int64_t due = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const char *top = pieceOf(row, tile, tap);
      const char *bottom = Tall ? pieceOf(row + drop, tile + 1, tap) : top;
      for (int64_t k = steps; k; --k) {
        if constexpr (Parts == 1) {
          accumulate<Tall, Wide>(top, bottom, stride, right);
          prefetchAhead();
        } else {
          accumulateParts<Tall, Wide>(top, bottom, stride, right);
        }
        top += Parts * step * wordBytes;
        bottom += Parts * step * wordBytes;
        right += Parts * step * panelWidth;
        for (due += side / bandRows; due >= turns && waiting.rows; due -= turns)
          finishBand();
      }
    }
    if (rest)
      accumulate<Tall, Wide>(leftRest[0], leftRest[drop], sizeof(leftRest[0]),
                             rightRest[0] + uint64_t(column) % panelWidth);
    while (waiting.rows)
      finishBand();
    tiles.store<0>(stored, side * wordBytes);
    if constexpr (Wide)
      tiles.store<1>(stored + tileSide, side * wordBytes);
    if constexpr (Tall)
      tiles.store<2>(stored + drop * side, side * wordBytes);
    if constexpr (Tall && Wide)
      tiles.store<3>(stored + drop * side + tileSide, side * wordBytes);
  }

  /// A tile that would pass the last row starts earlier instead.
  template <bool Tall>
  void multiplyStrip(int64_t tile, int64_t row, int64_t rows) {
    int64_t top = lesser(row, block.rows - height);
    int64_t drop = Tall ? rows - height : 0;
    for (int64_t r = 0; rest && r < height + drop; ++r)
      storeAs(leftRest[r],
              load(reinterpret_cast<const float *>(pieceOf(top + r, 0, 0)) +
                       steps * step,
                   rest));
    for (int64_t column = 0; column < block.columns; column += side) {
      if (block.columns - column > tileSide)
        multiplySquare<Tall, true>(tile, top, drop, column);
      else
        multiplySquare<Tall, false>(tile, top, drop, column);
      waiting = {stored + (row - top) * side, row, rows, column};
    }
  }

  void run() {
    if (rest)
      std::memset(rightRest[rest], 0, (tileSide - rest) * sizeof(rightRest[0]));
    // Each step prefetches its share of the next panels.
    int64_t strips = (block.rows + 2 * height - 1) / (2 * height);
    if (block.ahead && strips > 1)
      linesAhead = (2 * step + strips - 1) / strips;
    for (int64_t tile = 0; tile < 2 * strips; tile += 2) {
      int64_t row = tile * height, rows = lesser(2 * height, block.rows - row);
      if (rows > height)
        multiplyStrip<true>(tile, row, rows);
      else
        multiplyStrip<false>(tile, row, rows);
    }
    while (waiting.rows)
      finishBand();
  }

  const Block &block;
  const Bounds bounds;
  /// The rows of a left tile, the pieces of each, and its depth in words.
  const int64_t height, taps, step;
  /// The whole steps in a piece, and the words that they leave.
  const int64_t steps, rest;
  TileRegisters tiles;
  uintptr_t ahead = uintptr_t(block.ahead);
  int64_t linesAhead = 0;
  Square waiting = {};
  alignas(64) Word stored[side * side];
  /// The operands of the last step, if it is not whole, padded with zeros.
  alignas(64) char leftRest[side][tileSide * wordBytes];
  alignas(64) Word rightRest[tileSide][panelWidth];
  const Word *restPanel = nullptr;
};

} // namespace qfuse::rt::QFUSE_ISA
#endif

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_TILEPRODUCT_H
