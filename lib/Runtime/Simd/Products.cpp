//===- Products.cpp - The inner loops of matrix products ------------------===//

#include "Simd/Math.h"
#include "Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

constexpr int linesPerStep = (panelWidth + 15) / 16;

/// The steps in depth that one turn of the inner loop takes.
constexpr int stepsPerTurn = 4;

/// The strip of a block that is being computed.
struct Strip {
  explicit Strip(const Block &block)
      : block(block), bounds(block.activation), pieces(block.pieces) {}

  const Block &block;
  const Bounds bounds;
  int64_t firstRow = 0;
  const float *const *pieces;
  /// Where its share of the first panel ahead starts, the bytes from one fetch
  /// to the next, and those of the whole share.
  uintptr_t ahead = uintptr_t(block.right);
  int64_t aheadStep = 0, aheadShare = 0;
};

/// The sums of `Rows` rows and `Vectors` vectors, which may span several
/// panels. Each turn fetches ahead `Fetches` times.
template <int Rows, int Vectors, int Fetches>
struct Tile {
  Floats sums[Rows][Vectors] = {};

  __attribute__((always_inline)) void step(const float *const *left, int64_t k,
                                           const float *right,
                                           int64_t panelStride) {
    auto factorAt = [&](int r) { return splat(loadAs<float>(left[r] + k)); };
    auto columnsAt = [&](int v) {
      return load(right + v / panelVectors * panelStride +
                  v % panelVectors * lanes);
    };
    // The shorter side stays in the registers that the sums leave.
    constexpr bool low = Rows < Vectors;
    constexpr int shorter = low ? Rows : Vectors, longer = low ? Vectors : Rows;
    Floats held[shorter];
    QFUSE_UNROLL
    for (int i = 0; i < shorter; ++i)
      held[i] = low ? factorAt(i) : columnsAt(i);
    QFUSE_UNROLL
    for (int j = 0; j < longer; ++j) {
      Floats passing = low ? columnsAt(j) : factorAt(j);
      QFUSE_UNROLL
      for (int i = 0; i < shorter; ++i)
        addProduct(low ? sums[i][j] : sums[j][i], passing, held[i]);
    }
  }

  /// Adds the products of one piece of each row, which `ends` point behind:
  /// counting up to 0 saves an instruction.
  __attribute__((always_inline)) void addPiece(const Strip &strip,
                                               const float *const *ends,
                                               const float *&right,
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
  accumulate(const Strip &strip, const float *const *ends, int64_t column) {
    const Block &block = strip.block;
    int64_t panel = uint64_t(column) / panelWidth * block.panelStride;
    const float *right = block.right + panel;
    uintptr_t ahead = strip.ahead + panel * sizeof(float);
    if (ends)
      return addPiece(strip, ends, right, ahead);
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      const float *pieces[Rows];
      QFUSE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        pieces[r] = strip.pieces[tap * stripRows + r] +
                    (block.pieceOffset + block.depth);
        conceal(pieces[r]);
      }
      addPiece(strip, pieces, right, ahead);
    }
  }

  template <typename Body>
  __attribute__((always_inline)) void forEachSum(Body body) {
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      QFUSE_UNROLL
      for (int v = 0; v < Vectors; ++v)
        body(sums[r][v], r, v * lanes);
    }
  }

  /// Calls `body(sum, address)`, for the sums' places in a matrix.
  template <typename T, typename Body>
  __attribute__((always_inline)) void forEachPlace(T *row, int64_t stride,
                                                   Body body) {
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r, row += stride) {
      conceal(row);
      QFUSE_UNROLL
      for (int v = 0; v < Vectors; ++v)
        body(sums[r][v], row + v * lanes);
    }
  }

  __attribute__((always_inline)) void spill(float *to, int64_t stride) {
    forEachPlace(to, stride, [](Floats &sum, float *at) { store(at, sum); });
  }

  /// Applies the epilogue to a tile of the full width, and stores it.
  __attribute__((always_inline)) void finish(const Strip &strip,
                                             int64_t column) {
    const Block &block = strip.block;
    if (const float *bias = block.bias)
      forEachSum(
          [&](Floats &sum, int, int c) { sum += load(bias + column + c); });
    if (block.addend)
      forEachPlace(block.addend + strip.firstRow * block.addendStride + column,
                   block.addendStride,
                   [](Floats &sum, const float *at) { sum += load(at); });
    if (const float *factors = block.rowFactors)
      forEachSum(
          [&](Floats &sum, int r, int) { sum *= factors[strip.firstRow + r]; });
    if (strip.bounds.clamps)
      forEachSum([&](Floats &sum, int, int) {
        sum = clamp(sum, splat(strip.bounds.low), splat(strip.bounds.high));
      });
    if (float *largest = block.largest) {
      largest += strip.firstRow * lanes;
      forEachSum([&](Floats &sum, int r, int) {
        store(largest + r * lanes, max(sum, load(largest + r * lanes)));
      });
    }
    spill(block.out + strip.firstRow * block.outStride + column,
          block.outStride);
  }
};

