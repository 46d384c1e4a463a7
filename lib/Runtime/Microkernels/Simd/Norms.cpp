//===- Norms.cpp - Loops of group norms and softmaxes ---------------------===//

#include "Microkernels/Simd/Math.h"
#include "Microkernels/Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

/// The vectors or rows that go side by side, so that no sum waits for the last.
constexpr int chains = 4;

/// Calls `body(chain, offset, count)` for each vector of a run.
template <typename Body>
QFUSE_INLINE void forEachInChains(int64_t length, Body body) {
  int64_t i = 0;
  QFUSE_NO_UNROLL
  for (; i + chains * lanes <= length; i += chains * lanes) {
    QFUSE_UNROLL
    for (int chain = 0; chain < chains; ++chain)
      body(chain, i + chain * lanes, lanes);
  }
  QFUSE_NO_UNROLL
  for (; i < length; i += lanes)
    body(0, i, lesser(lanes, length - i));
}

QFUSE_INLINE float total(const Floats (&sums)[chains]) {
  return sumOf((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

Deviations<float> measureRun(const float *in, int64_t length) {
  Floats values[chains] = {}, sums[chains] = {}, squares[chains] = {};
  forEachInChains(length,
                  [&](int chain, int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
                    values[chain] += load(in + i, count);
                  });
  float center = total(values) / length;
  forEachInChains(length,
                  [&](int chain, int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
                    Floats deviation = load(in + i, count) - center;
                    deviation = firstLanes(count) ? deviation : Floats{};
                    sums[chain] += deviation;
                    squares[chain] = fma(deviation, deviation, squares[chain]);
                  });
  return {center, total(sums), total(squares)};
}

/// Calls `body(column, values)` with Several vectors from above each other,
/// until it has seen the matrix. Memory is read along its rows.
template <typename Body>
QFUSE_INLINE void forEachStack(const float *in, int64_t stride, int64_t rows,
                               int64_t columns, Body body) {
  for (; rows >= chains; rows -= chains, in += chains * stride)
    forEachVector(columns, [=](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
      body(c, Several<chains>::from(
                  [=](int r) { return load(in + r * stride + c, count); }));
    });
  for (; rows; --rows, in += stride)
    forEachVector(columns, [=](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
      body(c, Several<1>{{load(in + c, count)}});
    });
}

void measureColumns(const float *in, int64_t stride, int64_t rows,
                    int64_t columns, Deviations<float *> to) {
  for (int64_t c = 0; c < columns; c += lanes)
    store(to.sum + c, Floats{});
  forEachStack(in, stride, rows, columns,
               [=](int64_t c, auto values) QFUSE_INLINE_LAMBDA {
                 Floats sum = -Floats{};
                 for (Floats x : values.v)
                   sum += x;
                 store(to.sum + c, load(to.sum + c) + sum);
               });
  for (int64_t c = 0; c < columns; c += lanes) {
    store(to.center + c, load(to.sum + c) / float(rows));
    store(to.sum + c, Floats{});
    store(to.squares + c, Floats{});
  }
  forEachStack(in, stride, rows, columns,
               [=](int64_t c, auto values) QFUSE_INLINE_LAMBDA {
                 Floats center = load(to.center + c);
                 Floats sum = -Floats{}, squares = -Floats{};
                 for (Floats x : values.v) {
                   sum += x - center;
                   squares = fma(x - center, x - center, squares);
                 }
                 store(to.sum + c, load(to.sum + c) + sum);
                 store(to.squares + c, load(to.squares + c) + squares);
               });
}

/// The elements that are written before the activation passes over them.
constexpr int64_t cachedElements = 2048;

void standardizeRun(const float *in, float *out, int64_t length,
                    Standardization<float> by, const Activation &activation) {
  for (int64_t first = 0; first < length; first += cachedElements) {
    int64_t some = lesser(cachedElements, length - first);
    forEachVector(some, [=](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
      Floats x = (load(in + first + i, count) - by.mean) * by.factor;
      store(out + first + i, fma(x, splat(by.scale), splat(by.bias)), count);
    });
    if (activation.kind != ActivationKind::None)
      activateRows(out + first, out + first, 1, some, some, activation);
  }
}

void standardizeColumns(const float *in, int64_t inStride, float *out,
                        int64_t outStride, int64_t rows, int64_t columns,
                        Standardization<float *> by,
                        const Activation &activation) {
  int64_t height = cachedElements / columns + 1;
  for (int64_t first = 0; first < rows; first += height) {
    int64_t some = lesser(height, rows - first);
    float *start = out;
    for (int64_t r = 0; r < some; ++r, in += inStride, out += outStride)
      forEachVector(columns, [=](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
        Floats x =
            (load(in + c, count) - load(by.mean + c)) * load(by.factor + c);
        store(out + c, fma(x, load(by.scale + c), load(by.bias + c)), count);
      });
    if (activation.kind != ActivationKind::None)
      activateRows(start, start, some, columns, outStride, activation);
  }
}

/// Ignores NaN, which reaches the sum of the exponentials anyway.
QFUSE_INLINE float largestOf(const float *in, int64_t length) {
  Floats none = splat(-infinity), best[chains] = {none, none, none, none};
  forEachInChains(length,
                  [&](int chain, int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
                    Floats x = firstLanes(count) ? load(in + i, count) : none;
                    best[chain] = max(x, best[chain]);
                  });
  return maxOf(max(max(best[0], best[1]), max(best[2], best[3])));
}

/// Adds up `term(offset, count, x - largest, exp(x - largest))` over a row.
template <typename Term>
QFUSE_INLINE double sumExponentials(const float *in, int64_t length,
                                    float largest, Term term) {
  double sum = 0;
  for (int64_t i = 0; i < length;) {
    int64_t end = lesser(length, i + chains * longestPlainSum);
    Floats part = {};
    for (; i + chains * lanes <= end; i += chains * lanes) {
      auto x = Several<chains>::from(
          [=](int v) { return load(in + i + v * lanes) - largest; });
      auto e = expNegative(x);
      e = e.from([&](int v) QFUSE_INLINE_LAMBDA {
        return term(i + v * lanes, lanes, x.v[v], e.v[v]);
      });
      part += (e.v[0] + e.v[1]) + (e.v[2] + e.v[3]);
    }
    for (; i < end; i += lanes) {
      int64_t count = lesser(lanes, end - i);
      Floats x =
          firstLanes(count) ? load(in + i, count) - largest : splat(-infinity);
      part += term(i, count, x, expNegative(x));
    }
    sum += sumOf(part);
  }
  return sum;
}

void softmax(const float *in, float *out, int64_t length) {
  auto keep = [=](int64_t i, int64_t count, Floats, Floats e)
                  QFUSE_INLINE_LAMBDA {
                    store(out + i, e, count);
                    return e;
                  };
  float factor = 1 / sumExponentials(in, length, largestOf(in, length), keep);
  forEachVector(length, [=](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
    store(out + i, load(out + i, count) * factor, count);
  });
}

void logSoftmax(const float *in, float *out, int64_t length) {
  // The maximum's own term is 1, beside which the others could vanish.
  Ints ties = {};
  auto skipTies = [&](int64_t, int64_t, Floats x, Floats e)
                      QFUSE_INLINE_LAMBDA {
                        ties -= x == 0;
                        return x == 0 ? Floats{} : e;
                      };
  float largest = largestOf(in, length);
  double rest = sumExponentials(in, length, largest, skipTies);
  float logSum = __builtin_log1pf(rest + (sumOf(toFloats(ties)) - 1));
  forEachVector(length, [=](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
    store(out + i, (load(in + i, count) - largest) - logSum, count);
  });
}

} // namespace

void addNormRoutines(Routines &table) {
  table.norms = {measureRun,         measureColumns, standardizeRun,
                 standardizeColumns, softmax,        logSoftmax};
}

} // namespace qfuse::rt::QFUSE_ISA
