//===- Contrib.h - The ops that ONNX Runtime's optimizers write -*- C++ -*-===//
//
// Each stands for a subgraph that ONNX Runtime has fused, and becomes the
// primitives of that subgraph again, so that the usual fusions apply. Where
// ONNX Runtime's ContribOperators.md leaves room, its CPU kernels decide.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_CONTRIB_CONTRIB_H
#define QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_CONTRIB_CONTRIB_H

#include "Frontend/ONNX/Converter.h"

namespace mlir::qfuse::onnx_import {

ArrayRef<Converter> getContribAttentionConverters();
ArrayRef<Converter> getContribFeedForwardConverters();
ArrayRef<Converter> getContribNormalizationConverters();

Value convertGroupQueryAttention(TensorBuilder &b, Node &n);

/// Requires that `tensor`, which messages call `name`, has these extents.
inline bool requireShape(TensorBuilder &b, Value tensor, ArrayRef<Index> shape,
                         const Twine &name) {
  if (!b.require(getRank(tensor) == int64_t(shape.size()),
                 name + " must have rank " + Twine(shape.size())))
    return false;
  for (auto [axis, extent] : llvm::enumerate(shape))
    b.require(equal(b.extent(tensor, axis), extent),
              name + " has the wrong extent along axis " + Twine(axis));
  return !b.hasFailed();
}

/// Adds one element of `bias`, which may be null, along the last axis.
inline Value addBias(TensorBuilder &b, Value x, Value bias) {
  if (!bias || !requireShape(b, bias, b.extents(x).back(), "the bias"))
    return x;
  return b.add(x, b.cast(bias, getElementTypeOrSelf(x)));
}

/// Adds `term`, which may be null, and may broadcast where `x` may not.
inline Value addTerm(TensorBuilder &b, Value x, Value term, const Twine &name) {
  if (!term ||
      !b.require(getRank(term) <= getRank(x), name + " has too many axes"))
    return x;
  Indices from = b.extents(term), to = b.extents(x);
  for (auto [have, want] : llvm::zip(llvm::reverse(from), llvm::reverse(to)))
    if (!have.isSame(want) && !have.is(1))
      b.require(maximum(equal(have, want), equal(have, 1)),
                name + " does not broadcast to what it is added to");
  return b.hasFailed() ? x : b.add(x, b.cast(term, getElementTypeOrSelf(x)));
}

/// Picks rows of `table`. Unlike in Gather, a negative index is out of bounds.
inline Value lookUpRows(TensorBuilder &b, Value table, Value indices) {
  indices = b.cast(indices, b.getI64Type());
  Value beyond = b.fromIndex(b.extent(table, 0));
  return b.gather(
      table, b.select(b.compare(Predicate::Lt, indices, 0), beyond, indices),
      0);
}

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_CONVERTERS_CONTRIB_CONTRIB_H
