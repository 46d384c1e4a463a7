//===- Decoder.cpp - The inner loops of decoders' kernels -----------------===//

#include "Microkernels/Simd/Table.h"
#include "Microkernels/Simd/Vector.h"

#include <type_traits>

namespace qfuse::rt::QFUSE_ISA {
namespace {

/// A tile of sums is three queries by four keys, or by four vectors of a value,
/// which leaves four of sixteen registers for the factors.
constexpr int tileRows = 3, tileWidth = 4;
constexpr int streams = KeyRun::streams;

/// The sums of four vectors' lanes.
QFUSE_INLINE Quad sumEach(const Floats (&sums)[4]) {
  Quad folded[4];
  QFUSE_UNROLL
  for (int i = 0; i < 4; ++i) {
    Quad quads[lanes / 4];
    std::memcpy(quads, &sums[i], sizeof(Floats));
    folded[i] = quads[0];
    QFUSE_UNROLL
    for (int q = 1; q < lanes / 4; ++q)
      folded[i] += quads[q];
  }
  auto addNeighbours = [](Quad a, Quad b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) +
           __builtin_shufflevector(a, b, 1, 3, 5, 7);
  };
  return addNeighbours(addNeighbours(folded[0], folded[1]),
                       addNeighbours(folded[2], folded[3]));
}

/// Calls `body` with the first row and, as a constant, the height of each tile.
template <typename Body>
QFUSE_INLINE void forEachRowTile(int64_t rows, Body body) {
  int64_t row = 0;
  for (; row + tileRows <= rows; row += tileRows)
    body(row, std::integral_constant<int, tileRows>());
  if (rows - row == 2)
    body(row, std::integral_constant<int, 2>());
  else if (rows - row == 1)
    body(row, std::integral_constant<int, 1>());
}

template <int Rows>
QFUSE_INLINE void scoreTile(const KeyRun &run, int64_t row,
                            const int64_t (&picks)[streams]) {
  const float *queries = run.queries + row * run.depth;
  Floats sums[Rows][streams] = {};
  forEachVector(run.depth, [&](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats factors[Rows];
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r)
      factors[r] = load(queries + r * run.depth + i, count);
    QFUSE_UNROLL
    for (int k = 0; k < streams; ++k) {
      Floats key = load(run.keys + picks[k] * run.keyStride + i, count);
      QFUSE_UNROLL
      for (int r = 0; r < Rows; ++r)
        addProduct(sums[r][k], factors[r], key);
    }
  });
  QFUSE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    Quad scores = sumEach(sums[r]);
    QFUSE_UNROLL
    for (int k = 0; k < streams; ++k)
      run.scores[(row + r) * run.pitch + picks[k]] = scores[k];
  }
}

void scoreKeys(const KeyRun &run) {
  int64_t span = (run.count + streams - 1) / streams;
  for (int64_t step = 0; step < span; ++step) {
    // Past the run's end, the last key is scored again.
    int64_t picks[streams];
    QFUSE_UNROLL
    for (int k = 0; k < streams; ++k)
      picks[k] = lesser(k * span + step, run.count - 1);
    forEachRowTile(run.rows, [&](int64_t row, auto height) QFUSE_INLINE_LAMBDA {
      scoreTile<height>(run, row, picks);
    });
  }
}

/// Some values, which are added to the sums in memory together.
struct Picks {
  static constexpr int depth = 2, most = streams * depth;
  int64_t keys[most];
  int count = 0;
};

