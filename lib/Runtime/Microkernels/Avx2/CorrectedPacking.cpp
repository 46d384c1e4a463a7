//===- CorrectedPacking.cpp - Proves that 16-bit sums cannot overflow -----===//
//
// Inputs lie in [0, 255]. A sum of products therefore fits 16 bits if its
// positive weights add up to 127 at most, and its negative ones to -128.
//
//===----------------------------------------------------------------------===//

#include "Microkernels/Avx2/Corrected.h"

#include <immintrin.h>
#include <initializer_list>

namespace qfuse::rt::avx2 {

static constexpr int highestTotal = 127, lowestTotal = -128;

static __m256i loadRow(const int16_t *centered, int64_t depth) {
  return _mm256_load_si256(
      reinterpret_cast<const __m256i *>(centered + depth * centeredColumns));
}

/// A 16-bit sum takes two adjacent depths from each step of four.
static int64_t depthOfTerm(int64_t first, int term) {
  return first + term / 2 * 4 + term % 2;
}

/// Two bits for each column whose sum of `terms` from `first` could overflow.
static unsigned findOverflows(const int16_t *centered, int64_t first,
                              int terms) {
  __m256i zero = _mm256_setzero_si256(), high = zero, low = zero;
  for (int term = 0; term < terms; ++term) {
    __m256i row = loadRow(centered, depthOfTerm(first, term));
    high = _mm256_add_epi16(high, _mm256_max_epi16(row, zero));
    low = _mm256_add_epi16(low, _mm256_min_epi16(row, zero));
  }
  return _mm256_movemask_epi8(
      _mm256_or_si256(_mm256_cmpgt_epi16(high, _mm256_set1_epi16(highestTotal)),
                      _mm256_cmpgt_epi16(_mm256_set1_epi16(lowestTotal), low)));
}

int32_t chooseShortSteps(const int16_t *centered, int64_t depth,
                         bool saturating) {
  // Measured times for a row, in units of one weight with one step. A longer
  // sum that overflows tends to need more than one correction.
  struct Choice {
    int32_t shortSteps;
    double weightCost, overflowCost;
  };
  int32_t best = 1;
  double bestCost = 0;
  for (auto [shortSteps, weightCost, overflowCost] :
       {Choice{1, 1, 8}, Choice{4, 0.83, 12}, Choice{8, 0.78, 14}}) {
    if (depth % (4 * shortSteps) != 0)
      break;
    int64_t overflows = 0;
    if (shortSteps > 1 || !saturating)
      for (int64_t first = 0; first < depth; first += 4 * shortSteps)
        for (int half : {0, 2})
          overflows += __builtin_popcount(findOverflows(centered, first + half,
                                                        2 * shortSteps)) /
                       2;
    double cost =
        weightCost * depth * centeredColumns + overflowCost * overflows;
    if (shortSteps > 1 && cost >= bestCost)
      break;
    best = shortSteps;
    bestCost = cost;
  }
  return best;
}

/// Takes the largest weights out of one sum until it cannot overflow.
static Correction *relieve(int16_t *centered, int64_t first, int terms,
                           int column, Correction *next) {
  auto at = [&](int term) -> int16_t & {
    return centered[depthOfTerm(first, term) * centeredColumns + column];
  };
  while (true) {
    int high = 0, low = 0, highest = 0, lowest = 0;
    for (int term = 0; term < terms; ++term) {
      high += at(term) > 0 ? at(term) : 0;
      low += at(term) < 0 ? at(term) : 0;
      highest = at(term) > at(highest) ? term : highest;
      lowest = at(term) < at(lowest) ? term : lowest;
    }
    if (high <= highestTotal && low >= lowestTotal)
      return next;
    int term = high > highestTotal ? highest : lowest;
    *next++ = {static_cast<int32_t>(depthOfTerm(first, term)),
               static_cast<int16_t>(column), at(term)};
    at(term) = 0;
  }
}

/// Turns four rows of 16 weights into 16 columns of four bytes.
static void interleaveStep(const int16_t *centered, int64_t first,
                           int8_t *step) {
  auto pairUp = [&](int64_t depth) {
    return _mm256_or_si256(
        _mm256_and_si256(loadRow(centered, depth), _mm256_set1_epi16(0xff)),
        _mm256_slli_epi16(loadRow(centered, depth + 1), 8));
  };
  __m256i front = pairUp(first), back = pairUp(first + 2);
  __m256i low = _mm256_unpacklo_epi16(front, back);
  __m256i high = _mm256_unpackhi_epi16(front, back);
  auto *out = reinterpret_cast<__m256i *>(step);
  _mm256_store_si256(out, _mm256_permute2x128_si256(low, high, 0x20));
  _mm256_store_si256(out + 1, _mm256_permute2x128_si256(low, high, 0x31));
}

int32_t packCorrected(int16_t *centered, int64_t depth, int32_t shortSteps,
                      bool saturating, int8_t *weights,
                      Correction *corrections) {
  Correction *next = corrections;
  auto relieveAll = [&](int64_t first, int terms) {
    for (unsigned bits = findOverflows(centered, first, terms) & 0x55555555;
         bits; bits &= bits - 1)
      next = relieve(centered, first, terms, __builtin_ctz(bits) / 2, next);
  };
  if (saturating && shortSteps == 1) {
    for (int64_t first = 0; first < depth; ++first)
      relieveAll(first, 1);
  } else {
    for (int64_t first = 0; first < depth; first += 4 * shortSteps)
      for (int half : {0, 2})
        relieveAll(first + half, 2 * shortSteps);
  }
  for (int64_t first = 0; first < depth; first += 4)
    interleaveStep(centered, first, weights + first * centeredColumns);
  return next - corrections;
}

} // namespace qfuse::rt::avx2
