//===- Reductions.h - The parts of a body that accumulates ------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_LINALG_REDUCTIONS_H
#define QFUSE_LIB_FRONTEND_LINALG_REDUCTIONS_H

#include "Body.h"

namespace mlir::qfuse::raising {

/// How a body folds one more term into its accumulator.
struct Combiner {
  ReduceKind kind;
  bool isUnsigned = false;
  bool ignoresNaN = false;
  Operation *op = nullptr;
  Value term = nullptr;
};

/// A tensor, and what its axes run over.
struct Placed {
  Value tensor;
  Space space;
};

/// The subscripts `position * stride + tap * dilation` of one operand.
struct Window {
  Space operand, subscripts, positions, taps;
  SmallVector<int64_t> extents, strides, dilations;
};

inline Space join(std::initializer_list<ArrayRef<AffineExpr>> parts) {
  Space space;
  for (ArrayRef<AffineExpr> part : parts)
    llvm::append_range(space, part);
  return space;
}

/// The loops, or one axis of extent 1 if there are none.
inline Space orUnit(Space loops) { return loops.empty() ? Space(1) : loops; }

inline SmallVector<OpFoldResult> getExtents(Body &body, const Space &loops) {
  return llvm::map_to_vector(
      loops, [&](AffineExpr loop) { return body.getExtent(loop); });
}

std::optional<Window> findWindow(Body &body);

Placed raiseConv(Raiser &b, Body &body, std::pair<Value, Value> factors,
                 const Window &window, const Space &output);

/// A sum is raised as an average; the caller multiplies it.
Placed raisePool(Raiser &b, Body &body, const Combiner &combiner,
                 const Window &window);

} // namespace mlir::qfuse::raising

#endif // QFUSE_LIB_FRONTEND_LINALG_REDUCTIONS_H