/// `count` is the number of lanes of each vector that are in use.
template <int Rows, int Vectors>
QFUSE_INLINE void weighTile(const KeyRun &run, const Picks &picks, int64_t row,
                            int64_t column, int64_t count, float *out,
                            int64_t stride) {
  const float *weights = run.scores + row * run.pitch;
  out += row * stride + column;
  Floats sums[Rows][Vectors];
  QFUSE_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i)
    sums[i / Vectors][i % Vectors] =
        load(out + i / Vectors * stride + i % Vectors * lanes, count);
  auto add = [&](int64_t k) QFUSE_INLINE_LAMBDA {
    const float *values = run.values + k * run.valueStride + column;
    Floats factors[Rows];
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r)
      factors[r] = splat(weights[r * run.pitch + k]);
    QFUSE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      Floats value = load(values + v * lanes, count);
      QFUSE_UNROLL
      for (int r = 0; r < Rows; ++r)
        addProduct(sums[r][v], factors[r], value);
    }
  };
  if (Vectors > 1 && picks.count == Picks::most) {
    QFUSE_UNROLL
    for (int64_t k : picks.keys)
      add(k);
  } else {
    QFUSE_NO_UNROLL
    for (int pick = 0; pick < picks.count; ++pick)
      add(picks.keys[pick]);
  }
  QFUSE_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i)
    store(out + i / Vectors * stride + i % Vectors * lanes,
          sums[i / Vectors][i % Vectors], count);
}

void prefetchValues(const KeyRun &run, int64_t step) {
  int64_t span = (run.count + streams - 1) / streams;
  for (int64_t k = step; step < span && k < run.count; k += span)
    for (int64_t i = 0; i < run.valueSize; i += 16)
      __builtin_prefetch(run.values + k * run.valueStride + i, 0, 2);
}

void weighValues(const KeyRun &given, float *out, int64_t stride) {
  // The compiler cannot know that storing vectors leaves the record alone.
  const KeyRun run = given;
  for (int64_t row = 0; row < run.rows; ++row)
    std::memset(out + row * stride, 0, run.valueSize * sizeof(float));
  constexpr int64_t width = tileWidth * lanes;
  int64_t span = (run.count + streams - 1) / streams;
  for (int64_t step = 0; step < span; step += Picks::depth) {
    Picks picks;
    for (int64_t i = step; i < lesser(step + Picks::depth, span); ++i)
      for (int64_t k = i; k < run.count; k += span)
        picks.keys[picks.count++] = k;
    forEachRowTile(run.rows, [&](int64_t row, auto height) QFUSE_INLINE_LAMBDA {
      int64_t column = 0;
      for (; column + width <= run.valueSize; column += width)
        weighTile<height, tileWidth>(run, picks, row, column, lanes, out,
                                     stride);
      for (; column < run.valueSize; column += lanes)
        weighTile<height, 1>(run, picks, row, column,
                             lesser(lanes, run.valueSize - column), out,
                             stride);
    });
  }
}

/// The compiler vectorizes this with the shuffles that the width needs.
template <int TableStep>
void rotateNeighbours(const float *__restrict in,
                      const float *__restrict cosine,
                      const float *__restrict sine, float *__restrict out,
                      int64_t pairs) {
  for (int64_t i = 0; i < pairs; ++i) {
    int64_t first = i * TableStep, second = first + TableStep - 1;
    float a = in[2 * i], b = in[2 * i + 1];
    out[2 * i] = a * cosine[first] - b * sine[first];
    out[2 * i + 1] = b * cosine[second] + a * sine[second];
  }
}

void rotate(const Rotation &rotation) {
  const float *in = rotation.in, *cosine = rotation.cosine,
              *sine = rotation.sine;
  float *out = rotation.out;
  int64_t pairs = rotation.pairs, second = rotation.perPair ? 0 : pairs;
  if (rotation.interleaved)
    return (rotation.perPair
                ? rotateNeighbours<1>
                : rotateNeighbours<2>)(in, cosine, sine, out, pairs);
  forEachVector(pairs, [=](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats a = load(in + i, count), b = load(in + pairs + i, count);
    store(out + i, a * load(cosine + i, count) - b * load(sine + i, count),
          count);
    store(out + pairs + i,
          b * load(cosine + second + i, count) +
              a * load(sine + second + i, count),
          count);
  });
}

template <bool Multiplies>
void combine(const float *lhs, const float *rhs, float *out, int64_t length) {
  forEachVector(length, [=](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats a = load(lhs + i, count), b = load(rhs + i, count);
    store(out + i, Multiplies ? a * b : a + b, count);
  });
}

} // namespace

void addDecoderRoutines(Routines &table) {
  table.decoder = {scoreKeys, prefetchValues, weighValues,
                   rotate,    combine<false>, combine<true>};
}

} // namespace qfuse::rt::QFUSE_ISA
