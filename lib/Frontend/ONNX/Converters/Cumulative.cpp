//===- Cumulative.cpp - Running sums and products -------------------------===//

#include "Frontend/ONNX/Utils/Axes.h"
#include "Frontend/ONNX/Utils/ScalarLoops.h"

namespace mlir::qfuse::onnx_import {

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
  Value x = b.reshape(toArith(b, n[0], kind), {outer, length, inner});

  bool isReversed = n.integer("reverse", 0);
  if (n.integer("exclusive", 0)) {
    Value identity =
        b.scalar(getElementTypeOrSelf(x), kind == ReduceKind::Product);
    x = b.pad(x, {0, !isReversed, 0}, {0, isReversed, 0}, identity);
    x = b.slice(x, 1, isReversed, length);
  }
  Value result = updateEach(
      b, x, {outer, length - 1, inner}, [&](Value sums, ArrayRef<Index> at) {
        Indices from(at), to(at);
        from[1] = isReversed ? length - 1 - at[1] : at[1];
        to[1] = from[1] + (isReversed ? -1 : 1);
        Value before = load(b, sums, from);
        return store(b, combine(b, kind, type, before, load(b, sums, to)), sums,
                     to);
      });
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
