//===- Cumulative.cpp - Running sums and products -------------------------===//

#include "Frontend/ONNX/Utils/Axes.h"
#include "Frontend/ONNX/Utils/ScalarLoops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::qfuse::onnx_import {

/// Folds [outer, length, inner] along its middle axis, and gives each partial
/// result as `stored`: that before the element if `isExclusive`, or that after.
/// `type` tells the signedness of `x`.
static Value accumulate(TensorBuilder &b, ReduceKind kind, Type type, Value x,
                        Type stored, bool isExclusive) {
  Indices extents = b.extents(x);
  Type wide = getElementTypeOrSelf(x);
  Value outputs[] = {
      fill(b, {extents[0], extents[2]}, wide, kind == ReduceKind::Product),
      b.empty(extents, stored)};
  AffineMap whole = b.getMultiDimIdentityMap(3);
  auto step = [&](ValueRange elements) {
    Value total = combine(b, kind, type, elements[1], elements[0]);
    Value shown = isExclusive ? elements[1] : total;
    if (stored != wide)
      shown = arith::TruncFOp::create(b, stored, shown);
    return State{total, shown};
  };
  return buildGeneric(b, x, outputs, {whole, whole.dropResult(1), whole},
                      step)[1];
}

template <ReduceKind kind>
static Value scan(TensorBuilder &b, Node &n) {
  std::optional<Indices> axes = checkAxes(b, b.element(n[1]), getRank(n[0]));
  if (!axes)
    return nullptr;
  Indices extents = b.extents(n[0]);
  Index outer = 1, length = pick(extents, axes->front()), inner = 1;
  for (auto [axis, extent] : llvm::enumerate(extents)) {
    outer = outer * choose(less(axis, axes->front()), extent, 1);
    inner = inner * choose(less(axes->front(), axis), extent, 1);
  }
  Type type = getElementTypeOrSelf(n[0]);
  Value x = toArith(b, b.reshape(n[0], {outer, length, inner}), kind);
  auto orient = [&, isReversed = n.integer("reverse", 0)](Value sequence) {
    if (!isReversed)
      return sequence;
    return b.gather(sequence, b.sub(b.fromIndex(length - 1), b.iota(length)),
                    1);
  };
  Value result = orient(accumulate(b, kind, type, orient(x), getSignless(type),
                                   n.integer("exclusive", 0)));
  return b.round(b.reshape(result, extents), type);
}

ArrayRef<Converter> getCumulativeConverters() {
  static const Converter table[] = {
      {"CumProd", "n1 i", scan<ReduceKind::Product>},
      {"CumSum", "n1 i", scan<ReduceKind::Sum>},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