/// The epilogue for the last columns, whose sums were spilled to `sums`.
__attribute__((noinline)) void finishEdge(const Strip &strip, int64_t rows,
                                          const float *sums, int64_t first) {
  const Block &block = strip.block;
  forEachVector(block.columns - first, [&](int64_t c, int64_t count) {
    for (int64_t r = 0, column = first + c; r < rows; ++r) {
      int64_t row = strip.firstRow + r;
      Floats sum = load(sums + r * panelWidth + c);
      if (block.bias)
        sum += load(block.bias + column, count);
      if (block.addend)
        sum += load(block.addend + row * block.addendStride + column, count);
      if (block.rowFactors)
        sum *= block.rowFactors[row];
      store(block.out + row * block.outStride + column,
            clamp(sum, splat(strip.bounds.low), splat(strip.bounds.high)),
            count);
    }
  });
}

template <int Rows>
QFUSE_INLINE void prefetchColumn(const float *row, int64_t stride) {
  QFUSE_UNROLL
  for (int r = 0; r < Rows; ++r, row += stride) {
    conceal(row);
    QFUSE_UNROLL
    for (int line = 0; line < linesPerStep; ++line)
      __builtin_prefetch(row + 16 * line);
  }
}

/// Computes the tiles of a strip from `column` to `end`.
template <int Rows, int Vectors, int Fetches, bool InPieces>
__attribute__((noinline)) void multiplyTiles(const Strip &strip, int64_t column,
                                             int64_t end) {
  const Block &block = strip.block;
  const float *ends[Rows];
  if constexpr (!InPieces) {
    const float *left = block.left + strip.firstRow * block.leftStride;
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      ends[r] = left + (r * block.leftStride + block.depth);
      conceal(ends[r]);
    }
  }
  for (; column < end; column += Vectors * lanes) {
    if (block.addend)
      prefetchColumn<Rows>(block.addend + strip.firstRow * block.addendStride +
                               column,
                           block.addendStride);
    prefetchColumn<Rows>(block.out + strip.firstRow * block.outStride + column,
                         block.outStride);
    Tile<Rows, Vectors, Fetches> tile;
    tile.accumulate(strip, InPieces ? nullptr : ends, column);
    if (Vectors > panelVectors ||
        __builtin_expect(column + Vectors * lanes <= end, true)) {
      tile.finish(strip, column);
    } else {
      float sums[Rows * panelWidth];
      tile.spill(sums, panelWidth);
      finishEdge(strip, Rows, sums, column);
    }
  }
}

/// Computes the next `count` strips.
template <int Fetches, bool InPieces, int Rows = stripRows>
QFUSE_INLINE void multiplyStrips(Strip &strip, int64_t rows, int64_t count) {
  // One fetch a turn is for so many strips that none is low.
  if constexpr (Rows > (Fetches == 1 ? 4 : 1))
    if (rows < Rows)
      return multiplyStrips<Fetches, InPieces, Rows - 1>(strip, rows, count);
  const Block &block = strip.block;
  int64_t rest = uint64_t(block.columns) % panelWidth;
  int64_t wide = block.columns - (rest > panelWidth / 2 ? 0 : rest);
  for (; count; --count) {
    int64_t first = 0;
    if constexpr (Rows <= 3) {
      // So few rows wait for memory, which delivers several streams faster than
      // one, and fastest if the hardware does the fetching ahead.
      constexpr int panels = Rows == 1 ? 4 : 2;
      first = block.columns - block.columns % (panels * panelWidth);
      multiplyTiles<Rows, panels * panelVectors, 0, InPieces>(strip, 0, first);
    }
    multiplyTiles<Rows, panelVectors, Fetches, InPieces>(strip, first, wide);
    if (wide < block.columns)
      multiplyTiles<Rows, panelVectors / 2, Fetches, InPieces>(strip, wide,
                                                               block.columns);
    if (strip.bounds.needsPass) {
      float *out = block.out + strip.firstRow * block.outStride;
      activateRows(out, out, Rows, block.columns, block.outStride,
                   block.activation);
    }
    strip.firstRow += Rows;
    strip.ahead += strip.aheadShare;
    if constexpr (InPieces)
      strip.pieces += block.pieceStride;
  }
}

template <int Fetches, bool InPieces>
void multiplyInStrips(const Block &block, uint32_t strips) {
  Strip strip(block);
  // Each strip fetches its share of the next panels. A lone strip reads them
  // too fast for that, and would only disturb the hardware's own fetching.
  constexpr uint32_t stepBytes = panelWidth * sizeof(float);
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

void multiply(const Block &block) {
  uint32_t strips = (block.rows + stripRows - 1) / stripRows;
  if (strips >= stepsPerTurn)
    return block.pieces ? multiplyInStrips<1, true>(block, strips)
                        : multiplyInStrips<1, false>(block, strips);
  return block.pieces ? multiplyInStrips<2, true>(block, strips)
                      : multiplyInStrips<2, false>(block, strips);
}

double spin(int64_t rounds) {
  // Volatile, so that the compiler can neither fold nor drop the work.
  volatile float half = 0.5f, sink = 0;
  Tile<stripRows, panelVectors, 0> tile;
  Floats factor = splat(half);
  tile.forEachSum([&](Floats &sum, int, int) { sum = splat(half); });
  for (int64_t round = 0; round < rounds; ++round)
    tile.forEachSum(
        [&](Floats &sum, int, int) { sum = fma(sum, factor, factor); });
  tile.forEachSum([&](Floats &sum, int, int) { sink = sink + sumOf(sum); });
  return 2.0 * rounds * stripRows * panelWidth;
}

} // namespace

void addProductRoutines(Routines &table) {
  table.lanes = lanes;
  table.panelWidth = panelWidth;
  table.multiply = multiply;
  table.spin = spin;
}

} // namespace qfuse::rt::QFUSE_ISA
