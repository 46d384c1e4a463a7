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

/// For loops that a result has axes for, which therefore have extents.
inline Indices getExtents(Body &body, const Space &loops) {
  Indices extents;
  for (AffineExpr loop : loops)
    extents.push_back(*body.getExtent(loop));
  return extents;
}

std::optional<Window> findWindow(Body &body);

Placed raiseConv(TensorBuilder &b, Body &body, std::pair<Value, Value> factors,
                 const Window &window, const Space &output);

/// A sum is raised as an average; the caller multiplies it.
Placed raisePool(TensorBuilder &b, Body &body, const Combiner &combiner,
                 const Window &window);

} // namespace mlir::qfuse::raising

#endif // QFUSE_LIB_FRONTEND_LINALG_REDUCTIONS_H
