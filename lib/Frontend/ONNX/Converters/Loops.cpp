//===- Loops.cpp - Scans, scatters and selections, as loops ---------------===//

#include "Shared.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::qfuse::onnx_import {

using State = SmallVector<Value>;

/// Runs `body` for each index below `count`, and returns the last state.
static State repeat(Emitter &b, Index count, ValueRange first,
                    function_ref<State(Index, ValueRange)> body) {
  State bounds = b.algebra.materialize({0, count, 1});
  auto loop = scf::ForOp::create(b, bounds[0], bounds[1], bounds[2], first);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(loop.getBody());
  State next =
      body(b.algebra.adopt(loop.getInductionVar(), /*isNonNegative=*/true),
           loop.getRegionIterArgs());
  scf::YieldOp::create(b, next);
  return loop.getResults();
}

/// Lets `body` update `tensor` at each position within `counts`, in order.
static Value updateEach(Emitter &b, Value tensor, ArrayRef<Index> counts,
                        function_ref<Value(Value, ArrayRef<Index>)> body,
                        const Indices &outer = {}) {
  if (counts.empty())
    return body(tensor, outer);
  Value result =
      repeat(b, counts.front(), tensor, [&](Index index, ValueRange state) {
        Indices position = outer;
        position.push_back(index);
        return State{
            updateEach(b, state[0], counts.drop_front(), body, position)};
      }).front();
  if (outer.empty())
    for (auto [axis, extent] : llvm::enumerate(b.extents(tensor)))
      b.setExtent(result, axis, extent);
  return result;
}

static Value load(Emitter &b, Value tensor, ArrayRef<Index> position) {
  return tensor::ExtractOp::create(b, tensor, b.algebra.materialize(position));
}

static Value store(Emitter &b, Value element, Value tensor,
                   ArrayRef<Index> position) {
  return tensor::InsertOp::create(b, element, tensor,
                                  b.algebra.materialize(position));
}

static Index toIndex(Emitter &b, Value integer) {
  return b.algebra.adopt(
      arith::IndexCastOp::create(b, b.getIndexType(), integer));
}

static Value toI64(Emitter &b, Index index) {
  return arith::IndexCastOp::create(b, b.getI64Type(),
                                    b.algebra.materialize(index));
}

/// `tensor` in a type that arith computes in.
static Value toArith(Emitter &b, Value tensor) {
  Type type = getElementTypeOrSelf(tensor);
  return b.cast(tensor, isHalf(type) ? b.getF32Type() : getSignless(type));
}

/// The same, for sums, which are taken one term at a time and would drift in
/// f32.
static Value toArith(Emitter &b, Value tensor, std::optional<ReduceKind> kind) {
  if (kind == ReduceKind::Sum && isa<FloatType>(getElementTypeOrSelf(tensor)))
    return b.cast(tensor, b.getF64Type());
  return toArith(b, tensor);
}

template <typename OnFloats, typename OnSigned, typename OnUnsigned = OnSigned>
static Value combineWith(Emitter &b, Type type, Value lhs, Value rhs) {
  if (isa<FloatType>(type))
    return OnFloats::create(b, lhs, rhs);
  if (type.isUnsignedInteger() || type.isInteger(1))
    return OnUnsigned::create(b, lhs, rhs);
  return OnSigned::create(b, lhs, rhs);
}

