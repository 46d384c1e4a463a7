//===- LongSums.h - Sums that do not drift ----------------------*- C++ -*-===//
//
// A float that takes millions of terms one by one rounds each of them against
// an ever larger sum, and drifts. So an output holds only its latest terms.
// Now and then they move to a total on the stack, and the rounding error of
// that addition stays behind in the output. This is Kahan's compensated
// summation, applied to blocks of terms so that the inner loop is unchanged.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_TRANSFORMS_LOOPS_LONGSUMS_H
#define QFUSE_LIB_TRANSFORMS_LOOPS_LONGSUMS_H

#include "LoopNest.h"

namespace mlir::qfuse {

/// Emits the code that keeps the float sums of one loop nest accurate.
class LongSums {
public:
  /// How many terms an output may take before they move to its total. Even
  /// equal terms, whose errors all have one sign, then lose at most 3e-5.
  static constexpr int64_t kMostPendingTerms = 1024;

  /// Allocates the totals on the stack, at the insertion point. `extents` are
  /// those of the nest's loops, as the outlined function sees them.
  LongSums(RuntimeBuilder &b, const LoopNest &nest, ArrayRef<Value> extents);

  /// True if the nest has no sum that could be long.
  bool empty() const { return sums.empty(); }

  /// Clears the totals, before the first term of a task.
  void start(const Row &row);

  /// Notes that each output has taken up to `terms` more terms, and moves them
  /// to the totals when there are enough.
  void count(const Row &row, Value terms);

  /// Adds the totals to the outputs, after the last term of a task.
  void finish(const Row &row);

private:
  /// Builds `body` for the address of each output element and of its total.
  void forEach(const Row &row,
               function_ref<void(Type type, Value output, Value total)> body);

  struct Sum {
    size_t access;
    Value totals;
  };

  RuntimeBuilder &b;
  SmallVector<Sum, 1> sums;
  /// Whether the sums turn out to be long, and the address of the number of
  /// terms that the outputs hold.
  Value isLong, pending;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_LOOPS_LONGSUMS_H
