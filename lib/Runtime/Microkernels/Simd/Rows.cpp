//===- Rows.cpp - The inner loops of softmax and layer norm ---------------===//

#include "Microkernels/Simd/Bytes.h"
#include "Microkernels/Simd/Math.h"
#include "Microkernels/Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

/// Folds `value(offset, count)` over a row, in four chains so that each need
/// not wait for the last. Lanes beyond the row count as `identity`.
template <typename Value, typename Combine>
QFUSE_INLINE Floats fold(int64_t length, float identity, Value value,
                         Combine combine) {
  Floats none = splat(identity), chains[4] = {none, none, none, none};
  int64_t i = 0;
  QFUSE_NO_UNROLL
  for (; i + 4 * lanes <= length; i += 4 * lanes) {
    QFUSE_UNROLL
    for (int c = 0; c < 4; ++c)
      chains[c] = combine(value(i + c * lanes, lanes), chains[c]);
  }
  QFUSE_NO_UNROLL
  for (; i + lanes <= length; i += lanes)
    chains[0] = combine(value(i, lanes), chains[0]);
  if (i < length)
    chains[1] = combine(firstLanes(length - i) ? value(i, length - i) : none,
                        chains[1]);
  return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
}

/// Adds up `sumOfPart(first, count)` in f64, over parts so short that their own
/// sums do not drift.
template <typename Part>
QFUSE_INLINE float sumInParts(int64_t length, Part sumOfPart) {
  constexpr int64_t part = longestPlainSum * 4;
  double total = 0;
  for (int64_t first = 0; first < length; first += part)
    total += sumOfPart(first, lesser(part, length - first));
  return total;
}

template <typename Value>
QFUSE_INLINE float sumOver(int64_t length, Value value) {
  return sumInParts(length, [=](int64_t first, int64_t some) {
    return sumOf(fold(
        some, 0,
        [=](int64_t i, int64_t count) { return value(first + i, count); },
        [](Floats a, Floats b) { return a + b; }));
  });
}

/// Ignores NaN.
template <typename Value>
QFUSE_INLINE float maxOver(int64_t length, Value value) {
  return maxOf(fold(length, -infinity, value,
                    [](Floats a, Floats b) { return max(a, b); }));
}

float scaleAdd(float *row, int64_t length, float factor, const float *addend) {
  if (!addend)
    return maxOver(length, [=](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
      Floats x = load(row + i, count) * factor;
      store(row + i, x, count);
      return x;
    });
  return maxOver(length, [=](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats x = load(row + i, count) * factor;
    x += load(addend + i, count);
    store(row + i, x, count);
    return x;
  });
}

void fill(float *row, int64_t length, float value) {
  if (length < lanes)
    return store(row, splat(value), length);
  for (int64_t i = 0; i < length - lanes; i += lanes)
    store(row + i, splat(value));
  store(row + length - lanes, splat(value));
}

void keep(float *row, int64_t length, const uint8_t *mask, float fill) {
  int64_t i = 0;
  for (; i + lanes <= length; i += lanes)
    store(row + i, widen<uint8_t>(mask + i) == 0 ? splat(fill) : load(row + i));
  for (; i < length; ++i)
    if (!mask[i])
      row[i] = fill;
}

void roundToGrid(float *row, int64_t length, float step, float lowest) {
  withDivisor(step, [=](auto quotientOf) QFUSE_INLINE_LAMBDA {
    forEachVector(length, [=](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
      Floats x = max(quotientOf(load(row + i, count)), splat(lowest));
      x = (min(x, splat(lowest + 255)) + roundingBias) - roundingBias;
      store(row + i, x * step, count);
    });
  });
}

float largestOf(const float *row, int64_t length) {
  return maxOver(
      length, [=](int64_t i, int64_t count) { return load(row + i, count); });
}

int64_t leadingZeros(const float *row, int64_t length) {
  int64_t i = 0;
  while (i + lanes <= length && allSet(load(row + i) == 0))
    i += lanes;
  while (i < length && row[i] == 0)
    ++i;
  return i;
}

int64_t liveLength(const float *row, int64_t length, float largest) {
  auto isDead = [=](int64_t i) { return row[i] - largest <= expUnderflow; };
  if (!length || !isDead(length - 1))
    return length;
  for (; length >= 4 * lanes; length -= 4 * lanes) {
    Ints dead = ~Ints{};
    QFUSE_UNROLL
    for (int v = 1; v <= 4; ++v)
      dead &= load(row + length - v * lanes) - largest <= expUnderflow;
    if (!allSet(dead))
      break;
  }
  while (length && isDead(length - 1))
    --length;
  return length;
}