/// Combines elements that came from tensors of `type`.
static Value combine(Emitter &b, ReduceKind kind, Type type, Value lhs,
                     Value rhs) {
  using namespace arith;
  if (kind == ReduceKind::Product)
    return combineWith<MulFOp, MulIOp>(b, type, lhs, rhs);
  if (kind == ReduceKind::Min)
    return combineWith<MinimumFOp, MinSIOp, MinUIOp>(b, type, lhs, rhs);
  if (kind == ReduceKind::Max || type.isInteger(1))
    return combineWith<MaximumFOp, MaxSIOp, MaxUIOp>(b, type, lhs, rhs);
  return combineWith<AddFOp, AddIOp>(b, type, lhs, rhs);
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

template <ReduceKind kind>
static Value scan(Emitter &b, Node &n) {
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

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

Value buildScatter(Emitter &b, Value data, const Rows &rows, Value updates,
                   StringRef mode) {
  auto kind = llvm::StringSwitch<std::optional<ReduceKind>>(mode)
                  .Case("add", ReduceKind::Sum)
                  .Case("mul", ReduceKind::Product)
                  .Case("max", ReduceKind::Max)
                  .Case("min", ReduceKind::Min)
                  .Default(std::nullopt);
  if (!kind && mode != "none")
    return b.fail("the reduction '" + mode + "' is unknown");

  Type type = getElementTypeOrSelf(data);
  Value target = flattenAt(b, toArith(b, rows.data, kind), 1);
  Value offsets = b.flatten(rows.offsets);
  Indices counts = {b.extent(offsets, 0), b.extent(target, 1)};
  if (!b.require(equal(product(b.extents(updates)), product(counts)),
                 "the updates do not fit the indices"))
    return nullptr;
  updates = b.reshape(toArith(b, updates, kind), counts);
  Value result =
      updateEach(b, target, counts, [&](Value state, ArrayRef<Index> at) {
        Indices to = {toIndex(b, load(b, offsets, at[0])), at[1]};
        Value update = load(b, updates, at);
        if (kind)
          update = combine(b, *kind, type, load(b, state, to), update);
        return store(b, update, state, to);
      });
  return b.round(b.reshape(result, b.extents(data)), type);
}

/// Averages each row with its updates. Every term is divided before it is
/// added, so that no sum overflows.
static Value scatterMean(Emitter &b, Value data, const Rows &rows,
                         Value updates) {
  Type type = getElementTypeOrSelf(data);
  if (type.isInteger(1))
    return b.fail("booleans have no mean");
  Type wide = isa<FloatType>(type)         ? b.getF64Type()
              : type.isUnsignedInteger(64) ? type
                                           : b.getI64Type();
  Value own = flattenAt(b, b.cast(rows.data, wide), 1);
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

static Value scatter(Emitter &b, Node &n, const Rows &rows) {
  StringRef mode = n.text("reduction", "none");
  return mode == "mean" ? scatterMean(b, n[0], rows, n[2])
                        : buildScatter(b, n[0], rows, n[2], mode);
}

static Value convertScatterElements(Emitter &b, Node &n) {
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(n[0]));
  Value offsets = axis ? getElementOffsets(b, n[0], n[1], *axis) : nullptr;
  return offsets ? scatter(b, n, {b.flatten(n[0]), offsets}) : nullptr;
}

static Value convertScatterND(Emitter &b, Node &n) {
  std::optional<Rows> rows = getRows(b, n[0], n[1], 0);
  return rows ? scatter(b, n, *rows) : nullptr;
}

static Value convertTensorScatter(Emitter &b, Node &n) {
  int64_t rank = getRank(n[0]);
  std::optional<int64_t> axis = n.axis("axis", -2, rank);
  StringRef mode = n.text("mode", "linear");
  if (!axis || getRank(n[1]) != rank ||
      (mode != "linear" && mode != "circular"))
    return b.fail("the update must have the cache's rank, and the mode be "
                  "linear or circular");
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

//===----------------------------------------------------------------------===//
// Selections
//===----------------------------------------------------------------------===//

/// The positions in a vector of booleans that are true.
static Value findTrue(Emitter &b, Value flags) {
  Value ones = b.cast(flags, b.getI64Type());
  Index length = b.extent(ones, 0);
  Value none = b.empty(length, b.getI64Type());
  State last = repeat(
      b, length, {none, b.algebra.materialize(0)}, [&](Index at, ValueRange s) {
        // Each position is written, and kept only if the count moves on.
        Index count = b.algebra.adopt(s[1]);
        Value found = store(b, toI64(b, at), s[0], count);
        return State{found, b.algebra.materialize(
                                count + toIndex(b, load(b, ones, at)))};
      });
  return b.slice(last[0], 0, 0,
                 b.algebra.adopt(last[1], /*isNonNegative=*/true));
}

static Value convertNonZero(Emitter &b, Node &n) {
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

static Value convertCompress(Emitter &b, Node &n) {
  Value input = n.has("axis") ? n[0] : b.flatten(n[0]);
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(input));
  return axis ? b.gather(input, findTrue(b, n[1]), *axis) : nullptr;
}

/// i64 that are ordered as the elements are, with NaN above all.
static Value getSortKeys(Emitter &b, Value x) {
  Type type = getElementTypeOrSelf(x), i64 = b.getI64Type();
  if (type.isUnsignedInteger(64))
    return b.add(b.cast(x, i64), lowestValue(b, i64));
  if (isa<IntegerType>(type))
    return b.cast(x, i64);
  Value bits = MapOp::create(
      b, b.abs(b.cast(x, b.getF64Type())), i64,
      [&](OpBuilder &builder, Location loc, ValueRange magnitude) -> Value {
        return arith::BitcastOp::create(builder, loc, i64, magnitude[0]);
      });
  return b.select(b.compare(Predicate::Lt, x, 0), b.apply<NegOp>(bits), bits);
}

/// The key and position of the largest element of a row that comes after
/// `previous`, in the order of falling keys and then rising positions.
static State findNext(Emitter &b, Value keys, Index row, ValueRange previous) {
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

static Value convertTopK(Emitter &b, Node &n) {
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
  Value keys = getSortKeys(b, flattenAt(b, moved, last));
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

ArrayRef<Converter> getLoopConverters() {
  static const Converter table[] = {
      {"Compress", "t b=1", convertCompress},
      {"CumProd", "n1 i", scan<ReduceKind::Product>},
      {"CumSum", "n1 i", scan<ReduceKind::Sum>},
      {"NonZero", "t1", convertNonZero, "rank 1 or more"},
      {"Scatter", "T1 i T", convertScatterElements},
      {"ScatterElements", "T1 i T", convertScatterElements},
      {"ScatterND", "T1 i1 T", convertScatterND},
      {"TensorScatter", "T2 T i=1?", convertTensorScatter},
      {"TopK", "n1 i?", convertTopK, "takes k passes over the axis"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
