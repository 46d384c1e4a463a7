//===- Decoder.cpp - The inner loops of decoders' kernels -----------------===//

#include "Microkernels/Decoder.h"
#include "Microkernels/Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

/// A tile of sums is three queries by four keys, or by four vectors of a value,
/// which leaves four of sixteen registers for the factors.
constexpr int tileRows = 3, tileWidth = 4;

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

/// A row of scores has room for whole tiles. Past the run's end, the last key
/// stands in.
template <int Rows>
QFUSE_INLINE void scoreTile(const KeyRun &run, int64_t row, int64_t first) {
  const float *queries = run.queries + row * run.depth, *keys[tileWidth];
  QFUSE_UNROLL
  for (int k = 0; k < tileWidth; ++k)
    keys[k] = run.keys + lesser(first + k, run.count - 1) * run.keyStride;
  Floats sums[Rows][tileWidth] = {};
  forEachVector(run.depth, [&](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats factors[Rows];
    QFUSE_UNROLL
    for (int r = 0; r < Rows; ++r)
      factors[r] = load(queries + r * run.depth + i, count);
    QFUSE_UNROLL
    for (int k = 0; k < tileWidth; ++k) {
      Floats key = load(keys[k] + i, count);
      QFUSE_UNROLL
      for (int r = 0; r < Rows; ++r)
        addProduct(sums[r][k], factors[r], key);
    }
  });
  QFUSE_UNROLL
  for (int r = 0; r < Rows; ++r)
    storeAs(run.scores + (row + r) * run.pitch + first, sumEach(sums[r]));
}

QFUSE_INLINE void prefetchRow(const float *row, int64_t length) {
  for (int64_t i = 0; i < length; i += 16)
    __builtin_prefetch(row + i, 0, 2);
}

void scoreKeys(const KeyRun &given) {
  // The compiler cannot know that a store of scores leaves the record alone.
  const KeyRun run = given;
  constexpr int64_t ahead = 8;
  for (int64_t first = 0; first < run.count; first += tileWidth) {
    for (int64_t k = first; k < lesser(first + tileWidth, run.count); ++k) {
      prefetchRow(run.keys + lesser(k + ahead, run.count - 1) * run.keyStride,
                  run.depth);
      prefetchRow(run.values + k * run.valueStride, run.valueSize);
    }
    int64_t row = 0;
    for (; row + tileRows <= run.rows; row += tileRows)
      scoreTile<tileRows>(run, row, first);
    if (run.rows - row == 2)
      scoreTile<2>(run, row, first);
    else if (run.rows - row == 1)
      scoreTile<1>(run, row, first);
  }
}

/// `count` is the number of lanes of each vector that are in use.
template <int Rows, int Vectors>
QFUSE_INLINE void weighTile(const KeyRun &run, const float *weights,
                            int64_t column, int64_t count, float *out,
                            int64_t stride) {
  Floats sums[Rows][Vectors] = {};
  const float *values = run.values + column;
  QFUSE_NO_UNROLL
  for (int64_t k = 0; k < run.count; ++k, values += run.valueStride) {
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
  }
  QFUSE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    QFUSE_UNROLL
    for (int v = 0; v < Vectors; ++v)
      store(out + r * stride + column + v * lanes, sums[r][v], count);
  }
}

template <int Rows>
void weighRows(const KeyRun &run, int64_t row, float *out, int64_t stride) {
  const float *weights = run.scores + row * run.pitch;
  out += row * stride;
  constexpr int width = tileWidth * lanes;
  int64_t column = 0;
  for (; column + width <= run.valueSize; column += width)
    weighTile<Rows, tileWidth>(run, weights, column, lanes, out, stride);
  for (; column < run.valueSize; column += lanes)
    weighTile<Rows, 1>(run, weights, column,
                       lesser(lanes, run.valueSize - column), out, stride);
}

void weighValues(const KeyRun &run, float *out, int64_t stride) {
  int64_t row = 0;
  for (; row + tileRows <= run.rows; row += tileRows)
    weighRows<tileRows>(run, row, out, stride);
  if (run.rows - row == 2)
    weighRows<2>(run, row, out, stride);
  else if (run.rows - row == 1)
    weighRows<1>(run, row, out, stride);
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

extern const DecoderRoutines decoderTable = {scoreKeys, weighValues, rotate,
                                             combine<false>, combine<true>};

} // namespace qfuse::rt::QFUSE_ISA
