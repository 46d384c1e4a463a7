//===- Formulas.h - Functions as arithmetic that vectorizes -----*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_LOOPS_FORMULAS_H
#define QFUSE_LIB_TRANSFORMS_LOOPS_FORMULAS_H

#include "mlir/IR/Operation.h"

namespace mlir::qfuse {

/// Replaces `op` if it is a function of f32 or narrower floats for which LLVM
/// would call libm on each element, and upstream has no formula that is both
/// fast and accurate for every argument. The new ops may include `math.log1p`.
void expandToFormula(Operation *op);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_LOOPS_FORMULAS_H
