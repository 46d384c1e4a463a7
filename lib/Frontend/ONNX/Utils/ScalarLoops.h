//===- ScalarLoops.h - Loops over single elements ---------------*- C++ -*-===//
//
// Some ops have no primitive, because each step depends on the one before. They
// become `scf.for` loops that read and write one element at a time.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_SCALARLOOPS_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_SCALARLOOPS_H

#include "Frontend/ONNX/Converter.h"

namespace mlir::qfuse::onnx_import {

/// The values that a loop carries from one iteration to the next.
using State = SmallVector<Value>;

/// Runs `body` for each index below `count`, and returns the last state.
State repeat(TensorBuilder &b, Index count, ValueRange first,
             function_ref<State(Index, ValueRange)> body);

/// The same, for a state of tensors of which each iteration has its own
/// elements. Threads may share such a loop.
State repeatIndependently(TensorBuilder &b, Index count, ValueRange first,
                          function_ref<State(Index, ValueRange)> body);

/// Alternates `test` and `step` for as long as `test` gives 1. `test` may
/// append values to the state, which `step` then reads and the result holds.
State repeatWhile(TensorBuilder &b, ValueRange first,
                  function_ref<Index(State &)> test,
                  function_ref<State(ValueRange)> step);

/// What `body` builds if `condition` is 1, and else `otherwise`.
State when(TensorBuilder &b, Index condition, ValueRange otherwise,
           function_ref<State()> body);

/// The positions in a vector of booleans that are true.
Value findTrue(TensorBuilder &b, Value flags);

/// Applies an integer op of the arith dialect that `Index` lacks.
template <typename Op>
Index compute(TensorBuilder &b, Index lhs, Index rhs) {
  return b.adopt(b.createOrFold<Op>(b.materialize(lhs), b.materialize(rhs)));
}

/// 1 or 0, for an `i1`.
Index fromBoolean(TensorBuilder &b, Value boolean);

/// Requires that all of a tensor of booleans are true.
void requireAll(TensorBuilder &b, Value flags, const Twine &message);

/// Lets `body` update `tensor` at each position within `counts`, in order.
Value updateEach(TensorBuilder &b, Value tensor, ArrayRef<Index> counts,
                 function_ref<Value(Value, ArrayRef<Index>)> body);

/// A `linalg.generic`, which runs on vectors and threads. `body` gets an
/// element of `input` and of each output. The loops that are no subscripts of
/// the first output keep their order.
State buildGeneric(TensorBuilder &b, Value input, ValueRange outputs,
                   ArrayRef<AffineMap> maps,
                   function_ref<State(ValueRange)> body);

/// A tensor whose elements are all `number`, as the output of `buildGeneric`.
Value fill(TensorBuilder &b, ArrayRef<Index> extents, Type type, double number);

Value load(TensorBuilder &b, Value tensor, ArrayRef<Index> position);
Value store(TensorBuilder &b, Value element, Value tensor,
            ArrayRef<Index> position);

/// These convert between an index and an element of type i64.
Index toIndex(TensorBuilder &b, Value integer);
Value toI64(TensorBuilder &b, Index index);

/// `tensor` in a type that the arith dialect computes in. A sum of floats is
/// taken one term at a time and would drift in f32, so it gets f64.
Value toArith(TensorBuilder &b, Value tensor, std::optional<ReduceKind> kind);

/// Combines elements that came from tensors of `type`.
Value combine(TensorBuilder &b, ReduceKind kind, Type type, Value lhs,
              Value rhs);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_SCALARLOOPS_H
