//===- Views.h - Symbolic strided views -------------------------*- C++ -*-===//

#ifndef QFUSE_LIB_CONVERSION_QFUSETORT_VIEWS_H
#define QFUSE_LIB_CONVERSION_QFUSETORT_VIEWS_H

#include "qfuse/Dialect/QFuse/Analysis/Extents.h"
#include "qfuse/Dialect/QFuseRT/IR/QFuseRTOps.h"

#include <memory>

namespace mlir::qfuse {

/// An extent, a stride or an offset: to reason about, and in the IR.
struct Quantity {
  Extent extent;
  OpFoldResult value;

  bool operator==(const Quantity &other) const {
    return extent == other.extent;
  }
  bool is(int64_t constant) const { return extent == Extent(constant); }
};
using Quantities = SmallVector<Quantity, 4>;

/// A row-major tensor. Each kernel that writes a part of it gives it a new
/// `tensor`, which all its views then read.
struct Storage {
  Value tensor;
  Quantities shape;
};

struct View {
  std::shared_ptr<Storage> storage;
  Quantity offset;
  Quantities sizes, strides;
  /// Whether a stride may turn out to be 0.
  bool repeats = false;

  View transpose(ArrayRef<int64_t> permutation) const;

  /// True if the view may be large, and its rows run across those in memory.
  /// Walking it row by row would then miss the cache at every element.
  bool isLargeTranspose() const;
};

/// Builds views, and the index arithmetic they need. It computes each distinct
/// quantity once, so it must be moved forwards through a block.
class ViewBuilder : public ImplicitLocOpBuilder {
public:
  explicit ViewBuilder(Operation *root)
      : ImplicitLocOpBuilder(root->getLoc(), root->getContext()) {}

  /// Runs `visit` for a block; what it computes is forgotten afterwards.
  void withScope(function_ref<void()> visit);

  Quantity getConstant(int64_t value);
  Quantity getQuantity(OpFoldResult index);
  Quantity getExtent(Value tensor, int64_t axis);
  Quantity add(const Quantity &lhs, const Quantity &rhs);
  Quantity multiply(const Quantity &lhs, const Quantity &rhs);

  /// The extents of a result, computed without it.
  Quantities getResultSizes(OpResult result);

  void requireEqual(const Quantity &lhs, const Quantity &rhs,
                    const Twine &message);
  void requireNonNegative(const Quantity &value, const Twine &message);

  View getWhole(Value tensor);
  View allocate(Type elementType, const Quantities &shape);

  View slice(View view, int64_t axis, const Quantity &offset,
             const Quantity &size, const Quantity &step);

  /// These two check at run time what the op of their name requires.
  View broadcast(const View &view, const Quantities &sizes);
  void checkReshape(const View &view, const Quantities &sizes);

  /// Gives nothing if the strides cannot express the new shape. That never
  /// happens to a dense view.
  std::optional<View> reshape(const View &view, const Quantities &sizes);

  static bool isDense(const View &view);

  /// Nothing if the view is just its storage.
  std::optional<rt::Layout> getLayout(const View &view);

  Value materialize(const View &view);

private:
  Quantity intern(const Extent &extent, function_ref<OpFoldResult()> build);
  Value getValue(const Quantity &quantity);

  /// Sets the strides of the axes [begin, end) to row-major ones.
  void pack(View &view, size_t begin, size_t end, Quantity innermost);
  View getWhole(Value tensor, const Quantities &shape);

  ExtentAnalysis analysis;
  std::map<Extent, OpFoldResult> known;
  /// The keys of `known`, in order of arrival.
  SmallVector<Extent> history;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_CONVERSION_QFUSETORT_VIEWS_H
