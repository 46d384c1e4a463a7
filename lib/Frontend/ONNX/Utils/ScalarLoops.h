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

/// Lets `body` update `tensor` at each position within `counts`, in order.
Value updateEach(TensorBuilder &b, Value tensor, ArrayRef<Index> counts,
                 function_ref<Value(Value, ArrayRef<Index>)> body);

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
