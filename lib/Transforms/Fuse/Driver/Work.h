//===- Work.h - What an op computes, roughly --------------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_WORK_H
#define QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_WORK_H

#include "mlir/IR/Operation.h"

namespace mlir::qfuse {

/// The kinds of arithmetic in an op, whichever dialect it is of. For a linalg
/// op or a `qfuse.map` they are those of its body, in no order.
struct Work {
  explicit Work(Operation *op);

  bool isProduct = false;
  /// A fused op, or a layer, past which no search goes.
  bool isLayer = false;
  /// Each element of the result comes from one element of each operand.
  bool isElementwise = false;
  bool exponentiates = false, takesLogarithm = false;
  bool squares = false, takesRoot = false;
  bool multiplies = false, divides = false;
  bool reduces = false, rounds = false, transposes = false;

private:
  void add(Operation *op);
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_WORK_H
