//===- Matchers.h - Small shapes that several rewrites look for -*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_NORMALIZE_MATCHERS_H
#define QFUSE_LIB_TRANSFORMS_NORMALIZE_MATCHERS_H

#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

namespace mlir::qfuse {

/// The operands of the op that defines `value`, if it is an `OpType`, in both
/// orders.
template <typename OpType>
SmallVector<std::pair<Value, Value>, 2> eitherOrder(Value value) {
  auto op = value.getDefiningOp<OpType>();
  if (!op)
    return {};
  return {{op.getLhs(), op.getRhs()}, {op.getRhs(), op.getLhs()}};
}

/// The input of a `qfuse.map` whose body is one `OpType`.
template <typename OpType>
Value getMapped(Value tensor) {
  auto map = tensor.getDefiningOp<MapOp>();
  if (!map || map.getInputs().size() != 1)
    return {};
  Value result = map.getBody()->getTerminator()->getOperand(0);
  auto op = result.getDefiningOp<OpType>();
  if (!op || op.getOperand() != map.getBody()->getArgument(0))
    return {};
  return map.getInputs()[0];
}

/// The operand of a reduction of `kind` along `axes`, and no others.
inline Value getReduced(Value tensor, ReduceKind kind, ArrayRef<int64_t> axes) {
  auto reduce = tensor.getDefiningOp<ReduceOp>();
  if (!reduce || reduce.getKind() != kind || reduce.getAxes() != axes)
    return {};
  return reduce.getInput();
}

/// For a reshape that only adds and removes axes of extent 1: the input's axis
/// for each of the result's, or -1 for one of extent 1.
std::optional<SmallVector<int64_t>> getKeptAxes(ReshapeOp reshape);

/// True for a reduction's result, and for what was computed from it alone.
bool isStatistic(Value tensor);

/// `exp(x - logsumexp(x))` along one axis.
struct LogSumExp {
  /// Matches the forms that subtract each row's maximum, where that is finite.
  static std::optional<LogSumExp> match(ExpOp exp);

  Value input;
  int64_t axis;
  /// Those of its ops that read `input`.
  SmallVector<Value, 3> readers;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_NORMALIZE_MATCHERS_H
