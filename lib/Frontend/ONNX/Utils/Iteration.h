//===- Iteration.h - Loops over whole tensors -------------------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_ITERATION_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_ITERATION_H

#include "Frontend/Builder/TensorBuilder.h"

namespace mlir::qfuse::onnx_import {

/// What one iteration of a loop gives.
struct Step {
  /// A tensor to stack, and its position in the stack. That is the iteration's
  /// number, unless the loop always runs to its limit.
  struct Output {
    Value tensor;
    Index position;
  };

  SmallVector<Value> carried;
  SmallVector<Output> outputs;
  Index continues = 1;
};

/// Builds one iteration from its number and the carried tensors. It is called
/// for drafts too, so it must keep nothing. It may make the builder fail.
using LoopBody = function_ref<Step(Index, ArrayRef<Value>)>;

/// Runs `body` at most `limit` times, which is not negative. Returns the last
/// carried tensors, whose extents may change on the way, and then each output,
/// stacked along a new first axis. Returns nothing on failure.
std::optional<SmallVector<Value>> iterate(TensorBuilder &b, Index limit,
                                          ArrayRef<Value> first, LoopBody body);

/// The part of `stack` at `position` along its first axis, without that axis.
inline Value unstack(TensorBuilder &b, Value stack, Index position) {
  return b.removeAxes(b.slice(stack, 0, position, 1), 0);
}

/// Writes `part` into `whole`, from `start` along `axis`.
Value insertAlong(TensorBuilder &b, Value part, Value whole, int64_t axis,
                  Index start);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_ITERATION_H
