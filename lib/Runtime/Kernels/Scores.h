//===- Scores.h - Steps and softmax on rows of scores -----------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_SCORES_H
#define QFUSE_RUNTIME_KERNELS_SCORES_H

#include "Core/Call.h"

#include <optional>

namespace qfuse::rt {

/// The keys `steps`, `nan_to_zero`, `masked_to_zero` and `by_logsumexp`.
struct ScoreAttributes {
  enum class Kind { Scale, Add, Keep, Causal, Tanh, Round };
  struct Step {
    Kind kind;
    float fill;
  };
  static constexpr size_t mostSteps = 64;

  ScoreAttributes() = default;
  explicit ScoreAttributes(Spec &spec);

  std::vector<Step> steps;
  bool nanToZero = false, maskedToZero = false, byLogSumExp = false;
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

/// What the steps do to the keys of some queries. plain <= visible <= open.
struct KeyRanges {
  /// The scores before this key are only multiplied by Scores::plainFactor.
  int64_t plain;
  /// The raw scores from here on do not matter, and may hold anything.
  int64_t visible;
  /// From here on the steps give at most `hidden`.
  int64_t open;
  float hidden;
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

  /// Reads each distinct row of the masks once, for `rangesOf`. Returns whether
  /// a bound on the scores would let it leave out more keys.
  bool surveyMasks(Call &call);

  /// `largestScore` bounds the magnitude of these queries' raw scores.
  KeyRanges rangesOf(int64_t matrix, int64_t firstQuery, int64_t queries,
                     double largestScore) const;

  /// Applies the steps to rows of raw scores, `stride` apart, and turns them
  /// into exponentials. If `plainLargest` is given, the caller has scaled the
  /// plain scores, and it holds a vector for each row whose largest lane is the
  /// largest of them. Safe from any thread.
  void exponentiate(int64_t matrix, int64_t firstQuery, int64_t queries,
                    float *rows, int64_t stride, Exponentials *results,
                    const KeyRanges &ranges,
                    const float *plainLargest = nullptr) const;

  /// Applies the steps to the raw scores of one query, for the keys from
  /// `first` to `end`, and returns the largest that is not NaN.
  float applyTo(float *part, int64_t matrix, int64_t query, int64_t first,
                int64_t end) const;

  /// What turns exponentials that are relative to `largest` into probabilities.
  float factorOf(int64_t matrix, float largest, float sum) const;

  /// Turns a row of exponentials into all its probabilities.
  void normalize(float *row, const Exponentials &exponentials) const;

  /// Set by `surveyMasks`.
  float plainFactor = 1;
  /// If not null, one more score for each of `heads`, whose value is 0.
  const float *sinks = nullptr;
  int64_t heads = 1;

private:
  struct Step : ScoreAttributes::Step {
    /// [..., queries, keys]; f32, or bytes for a mask. Its rows are dense or
    /// repeat one value.
    View operand;
    /// For a causal step.
    int64_t offset;
    /// For a surveyed mask, [..., queries, 2]: the first key of each row that
    /// it changes, and the key from which it hides them all.
    View limits;
  };

  static View surveyMask(Call &call, const Step &step);
  float applySteps(float *row, int64_t first, int64_t end, int64_t query,
                   const char *const *operands) const;
  const char *rowOf(const Step &step, int64_t matrix, int64_t query) const;

  std::vector<Step> steps;
  int64_t keys;
  bool nanToZero, maskedToZero, byLogSumExp;
  /// Whether the steps are masks and at most one uniform scale.
  bool onlyMasks = false;
  /// If they are uniform scales and then an additive mask, a bound on the
  /// scales' product.
  std::optional<double> largestScale;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_SCORES_H