QFUSE_INLINE float exponentiatePart(float *row, int64_t length, float largest) {
  Floats sum = {};
  for (; length >= 4 * lanes; length -= 4 * lanes, row += 4 * lanes) {
    auto e = expNegative(Several<4>::from(
        [=](int i) { return load(row + i * lanes) - largest; }));
    e.store(row);
    sum += (e.v[0] + e.v[1]) + (e.v[2] + e.v[3]);
  }
  forEachVector(length, [&](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats e = expNegative(load(row + i, count) - largest);
    store(row + i, e, count);
    sum += firstLanes(count) ? e : Floats{};
  });
  return sumOf(sum);
}

float exponentiate(float *row, int64_t length, float largest) {
  return sumInParts(length,
                    [=](int64_t first, int64_t count) QFUSE_INLINE_LAMBDA {
                      return exponentiatePart(row + first, count, largest);
                    });
}

template <bool Pairs>
float largestMagnitude(const float *row, int64_t length) {
  // As integers, magnitudes keep their order and NaN lies above them all.
  auto larger = [](Floats a, Floats b) { return (Ints)a > (Ints)b ? a : b; };
  auto magnitude = [=](int64_t i, int64_t count) {
    Floats x = load(row + i, count);
    if constexpr (Pairs)
      return larger((Floats)((Ints)x & 0x7FFF0000), abs(fromBF16((Ints)x)));
    return abs(x);
  };
  Ints bits = (Ints)fold(length, 0, magnitude, larger);
  int32_t largest = 0;
  for (int i = 0; i < lanes; ++i)
    largest = bits[i] > largest ? bits[i] : largest;
  return loadAs<float>(&largest);
}

void widenBounds(const float *values, int64_t rows, int64_t columns,
                 int64_t stride, float *bounds) {
  Floats low = splat(bounds[0]), high = splat(bounds[1]);
  Ints ordered = low == low;
  auto widen = [&](Floats a, Floats b) QFUSE_INLINE_LAMBDA {
    low = min(min(a, b), low);
    high = max(max(a, b), high);
    ordered &= (a == a) & (b == b);
  };
  for (; rows; --rows, values += stride) {
    int64_t c = 0;
    for (; c + 2 * lanes <= columns; c += 2 * lanes)
      widen(load(values + c), load(values + c + lanes));
    forEachVector(columns - c,
                  [&](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
                    Floats x = firstLanes(count) ? load(values + c + at, count)
                                                 : splat(values[0]);
                    widen(x, x);
                  });
  }
  bounds[0] = allSet(ordered) ? -maxOf(-low) : __builtin_nanf("");
  bounds[1] = allSet(ordered) ? maxOf(high) : __builtin_nanf("");
}

void normalize(const float *in, float *out, int64_t length, const float *scale,
               const float *bias, float epsilon, bool rms) {
  auto value = [=](int64_t i, int64_t count) { return load(in + i, count); };
  float mean = rms ? 0 : sumOver(length, value) / length;
  // A long sum's rounding can be large beside the deviations, whose sum is not.
  if (!rms && length > longestPlainSum && __builtin_isfinite(mean))
    mean +=
        sumOver(length, [=](int64_t i,
                            int64_t count) { return value(i, count) - mean; }) /
        length;
  float squares = sumOver(length, [=](int64_t i, int64_t count) {
    Floats deviation = value(i, count) - mean;
    return deviation * deviation;
  });
  float factor = 1 / __builtin_sqrtf(squares / length + epsilon);
  forEachVector(length, [=](int64_t i, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats x = (value(i, count) - mean) * factor;
    if (scale)
      x *= load(scale + i, count);
    if (bias)
      x += load(bias + i, count);
    store(out + i, x, count);
  });
}

} // namespace

void addRowRoutines(Routines &table) {
  table.scaleAdd = scaleAdd;
  table.fill = fill;
  table.keep = keep;
  table.roundToGrid = roundToGrid;
  table.largestOf = largestOf;
  table.leadingZeros = leadingZeros;
  table.liveLength = liveLength;
  table.exponentiate = exponentiate;
  table.largestMagnitude = largestMagnitude<false>;
  table.largestMagnitudeOfPairs = largestMagnitude<true>;
  table.widenBounds = widenBounds;
  table.normalize = normalize;
}

} // namespace qfuse::rt::QFUSE_ISA
