//===- Guards.h - Matchers and guards that fusions share --------*- C++ -*-===//
//
// Guards.td gives them to DRR patterns, and Guards.pdll to PDLL patterns.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_DIALECT_QFUSE_TRANSFORMS_GUARDS_H
#define QFUSE_DIALECT_QFUSE_TRANSFORMS_GUARDS_H

#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

namespace mlir::qfuse {

/// True if one operand, at most, reads `value`'s elements. `tensor.dim` does
/// not.
bool hasOneReader(Value value);

/// True if `value` is a constant, or a transpose of one.
bool isConstant(Value value);

/// True if all of `value`'s elements are one constant.
bool isUniform(Value value);

/// True if `value` is a constant whose elements are all `number`, rounded to
/// their type.
bool isNumber(Value value, double number);

/// The one axis along which `value` varies; nothing if there are none or more.
std::optional<int64_t> getVectorAxis(Value value);

/// True if `vector` holds one element for each index of `tensor`'s `axis`, and
/// has extent 1 on its other axes. A negative axis counts from the end.
bool isVectorAlong(Value vector, Value tensor, int64_t axis);

/// True if the ranks are equal and not 0.
bool haveSameRank(Value lhs, Value rhs);

/// True if `reduce` is of `kind` and reduces exactly one axis.
bool isReduction(ReduceOp reduce, ReduceKind kind);

/// Accepts if nothing but the ops that define `users` reads `value`. `what` is
/// the reason's subject, such as "the norm's result".
Verdict isOnlyUsedBy(Value value, ValueRange users, StringRef what);

/// Accepts unless `value` is f64 or statically empty, which no kernel takes.
Verdict hasKernel(Value value);

/// Accepts if broadcasting `operand` with `tensor` provably keeps the latter's
/// shape.
Verdict fitsInto(Value operand, Value tensor, StringRef what);

/// Accepts if `isNumber`, or if the constant is `number` cut to six digits.
Verdict isAbout(Value value, double number, StringRef what);

/// `value`, which varies along one axis at most, as a vector.
Value createVector(PatternRewriter &rewriter, Value value);

/// What a clamp, sigmoid, tanh or activation op computes.
ActivationAttr getActivation(Operation *op);

/// Gives `fresh`, which has no users yet, the type of the value that it
/// replaces.
Value typedLike(Value fresh, Value replaced);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_TRANSFORMS_GUARDS_H
