//===- CorrectedProduct.cpp - The vpmaddubsw microkernel ------------------===//
//
// A tile takes all 16 registers, and compilers reorder integer sums until they
// spill. So each row's instructions are one statement of assembly.
//
//===----------------------------------------------------------------------===//

#include "Microkernels/Avx2/Corrected.h"
#include "Microkernels/Simd/Finish.h"

namespace qfuse::rt::avx2 {
namespace {

/// The columns whose sums are finished together, and their row stride.
constexpr int64_t sumColumns = 64;

/// The left operand of a Block, in bytes.
struct RowBlock {
  const uint8_t *rows;
  int64_t stride, count, depth;
  /// The transpose, or null.
  const uint8_t *columns;
};

alignas(32) const int16_t ones[16] = {1, 1, 1, 1, 1, 1, 1, 1,
                                      1, 1, 1, 1, 1, 1, 1, 1};

const __m256i &vectorAt(const void *address) {
  return *static_cast<const __m256i *>(address);
}
__m256i &vectorAt(void *address) { return *static_cast<__m256i *>(address); }

/// Four inputs at any alignment.
struct FourBytes {
  uint8_t bytes[4];
};
const FourBytes &quadAt(const uint8_t *address) {
  return *reinterpret_cast<const FourBytes *>(address);
}

/// One step's weights, or one row's sums, for 16 columns.
struct Halves {
  __m256i left, right;
};
Halves loadStep(const int8_t *weights) {
  return {vectorAt(weights), vectorAt(weights + 32)};
}

/// Adds four products to each 32-bit sum.
inline void addWidened(Halves &sums, const FourBytes &inputs,
                       const Halves &step) {
  __m256i a, b;
  asm volatile("vpbroadcastd %[inputs], %[a]\n"
               "vpmaddubsw %[stepLeft], %[a], %[b]\n"
               "vpmaddubsw %[stepRight], %[a], %[a]\n"
               "vpmaddwd %[ones], %[b], %[b]\n"
               "vpmaddwd %[ones], %[a], %[a]\n"
               "vpaddd %[b], %[left], %[left]\n"
               "vpaddd %[a], %[right], %[right]"
               : [left] "+x"(sums.left), [right] "+x"(sums.right), [a] "=&x"(a),
                 [b] "=&x"(b)
               : [inputs] "m"(inputs), [stepLeft] "x"(step.left),
                 [stepRight] "x"(step.right), [ones] "m"(vectorAt(ones)));
}

/// Sets each 16-bit sum to two products.
inline void startShort(Halves &sums, const FourBytes &inputs,
                       const Halves &step) {
  asm volatile("vpbroadcastd %[inputs], %[right]\n"
               "vpmaddubsw %[stepLeft], %[right], %[left]\n"
               "vpmaddubsw %[stepRight], %[right], %[right]"
               : [left] "=&x"(sums.left), [right] "=&x"(sums.right)
               : [inputs] "m"(inputs), [stepLeft] "x"(step.left),
                 [stepRight] "x"(step.right));
}

/// Adds two products to each 16-bit sum.
inline void addShort(Halves &sums, const FourBytes &inputs,
                     const Halves &step) {
  __m256i a, b;
  asm volatile("vpbroadcastd %[inputs], %[a]\n"
               "vpmaddubsw %[stepLeft], %[a], %[b]\n"
               "vpmaddubsw %[stepRight], %[a], %[a]\n"
               "vpaddw %[b], %[left], %[left]\n"
               "vpaddw %[a], %[right], %[right]"
               : [left] "+x"(sums.left), [right] "+x"(sums.right), [a] "=&x"(a),
                 [b] "=&x"(b)
               : [inputs] "m"(inputs), [stepLeft] "x"(step.left),
                 [stepRight] "x"(step.right));
}

inline void widenInto(int32_t *total, __m256i shortSums) {
  vectorAt(total) = _mm256_add_epi32(
      vectorAt(total), _mm256_madd_epi16(shortSums, vectorAt(ones)));
}

template <int Rows, int ShortSteps>
void multiplyTile(const uint8_t *inputs, int64_t stride, int64_t depth,
                  const int8_t *weights, int32_t *sums) {
  Halves tile[Rows] = {};
  auto store = [&] {
    QFUSE_UNROLL
    for (int row = 0; row < Rows; ++row) {
      vectorAt(sums + row * sumColumns) = tile[row].left;
      vectorAt(sums + row * sumColumns + 8) = tile[row].right;
    }
  };
  if (ShortSteps > 1)
    store();
  constexpr int steps = ShortSteps == 1 ? 2 : ShortSteps;
  for (const uint8_t *end = inputs + depth; inputs != end;
       inputs += 4 * steps, weights += 64 * steps) {
    QFUSE_UNROLL
    for (int index = 0; index < steps; ++index) {
      Halves step = loadStep(weights + 64 * index);
      QFUSE_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const FourBytes &quad = quadAt(inputs + row * stride + 4 * index);
        if (ShortSteps == 1)
          addWidened(tile[row], quad, step);
        else if (index == 0)
          startShort(tile[row], quad, step);
        else
          addShort(tile[row], quad, step);
      }
    }
    if (ShortSteps > 1) {
      QFUSE_UNROLL
      for (int row = 0; row < Rows; ++row) {
        widenInto(sums + row * sumColumns, tile[row].left);
        widenInto(sums + row * sumColumns + 8, tile[row].right);
      }
    }
  }
  if (ShortSteps == 1)
    store();
}

template <int ShortSteps>
void multiplyTiles(const RowBlock &block, const int8_t *weights,
                   int32_t *sums) {
  static constexpr decltype(&multiplyTile<1, ShortSteps>) tilesByRows[] = {
      multiplyTile<1, ShortSteps>, multiplyTile<2, ShortSteps>,
      multiplyTile<3, ShortSteps>, multiplyTile<4, ShortSteps>,
      multiplyTile<5, ShortSteps>, multiplyTile<6, ShortSteps>};
  // Each tile fetches its share of the next panel, unless the shares are so
  // large that they would stall it.
  int64_t tiles = (block.count + stripRows - 1) / stripRows;
  int64_t lines = tiles < 4 ? 0 : (block.depth / 4 + tiles - 1) / tiles;
  const int8_t *ahead = weights + block.depth * centeredColumns;
  for (int64_t row = 0; row < block.count; row += stripRows) {
    for (int64_t line = 0; line < lines; ++line, ahead += 64)
      __builtin_prefetch(ahead, 0, 2);
    int64_t rows =
        block.count - row < stripRows ? block.count - row : stripRows;
    tilesByRows[rows - 1](block.rows + row * block.stride, block.stride,
                          block.depth, weights, sums + row * sumColumns);
  }
}

/// Adds the transpose of eight columns of eight sums to `rows` rows.
inline void addTransposed(const int32_t *columns, int64_t stride, int32_t *sums,
                          int64_t rows) {
  QFUSE_UNROLL
  for (int first = 0; first < 8; first += 4) {
    auto load = [&](int column) {
      const int32_t *low = columns + column * stride + first;
      return _mm256_loadu2_m128i(
          reinterpret_cast<const __m128i *>(low + 4 * stride),
          reinterpret_cast<const __m128i *>(low));
    };
    __m256i a = load(0), b = load(1), c = load(2), d = load(3);
    __m256i abLow = _mm256_unpacklo_epi32(a, b);
    __m256i abHigh = _mm256_unpackhi_epi32(a, b);
    __m256i cdLow = _mm256_unpacklo_epi32(c, d);
    __m256i cdHigh = _mm256_unpackhi_epi32(c, d);
    __m256i turned[] = {_mm256_unpacklo_epi64(abLow, cdLow),
                        _mm256_unpackhi_epi64(abLow, cdLow),
                        _mm256_unpacklo_epi64(abHigh, cdHigh),
                        _mm256_unpackhi_epi64(abHigh, cdHigh)};
    QFUSE_UNROLL
    for (int row = 0; row < 4; ++row) {
      if (first + row >= rows)
        return;
      __m256i &total = vectorAt(sums + (first + row) * sumColumns);
      total = _mm256_add_epi32(total, turned[row]);
    }
  }
}

/// Applies the corrections to eight rows at a time.
void correctColumns(const RowBlock &block, const CorrectedPanel &panel,
                    int32_t *sums) {
  int64_t height = (block.count + 15) / 16 * 16;
  alignas(32) int32_t columns[centeredColumns * blockRows];
  __builtin_memset(columns, 0, centeredColumns * height * sizeof(int32_t));
  for (int32_t index = 0; index < panel.correctionCount; ++index) {
    const Correction &correction = panel.corrections[index];
    const uint8_t *inputs = block.columns + correction.depth * height;
    int32_t *totals = columns + correction.column * height;
    __m256i weight = _mm256_set1_epi16(correction.weight);
    for (int64_t row = 0; row < height; row += 16) {
      QFUSE_UNROLL
      for (int half = 0; half < 16; half += 8) {
        __m256i wide = _mm256_cvtepu8_epi32(_mm_loadl_epi64(
            reinterpret_cast<const __m128i *>(inputs + row + half)));
        __m256i &total = vectorAt(totals + row + half);
        total = _mm256_add_epi32(total, _mm256_madd_epi16(wide, weight));
      }
    }
  }
  for (int64_t row = 0; row < block.count; row += 8)
    for (int column = 0; column < centeredColumns; column += 8)
      addTransposed(columns + column * height + row, height,
                    sums + row * sumColumns + column, block.count - row);
}

void correctElements(const RowBlock &block, const CorrectedPanel &panel,
                     int32_t *sums) {
  for (int32_t index = 0; index < panel.correctionCount; ++index) {
    Correction correction = panel.corrections[index];
    const uint8_t *inputs = block.rows + correction.depth;
    auto *totals = reinterpret_cast<uint32_t *>(sums) + correction.column;
    for (int64_t row = 0; row < block.count; ++row)
      totals[row * sumColumns] +=
          inputs[row * block.stride] * correction.weight;
  }
}

/// Transposes 16 rows of 16 bytes. Each vector holds rows r and r + 8.
inline void transposeSquare(const uint8_t *const *rows, int64_t depth,
                            uint8_t *columns, int64_t height) {
  __m256i now[8], next[8];
  QFUSE_UNROLL
  for (int row = 0; row < 8; ++row)
    now[row] = _mm256_loadu2_m128i(
        reinterpret_cast<const __m128i *>(rows[row + 8] + depth),
        reinterpret_cast<const __m128i *>(rows[row] + depth));
  QFUSE_UNROLL
  for (int round = 0; round < 3; ++round) {
    QFUSE_UNROLL
    for (int index = 0; index < 4; ++index) {
      next[2 * index] = _mm256_unpacklo_epi8(now[index], now[index + 4]);
      next[2 * index + 1] = _mm256_unpackhi_epi8(now[index], now[index + 4]);
    }
    QFUSE_UNROLL
    for (int index = 0; index < 8; ++index)
      now[index] = next[index];
  }
  QFUSE_UNROLL
  for (int index = 0; index < 8; ++index) {
    uint8_t *even = columns + 2 * index * height;
    _mm256_storeu2_m128i(reinterpret_cast<__m128i *>(even + height),
                         reinterpret_cast<__m128i *>(even),
                         _mm256_permute4x64_epi64(now[index], 0xd8));
  }
}

void transposeRows(LeftRows &left, int64_t count, int64_t depth,
                   void *scratch) {
  if (count <= stripRows)
    return;
  int64_t height = (count + 15) / 16 * 16;
  // Rows past the end repeat the first one; their sums are never read.
  const uint8_t *rows[blockRows];
  for (int64_t row = 0; row < height; ++row)
    rows[row] = static_cast<const uint8_t *>(left.data) +
                (row < count ? row : 0) * left.stride;
  auto *columns = static_cast<uint8_t *>(scratch);
  for (int64_t k = 0; k < depth; k += 16)
    for (int64_t row = 0; row < height; row += 16)
      transposeSquare(rows + row, k, columns + k * height + row, height);
  left.transposed = columns;
}

void multiplyPanel(const RowBlock &block, const CorrectedPanel &panel,
                   int32_t *sums) {
  if (panel.shortSteps == 1)
    multiplyTiles<1>(block, panel.weights, sums);
  else if (panel.shortSteps == 4)
    multiplyTiles<4>(block, panel.weights, sums);
  else
    multiplyTiles<8>(block, panel.weights, sums);
  if (block.columns && panel.correctionCount > fewCorrections)
    correctColumns(block, panel, sums);
  else
    correctElements(block, panel, sums);
}

void multiply(const Block &block) {
  RowBlock rows = {static_cast<const uint8_t *>(block.left.data),
                   block.left.stride, block.rows, block.depth * 4,
                   block.left.transposed};
  auto *panel = reinterpret_cast<const CorrectedPanel *>(block.right);
  for (int64_t first = 0; first < block.columns; first += sumColumns) {
    int64_t columns = lesser(sumColumns, block.columns - first);
    for (int64_t at = 0; at < columns; at += centeredColumns)
      multiplyPanel(rows, *panel++,
                    reinterpret_cast<int32_t *>(block.scratch) + at);
    finishSums<SumType::Integer>(block.output, block.scratch, sumColumns, 0,
                                 block.rows, first, columns);
  }
}

double spin(int64_t rounds) {
  Halves tile[stripRows] = {}, step = {};
  FourBytes inputs = {};
  for (int64_t round = 0; round < rounds; ++round) {
    QFUSE_UNROLL
    for (Halves &sums : tile)
      addWidened(sums, inputs, step);
  }
  return 2.0 * rounds * stripRows * centeredColumns * 4;
}

} // namespace

extern const ProductRoutines correctedProduct = {Operands::CorrectedBytes,
                                                 centeredColumns,
                                                 /*wordElements=*/4,
                                                 /*depthMultiple=*/16,
                                                 /*pack=*/nullptr,
                                                 transposeRows,
                                                 multiply,
                                                 /*depthwise=*/nullptr,
                                                 spin};

} // namespace qfuse::rt::avx2
