//===- Selection.cpp - Ops that pick elements by their values -------------===//

#include "Frontend/ONNX/Utils/Offsets.h"
#include "Frontend/ONNX/Utils/ScalarLoops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::qfuse::onnx_import {

/// The positions in a vector of booleans that are true.
static Value findTrue(TensorBuilder &b, Value flags) {
  Value ones = b.cast(flags, b.getI64Type());
  Index length = b.extent(ones, 0);
  Value none = b.empty(length, b.getI64Type());
  State last =
      repeat(b, length, {none, b.materialize(0)}, [&](Index at, ValueRange s) {
        // Each position is written, and kept only if the count moves on.
        Index count = b.adopt(s[1]);
        Value found = store(b, toI64(b, at), s[0], count);
        return State{found,
                     b.materialize(count + toIndex(b, load(b, ones, at)))};
      });
  return b.slice(last[0], 0, 0, b.adopt(last[1], /*isNonNegative=*/true));
}

static Value convertNonZero(TensorBuilder &b, Node &n) {
  Value rest =
      b.insertAxis(findTrue(b, b.flatten(b.cast(n[0], b.getI1Type()))), 0);
  SmallVector<Value> coordinates;
  Indices extents = b.extents(n[0]);
  for (Index extent : llvm::reverse(extents)) {
    Value divisor = b.fromIndex(extent), quotient = b.div(rest, divisor);
    coordinates.insert(coordinates.begin(),
                       b.sub(rest, b.mul(quotient, divisor)));
    rest = quotient;
  }
  return b.concat(coordinates, 0);
}

static Value convertCompress(TensorBuilder &b, Node &n) {
  Value input = n.has("axis") ? n[0] : b.flatten(n[0]);
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(input));
  return axis ? b.gather(input, findTrue(b, n[1]), *axis) : nullptr;
}

/// i64 that are ordered as the elements are, with NaN above all.
static Value getSortKeys(TensorBuilder &b, Value x) {
  Type type = getElementTypeOrSelf(x), i64 = b.getI64Type();
  if (type.isUnsignedInteger(64))
    return b.add(b.cast(x, i64), b.lowest(i64));
  if (isa<IntegerType>(type))
    return b.cast(x, i64);
  Value bits = MapOp::create(
      b, b.abs(b.cast(x, b.getF64Type())), i64,
      [&](OpBuilder &builder, Location loc, ValueRange magnitude) -> Value {
        return arith::BitcastOp::create(builder, loc, i64, magnitude[0]);
      });
  return b.select(b.compare(Predicate::Lt, x, 0), b.make<NegOp>(bits), bits);
}

/// The key and position of the largest element of a row that comes after
/// `previous`, in the order of falling keys and then rising positions.
static State findNext(TensorBuilder &b, Value keys, Index row,
                      ValueRange previous) {
  using Is = arith::CmpIPredicate;
  auto test = [&](Is predicate, Value lhs, Value rhs) -> Value {
    return arith::CmpIOp::create(b, predicate, lhs, rhs);
  };
  Value none = toI64(b, -1);
  return repeat(
      b, b.extent(keys, 1), {none, none}, [&](Index at, ValueRange best) {
        Value key = load(b, keys, {row, at}), position = toI64(b, at);
        Value isLater =
            arith::SelectOp::create(b, test(Is::eq, key, previous[0]),
                                    test(Is::sgt, position, previous[1]),
                                    test(Is::slt, key, previous[0]));
        Value isBetter = arith::OrIOp::create(b, test(Is::eq, best[1], none),
                                              test(Is::sgt, key, best[0]));
        Value takes = arith::AndIOp::create(b, isLater, isBetter);
        return State{arith::SelectOp::create(b, takes, key, best[0]),
                     arith::SelectOp::create(b, takes, position, best[1])};
      });
}

static Value convertTopK(TensorBuilder &b, Node &n) {
  // Where any order will do, the sorted one does.
  n.ignore({"sorted"});
  int64_t last = getRank(n[0]) - 1;
  std::optional<int64_t> axis = n.axis("axis", -1, last + 1);
  Index count = n[1] ? b.element(n[1]) : n.integer("k");
  if (!axis || !b.require(minimum(atMost(0, count),
                                  atMost(count, b.extent(n[0], *axis))),
                          "k is negative, or larger than the axis"))
    return nullptr;
  Value moved = b.moveAxis(n[0], *axis, last);
  Value keys = getSortKeys(b, b.flattenAt(moved, last));
  if (!n.integer("largest", 1))
    keys = b.sub(-1, keys);

  Index rows = b.extent(keys, 0);
  Value positions = updateEach(
      b, b.empty({rows, count}, b.getI64Type()), rows,
      [&](Value all, ArrayRef<Index> row) {
        State first = {toI64(b, INT64_MAX), toI64(b, -1), all};
        return repeat(b, count, first, [&](Index place, ValueRange state) {
          State next = findNext(b, keys, row[0], state);
          next.push_back(store(b, next[1], state[2], {row[0], place}));
          return next;
        })[2];
      });
  Indices extents = b.extents(moved);
  extents.back() = count;
  positions = b.moveAxis(b.reshape(positions, extents), last, *axis);
  n.set(1, positions);
  return b.gather(b.flatten(n[0]), getElementOffsets(b, n[0], positions, *axis),
                  0);
}

ArrayRef<Converter> getSelectionConverters() {
  static const Converter table[] = {
      {"Compress", "t b=1", convertCompress},
      {"NonZero", "t1", convertNonZero, "rank 1 or more"},
      {"TopK", "n1 i?", convertTopK, "takes k passes over the axis"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
