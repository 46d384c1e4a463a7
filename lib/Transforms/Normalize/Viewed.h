//===- Viewed.h - Following axes through views ------------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_NORMALIZE_VIEWED_H
#define QFUSE_LIB_TRANSFORMS_NORMALIZE_VIEWED_H

#include "Matchers.h"
#include "Normalize.h"

namespace mlir::qfuse {

/// A tensor, as what transposes and axes of extent 1 have made of another.
struct Viewed {
  explicit Viewed(Value tensor) : source(tensor) {
    for (auto [axis, extent] :
         llvm::enumerate(getTensorType(tensor).getShape()))
      axes.push_back(extent == 1 ? -1 : static_cast<int64_t>(axis));
    constexpr int kMostViews = 8;
    for (int count = 0; count < kMostViews; ++count) {
      std::optional<SmallVector<int64_t>> step;
      if (auto transpose = source.getDefiningOp<TransposeOp>()) {
        step = llvm::to_vector(transpose.getPermutation());
        changesLayout |= isLayoutChange(transpose);
      } else if (auto reshape = source.getDefiningOp<ReshapeOp>()) {
        step = getKeptAxes(reshape);
      }
      if (!step)
        break;
      for (int64_t &axis : axes)
        axis = axis < 0 ? axis : (*step)[axis];
      isShared |= !hasOneReader(source);
      views.push_back(source.getDefiningOp());
      source = views.back()->getOperand(0);
    }
    isShared |= !hasOneReader(source);
  }

  /// The same views of `other`, which has the source's shape.
  Value apply(PatternRewriter &rewriter, Value other) const {
    for (Operation *view : llvm::reverse(views)) {
      SmallVector<Value> operands = view->getOperands();
      operands[0] = other;
      other = rebuild(rewriter, view, operands);
    }
    return other;
  }

  Value source;
  /// From the last to the first.
  SmallVector<Operation *> views;
  /// The source's axis for each of the tensor's, or -1 for one of extent 1.
  SmallVector<int64_t> axes;
  bool isShared = false, changesLayout = false;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_NORMALIZE_VIEWED_H
