//===- Scores.h - Steps and softmax on rows of scores -----------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_SCORES_H
#define QFUSE_RUNTIME_KERNELS_SCORES_H

#include "Core/Call.h"

#include <optional>

namespace qfuse::rt {

/// The keys `steps`, `nan_to_zero` and `masked_to_zero`.
struct ScoreAttributes {
  enum class Kind { Scale, Add, Keep, Causal, Tanh, Round };
  struct Step {
    Kind kind;
    float fill;
  };
  static constexpr size_t mostSteps = 64;

  explicit ScoreAttributes(Spec &spec);

  std::vector<Step> steps;
  bool nanToZero, maskedToZero;
};

/// Checks the extents of attention's operands, gives them an axis of heads and
/// broadcasts them, all but grouped heads. Returns the extents of the scores.
Dims alignAttention(View &query, View &key, View &value, View &out);

/// Where the matrix of an aligned operand that serves a matrix of `out` starts,
/// in elements.
int64_t headOffset(const View &view, const View &out, int64_t matrix);

/// A row of unnormalized probabilities.
struct Exponentials {
  /// The values from here on would be 0, and were not written.
  int64_t length;
  /// What the values must be multiplied by.
  float factor;
};

/// The steps of one call, bound to their operands. The scores are seen as
/// matrices [queries][keys], numbered in the order of the leading axes.
class Scores {
public:
  /// `extents` are those of the scores. With `order`, the rows that the methods
  /// take lie along the last axis of the scores permuted so.
  Scores(Call &call, const ScoreAttributes &attributes,
         const qfuse_tensor *operands, const Dims &extents,
         const Dims &order = {});

  /// How many leading keys matter to these queries: a mask replaces the scores
  /// of the others, so they may hold anything.
  int64_t visibleKeys(int64_t matrix, int64_t firstQuery,
                      int64_t queries) const;

  /// Prepares `liveKeys`. False if it would spare nothing, or the steps are not
  /// uniform scales and then one additive mask.
  bool findLiveKeys(Call &call);

  /// How many leading keys can have a probability above 0 for these queries,
  /// given a bound on the magnitude of their raw scores.
  int64_t liveKeys(int64_t matrix, int64_t firstQuery, int64_t queries,
                   double largestScore) const;

  /// Applies the steps to rows of raw scores, `stride` apart, and turns them
  /// into exponentials. It reads only the first `live` of each, if given. Safe
  /// from any thread.
  void exponentiate(int64_t matrix, int64_t firstQuery, int64_t queries,
                    float *rows, int64_t stride, Exponentials *results,
                    std::optional<int64_t> live = std::nullopt) const;

  /// Turns a row of exponentials into all its probabilities.
  void normalize(float *row, const Exponentials &exponentials) const;

private:
  struct Step : ScoreAttributes::Step {
    /// [..., queries, keys]; f32, or bytes for a mask. Its rows are dense or
    /// repeat one value.
    View operand;
    /// For a causal step.
    int64_t offset;
  };

  float applySteps(float *row, int64_t count, int64_t query,
                   const char *const *operands) const;
  const char *rowOf(const Step &step, int64_t matrix, int64_t query) const;

  std::vector<Step> steps;
  int64_t keys;
  bool nanToZero, maskedToZero;
  /// [..., queries, 1]: the keys that the additive mask leaves to each row.
  View liveCounts;
  double largestScale = 1;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_SCORES_H
