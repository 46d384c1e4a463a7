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

template <SumType Type>
class TileProduct {
public:
  /// The rows must not come in pieces.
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
  static constexpr int side = tileStripRows;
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
        height(lesser(tileSide, block.rows)),
        step(block.depth ? lesser(tileSide, block.depth) : 1),
        steps(uint32_t(block.depth) / uint32_t(step)),
        rest(block.depth - steps * step), tiles(height, step) {}

  __attribute__((noinline)) void finishBand() {
    int64_t rows = lesser(bandRows, waiting.rows);
    int64_t columns = block.columns - waiting.column;
    if (rows == bandRows && columns >= side) {
      Sums<bandRows, 2> band;
      band.reload(waiting.sums, side);
      Finisher<Type, bandRows, 2>(band, block.output, waiting.row,
                                  waiting.column)
          .run(bounds);
    } else {
      finishSums<Type>(block.output, waiting.sums, side, waiting.row, rows,
                       waiting.column, lesser(side, columns));
    }
    waiting.sums += rows * side;
    waiting.row += rows;
    waiting.rows -= rows;
  }

  template <bool Tall, bool Wide>
  QFUSE_INLINE_LAMBDA void accumulate(const char *top, const char *bottom,
                                      int64_t leftStride, const Word *right,
                                      int64_t rightStride) {
    tiles.load<upper>(top, leftStride);
    tiles.load<first, true>(right, rightStride);
    tiles.accumulate<Type, 0, upper, first>();
    if constexpr (Wide) {
      tiles.load<second, true>(right + tileSide, rightStride);
      tiles.accumulate<Type, 1, upper, second>();
    }
    if constexpr (Tall) {
      tiles.load<lower>(bottom, leftStride);
      tiles.accumulate<Type, 2, lower, first>();
      if constexpr (Wide)
        tiles.accumulate<Type, 3, lower, second>();
    }
  }

  /// Computes the square whose upper tile starts at `row`, and whose lower one
  /// starts `drop` rows further down.
  template <bool Tall, bool Wide>
  QFUSE_INLINE_LAMBDA void multiplySquare(int64_t row, int64_t drop,
                                          int64_t column, Word *sums) {
    const int64_t stride = block.left.stride;
    const char *left =
        static_cast<const char *>(block.left.data) + row * stride;
    const Word *right = block.right +
                        uint64_t(column) / panelWidth * block.panelStride +
                        uint64_t(column) % panelWidth;
    for (int64_t k = 0; k < rest; ++k)
      std::memcpy(rightRest[k], right + (steps * step + k) * panelWidth,
                  sizeof(rightRest[k]));
    tiles.zero<0>();
    tiles.zero<1>();
    tiles.zero<2>();
    tiles.zero<3>();
    int64_t due = 0;
    for (int64_t k = steps; k; --k) {
      accumulate<Tall, Wide>(left, left + drop * stride, stride, right,
                             panelWidth * wordBytes);
      left += tileSide * wordBytes;
      right += tileSide * panelWidth;
      for (int64_t line = 0; line < linesAhead; ++line, ahead += 64)
        __builtin_prefetch(reinterpret_cast<const void *>(ahead), 0, 2);
      for (due += side / bandRows; due >= steps && waiting.rows; due -= steps)
        finishBand();
    }
    if (rest)
      accumulate<Tall, Wide>(leftRest[0], leftRest[drop], sizeof(leftRest[0]),
                             rightRest[0], sizeof(rightRest[0]));
    while (waiting.rows)
      finishBand();
    tiles.store<0>(sums, side * wordBytes);
    if constexpr (Wide)
      tiles.store<1>(sums + tileSide, side * wordBytes);
    if constexpr (Tall)
      tiles.store<2>(sums + drop * side, side * wordBytes);
    if constexpr (Tall && Wide)
      tiles.store<3>(sums + drop * side + tileSide, side * wordBytes);
  }

  /// A tile that would pass the last row starts earlier instead.
  template <bool Tall>
  void multiplyStrip(int64_t row, int64_t rows) {
    int64_t top = lesser(row, block.rows - height);
    int64_t drop = Tall ? rows - tileSide : 0;
    for (int64_t r = 0; rest && r < height + drop; ++r)
      storeAs(leftRest[r], load(reinterpret_cast<const float *>(
                                    static_cast<const char *>(block.left.data) +
                                    (top + r) * block.left.stride) +
                                    steps * step,
                                rest));
    for (int64_t column = 0; column < block.columns; column += side) {
      if (block.columns - column > tileSide)
        multiplySquare<Tall, true>(top, drop, column, stored);
      else
        multiplySquare<Tall, false>(top, drop, column, stored);
      waiting = {stored + (row - top) * side, row, rows, column};
    }
  }

  void run() {
    if (rest)
      std::memset(rightRest, 0, sizeof(rightRest));
    // Each step prefetches its share of the next panels.
    uint32_t strips = (block.rows + side - 1) / side;
    if (block.ahead && strips > 1)
      linesAhead = (side + strips - 1) / strips;
    for (int64_t row = 0; row < block.rows; row += side) {
      int64_t rows = lesser(side, block.rows - row);
      if (rows > tileSide)
        multiplyStrip<true>(row, rows);
      else
        multiplyStrip<false>(row, rows);
    }
    while (waiting.rows)
      finishBand();
  }

  const Block &block;
  const Bounds bounds;
  /// The rows of a left tile, and its depth in words.
  const int64_t height, step;
  /// The whole steps in the depth, and the words that they leave.
  const int64_t steps, rest;
  TileRegisters tiles;
  uintptr_t ahead = uintptr_t(block.ahead);
  int64_t linesAhead = 0;
  Square waiting = {};
  alignas(64) Word stored[side * side];
  /// The operands of the last step, if it is not whole, padded with zeros.
  alignas(64) char leftRest[side][tileSide * wordBytes];
  alignas(64) Word rightRest[tileSide][side];
};

} // namespace qfuse::rt::QFUSE_ISA
#endif

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_TILEPRODUCT_H
