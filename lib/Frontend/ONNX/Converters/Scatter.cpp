//===- Scatter.cpp - Ops that write at given indices ----------------------===//

#include "Frontend/ONNX/Utils/Offsets.h"
#include "Frontend/ONNX/Utils/ScalarLoops.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"

namespace mlir::qfuse::onnx_import {

/// Copies each row of `updates` as a whole, which takes vectors.
static Value replaceRows(TensorBuilder &b, Value target, Value offsets,
                         Value updates) {
  Indices counts = b.extents(updates);
  return updateEach(b, target, counts[0], [&](Value state, ArrayRef<Index> at) {
    Index row = toIndex(b, load(b, offsets, at));
    return b.make<tensor::InsertSliceOp>(
        b.slice(updates, 0, at[0], 1), state, b.toMixed({row, 0}),
        b.toMixed({1, counts[1]}), b.toMixed({1, 1}));
  });
}

/// `data` with `updates` written to its `rows`, or combined with them as `mode`
/// says. Null on failure.
static Value buildScatter(TensorBuilder &b, Value data, const Rows &rows,
                          Value updates, StringRef mode) {
  auto kind = llvm::StringSwitch<std::optional<ReduceKind>>(mode)
                  .Case("add", ReduceKind::Sum)
                  .Case("mul", ReduceKind::Product)
                  .Case("max", ReduceKind::Max)
                  .Case("min", ReduceKind::Min)
                  .Default(std::nullopt);
  if (!kind && mode != "none")
    return b.fail("the reduction '" + mode + "' is unknown");

  Type type = getElementTypeOrSelf(data);
  Value target = b.flattenAt(toArith(b, rows.data, kind), 1);
  Value offsets = b.flatten(rows.offsets);
  Indices counts = {b.extent(offsets, 0), b.extent(target, 1)};
  if (!b.require(equal(product(b.extents(updates)), product(counts)),
                 "the updates do not fit the indices"))
    return nullptr;
  updates = b.reshape(toArith(b, updates, kind), counts);
  auto updateOne = [&](Value state, ArrayRef<Index> at) {
    Indices to = {toIndex(b, load(b, offsets, at[0])), at[1]};
    Value update = load(b, updates, at);
    if (kind)
      update = combine(b, *kind, type, load(b, state, to), update);
    return store(b, update, state, to);
  };
  constexpr int64_t kShortestCopiedRow = 256;
  Value result = !kind && atMost(kShortestCopiedRow, counts[1]).is(1)
                     ? replaceRows(b, target, offsets, updates)
                     : updateEach(b, target, counts, updateOne);
  return b.round(b.reshape(result, b.extents(data)), type);
}

/// Averages each row with its updates. Every term is divided before it is
/// added, so that no sum overflows.
static Value scatterMean(TensorBuilder &b, Value data, const Rows &rows,
                         Value updates) {
  Type type = getElementTypeOrSelf(data);
  if (type.isInteger(1))
    return b.fail("booleans have no mean");
  Type wide = isa<FloatType>(type)         ? b.getF64Type()
              : type.isUnsignedInteger(64) ? type
                                           : b.getI64Type();
  Value own = b.flattenAt(b.cast(rows.data, wide), 1);
  Value offsets = b.flatten(rows.offsets);
  Index count = b.extent(offsets, 0);
  Value others = b.reshape(b.cast(updates, wide), {count, b.extent(own, 1)});
  auto total = [&](Value first, Value terms) {
    return buildScatter(b, first, {first, offsets}, terms, "add");
  };
  auto ones = [&](Index length) {
    return b.broadcast(b.scalar(wide, 1), {length, 1});
  };
  Value sizes = total(ones(b.extent(own, 0)), ones(count));
  Value otherSizes = b.gather(sizes, offsets, 0);
  Value mean = total(b.div(own, sizes), b.div(others, otherSizes));
  if (isa<IntegerType>(type)) {
    Value rest =
        total(b.remainder(own, sizes), b.remainder(others, otherSizes));
    Value isRoundedUp = b.compare(Predicate::Lt, b.remainder(rest, sizes), 0);
    mean = b.sub(b.add(mean, b.div(rest, sizes)), b.cast(isRoundedUp, wide));
  }
  return b.round(b.reshape(mean, b.extents(data)), type);
}

static Value scatter(TensorBuilder &b, Node &n, const Rows &rows) {
  StringRef mode = n.text("reduction", "none");
  return mode == "mean" ? scatterMean(b, n[0], rows, n[2])
                        : buildScatter(b, n[0], rows, n[2], mode);
}

static Value convertScatterElements(TensorBuilder &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  Value offsets = axis ? getElementOffsets(b, n[0], n[1], *axis) : nullptr;
  return offsets ? scatter(b, n, {b.flatten(n[0]), offsets}) : nullptr;
}

static Value convertScatterND(TensorBuilder &b, Node &n) {
  std::optional<Rows> rows = getRows(b, n[0], n[1], 0);
  return rows ? scatter(b, n, *rows) : nullptr;
}

static Value convertTensorScatter(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  std::optional<int64_t> axis = n.axis("axis", -2, rank);
  StringRef mode = n.text("mode", "linear");
  if (!axis || getRank(n[1]) != rank ||
      (mode != "linear" && mode != "circular"))
    return b.fail("the update must have the cache's rank, and the mode be "
                  "linear or circular");
  if (mode == "linear" && *axis > 0) {
    Value starts = n[2] ? b.cast(n[2], b.getI64Type())
                        : b.raiseRank(b.scalar(b.getI64Type(), 0), 1);
    return AppendOp::create(b, n[0], n[1], starts, /*length=*/Value(), *axis,
                            /*truncates=*/false);
  }
  Value positions = b.alongAxis(b.iota(b.extent(n[1], *axis)), *axis, rank);
  if (n[2])
    positions =
        b.add(positions, b.alongAxis(b.cast(n[2], b.getI64Type()), 0, rank));
  if (mode == "circular")
    positions = b.remainder(positions, b.fromIndex(b.extent(n[0], *axis)));
  Value indices = b.broadcast(positions, b.extents(n[1]));
  Rows rows = {b.flatten(n[0]), getElementOffsets(b, n[0], indices, *axis)};
  return buildScatter(b, n[0], rows, n[1], "none");
}

ArrayRef<Converter> getScatterConverters() {
  static const Converter table[] = {
      {"Scatter", "T1 i T", convertScatterElements},
      {"ScatterElements", "T1 i T", convertScatterElements},
      {"ScatterND", "T1 i1 T", convertScatterND},
      {"TensorScatter", "T2 T i=1?", convertTensorScatter},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
