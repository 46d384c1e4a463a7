//===- RelativePositions.h - Attention's terms for distances ----*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_RELATIVEPOSITIONS_H
#define QFUSE_RUNTIME_KERNELS_RELATIVEPOSITIONS_H

#include "Core/Call.h"

namespace qfuse::rt {

/// A table with a row for each distance from a query to a key. Models pad a
/// short table with zeros, so only the rows between those are multiplied.
class DistanceTable {
public:
  /// `out` is the result of attention, with an axis of heads.
  DistanceTable(Call &call, const View &operand, const View &out,
                int64_t columns);

  /// Adds to each score of one query its product with the key's row.
  void addToScores(int64_t matrix, int64_t query, const float *vector,
                   float *scores) const;

  /// Adds the rows, weighed by the probabilities of one query, to `result`.
  void addToResult(int64_t matrix, int64_t query, const float *probabilities,
                   float *result) const;

private:
  const float *rowOf(int64_t matrix, int64_t query, int64_t key) const;

  /// The keys of a query whose rows may be other than zeros.
  std::pair<int64_t, int64_t> keysOf(int64_t query) const;

  View table, out;
  int64_t length, columns;
  /// The rows from `first` up to `end` hold all that is not zero.
  int64_t first, end = 0;
};

struct RelativePositions {
  DistanceTable keys, values;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_RELATIVEPOSITIONS_H
