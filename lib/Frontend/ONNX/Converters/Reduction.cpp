//===- Reduction.cpp - Reductions, ArgMax and ArgMin ----------------------===//

#include "Frontend/ONNX/Utils/Axes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qfuse::onnx_import {

using Axes = ArrayRef<int64_t>;

/// Reduces the axes of a tensor to extent 1.
using Reducer = Value (*)(TensorBuilder &, Value, Axes);

template <ReduceKind kind>
static Value plain(TensorBuilder &b, Value x, Axes axes) {
  return b.reduce(kind, x, axes);
}

static Value sum(TensorBuilder &b, Value x, Axes axes) {
  return b.reduce(ReduceKind::Sum, x, axes);
}

static Value sumOfMagnitudes(TensorBuilder &b, Value x, Axes axes) {
  return sum(b, b.abs(x), axes);
}

static Value sumOfSquares(TensorBuilder &b, Value x, Axes axes) {
  return sum(b, b.mul(x, x), axes);
}

/// Squares leave the range of f32 where their root does not.
static Value rootOfSquares(TensorBuilder &b, Value x, Axes axes) {
  Value squares = sumOfSquares(b, b.cast(x, b.getF64Type()), axes);
  return b.round(b.make<SqrtOp>(squares), getElementTypeOrSelf(x));
}

static Value logOfSum(TensorBuilder &b, Value x, Axes axes) {
  return b.map<math::LogOp>(sum(b, x, axes));
}

static Value logOfExponentials(TensorBuilder &b, Value x, Axes axes) {
  Value largest = b.reduce(ReduceKind::Max, x, axes);
  Value isFinite = b.compare(Predicate::Lt, b.abs(largest),
                             std::numeric_limits<double>::infinity());
  Value shift = b.select(isFinite, largest, 0);
  return b.add(logOfSum(b, b.make<ExpOp>(b.sub(x, shift)), axes), shift);
}

/// For axes that are known only at run time: each axis is split in a part that
/// stays and a part that is reduced, one of which has extent 1.
static Value reduceAnyAxes(TensorBuilder &b, Reducer reducer, Value x,
                           ArrayRef<Index> axes) {
  Indices split, kept;
  SmallVector<int64_t> reduced;
  for (auto [axis, extent] : llvm::enumerate(b.extents(x))) {
    Index isReduced = containsAxis(axes, axis);
    kept.push_back(choose(isReduced, 1, extent));
    split.append({kept.back(), choose(isReduced, extent, 1)});
    reduced.push_back(2 * axis + 1);
  }
  return b.reshape(reducer(b, b.reshape(x, split), reduced), kept);
}

template <Reducer reducer>
static Value reduction(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  std::optional<Indices> axes = n.list("axes", 1).value_or(Indices());
  if (!n.integer("noop_with_empty_axes", 0) && axes->empty())
    axes = llvm::to_vector_of<Index>(axisRange(0, rank));
  if (!(axes = checkAxes(b, *axes, rank)))
    return nullptr;
  std::optional<SmallVector<int64_t>> constants = getConstants(*axes);
  if (constants)
    llvm::sort(*constants);
  Value result = constants ? reducer(b, n[0], *constants)
                           : reduceAnyAxes(b, reducer, n[0], *axes);
  return n.integer("keepdims", 1) ? result : squeeze(b, result, *axes);
}

template <ReduceKind kind>
static Value argument(TensorBuilder &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  if (!axis || !b.require(less(0, b.extent(n[0], *axis)), "the axis is empty"))
    return nullptr;
  Value result =
      b.findExtreme(kind, n[0], *axis, n.integer("select_last_index", 0));
  return n.integer("keepdims", 1) ? result : b.removeAxes(result, *axis);
}

ArrayRef<Converter> getReductionConverters() {
  static const Converter table[] = {
      {"ArgMax", "n1", argument<ReduceKind::Max>},
      {"ArgMin", "n1", argument<ReduceKind::Min>},
      {"ReduceL1", "n i?", reduction<sumOfMagnitudes>},
      {"ReduceL2", "f i?", reduction<rootOfSquares>, "floats only"},
      {"ReduceLogSum", "f i?", reduction<logOfSum>, "floats only"},
      {"ReduceLogSumExp", "f i?", reduction<logOfExponentials>, "floats only"},
      {"ReduceMax", "t i?", reduction<plain<ReduceKind::Max>>},
      {"ReduceMean", "n i?", reduction<plain<ReduceKind::Mean>>},
      {"ReduceMin", "t i?", reduction<plain<ReduceKind::Min>>},
      {"ReduceProd", "n i?", reduction<plain<ReduceKind::Product>>},
      {"ReduceSum", "n i?", reduction<sum>},
      {"ReduceSumSquare", "n i?", reduction<sumOfSquares>},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
