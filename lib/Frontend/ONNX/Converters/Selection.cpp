//===- Selection.cpp - Ops that pick elements by their values -------------===//

#include "Frontend/ONNX/Utils/MixBits.h"
#include "Frontend/ONNX/Utils/Offsets.h"
#include "Frontend/ONNX/Utils/Sorting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::qfuse::onnx_import {

static Value convertNonZero(TensorBuilder &b, Node &n) {
  Value rest =
      b.insertAxis(findTrue(b, b.flatten(b.cast(n[0], b.getI1Type()))), 0);
  SmallVector<Value> coordinates;
  Indices extents = b.extents(n[0]);
  for (Index extent : llvm::reverse(llvm::drop_begin(extents))) {
    Value divisor = b.fromIndex(extent), quotient = b.div(rest, divisor);
    coordinates.insert(coordinates.begin(),
                       b.sub(rest, b.mul(quotient, divisor)));
    rest = quotient;
  }
  coordinates.insert(coordinates.begin(), rest);
  return b.concat(coordinates, 0);
}

static Value convertCompress(TensorBuilder &b, Node &n) {
  Value input = n.has("axis") ? n[0] : b.flatten(n[0]);
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(input));
  return axis ? b.gather(input, findTrue(b, n[1]), *axis) : nullptr;
}

/// The positions of the `count` least keys of each row, in order. A heap holds
/// the least so far. Its root bounds the keys that still matter, so the minimum
/// of a block, which vector loops find, rules out most blocks.
static Value findLeast(TensorBuilder &b, Value keys, Index count) {
  constexpr int64_t kBlock = 64;
  Index rows = b.extent(keys, 0), length = b.extent(keys, 1);
  Index blocks = length / kBlock;
  Value minima = b.reduce(
      ReduceKind::Min,
      b.splitAxis(b.slice(keys, 1, 0, blocks * kBlock), 1, {blocks, kBlock}),
      2);
  KeyedEntries entries(b, keys, length);
  auto findInRow = [&](Index row, ValueRange first) {
    Heap heap{b, row, [](const Entry &lhs, const Entry &rhs) {
                return KeyedEntries::isLess(rhs, lhs);
              }};
    auto getKey = [&](Index at) {
      return toIndex(b, load(b, keys, {row, at}));
    };
    // The state is the heaps, and the key of this one's root.
    auto withBound = [&](Value all) {
      return State{all, b.materialize(entries.getKey(heap.get(all, 0)))};
    };
    auto scan = [&](Index begin, Index end, ValueRange before) {
      begin = maximum(begin, count);
      return repeat(b, maximum(end - begin, 0), before,
                    [&](Index step, ValueRange state) {
                      Index at = begin + step, key = getKey(at);
                      return when(b, less(key, b.adopt(state[1])), state, [&] {
                        return withBound(heap.sink(state[0], count, 0,
                                                   entries.make(key, at)));
                      });
                    });
    };
    Value all = updateEach(b, first[0], count, [&](Value to, auto at) {
      return heap.put(to, at[0], entries.make(getKey(at[0]), at[0]));
    });
    auto scanBlock = [&](Index block, ValueRange state) {
      Index least = toIndex(b, load(b, minima, {row, block, 0}));
      return when(b, less(least, b.adopt(state[1])), state, [&] {
        return scan(block * kBlock, (block + 1) * kBlock, state);
      });
    };
    State last =
        repeat(b, blocks, withBound(heap.arrange(all, count)), scanBlock);
    return State{heap.sort(scan(blocks * kBlock, length, last)[0], count)};
  };
  Value sorted = repeatIndependently(b, choose(equal(count, 0), 0, rows),
                                     entries.makeHeaps(rows, maximum(count, 1)),
                                     findInRow)[0];
  return entries.getPositions(b.slice(sorted, 1, 0, count));
}

/// `findLeast` as a call. Detectors have a TopK for each class, and a copy of
/// its loops for each would take most of their time to compile.
static Value callFindLeast(TensorBuilder &b, Value keys, Index count) {
  auto anyMatrix = [](Type element) {
    return RankedTensorType::get({ShapedType::kDynamic, ShapedType::kDynamic},
                                 element);
  };
  Type from = anyMatrix(getElementTypeOrSelf(keys));
  Type to = anyMatrix(b.getI64Type());
  std::string name =
      "top_k_i" + llvm::utostr(getTensorType(keys).getElementTypeBitWidth());
  auto module = b.getBlock()->getParent()->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<func::FuncOp>(name);
  if (!function) {
    OpBuilder::InsertionGuard guard(b);
    llvm::SaveAndRestore subject(b.subject, std::string("TopK"));
    Location caller = b.getLoc();
    b.setLoc(NameLoc::get(b.getStringAttr(b.subject)));
    // The counters of random ops are numbered from the module's last op.
    b.setInsertionPointAfter(&module.getBody()->front());
    function = func::FuncOp::create(
        b, name, b.getFunctionType({from, b.getIndexType()}, to));
    function.setPrivate();
    b.setInsertionPointToEnd(function.addEntryBlock());
    Value positions =
        findLeast(b, function.getArgument(0),
                  b.adopt(function.getArgument(1), /*isNonNegative=*/true));
    func::ReturnOp::create(b, createTypeCast(b, b.getLoc(), positions, to));
    b.setLoc(caller);
  }
  Value arguments[] = {createTypeCast(b, b.getLoc(), keys, from),
                       b.materialize(count)};
  Value positions = func::CallOp::create(b, function, arguments).getResult(0);
  return ReshapeOp::create(b, positions, b.sizes({b.extent(keys, 0), count}));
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
  if (n.integer("largest", 1))
    keys = b.sub(-1, keys);
  Value positions = callFindLeast(b, keys, count);
  Indices extents = b.extents(moved);
  extents.back() = count;
  positions = b.moveAxis(b.reshape(positions, extents), last, *axis);
  n.set(1, positions);
  return gatherElements(b, n[0], positions, *axis);
}

/// -1, 0 or 1, as one row of a matrix comes before, with or after another.
static Index compareRows(TensorBuilder &b, Value keys, Index lhs, Index rhs) {
  State order = repeat(
      b, b.extent(keys, 1), b.materialize(0), [&](Index at, ValueRange state) {
        Index left = toIndex(b, load(b, keys, {lhs, at}));
        Index right = toIndex(b, load(b, keys, {rhs, at}));
        Index before = b.adopt(state[0]);
        return State{b.materialize(choose(
            equal(before, 0), less(right, left) - less(left, right), before))};
      });
  return b.adopt(order[0]);
}

static Index hashRow(TensorBuilder &b, Value keys, Index row) {
  State hash = repeat(
      b, b.extent(keys, 1), toI64(b, 0), [&](Index at, ValueRange state) {
        Value key = toI64(b, toIndex(b, load(b, keys, {row, at})));
        return State{
            mixBits(b, b.getLoc(), b.make<arith::AddIOp>(state[0], key))};
      });
  return toIndex(b, hash[0]);
}

namespace {
/// The distinct rows of a matrix, each with its first position and its count,
/// and for each row the one of these that it equals.
struct Groups {
  Value firsts, counts, groupOfRow;
};
} // namespace

/// The groups come in the order of their first rows.
static Groups groupRows(TensorBuilder &b, Value keys) {
  Index rows = b.extent(keys, 0), slots = 2 * rows + 1;
  Type i64 = b.getI64Type();
  // The table is a hash table with linear probing, and -1 in its empty slots.
  enum { Table, Firsts, Counts, GroupOfRow, Found };
  State first = {b.broadcast(b.fromIndex(-1), slots), b.empty(rows, i64),
                 b.broadcast(b.fromIndex(0), rows), b.empty(rows, i64),
                 b.materialize(0)};
  State last = repeat(b, rows, first, [&](Index row, ValueRange state) {
    // An empty slot stands for a new group, which begins with this very row.
    Index fresh = b.adopt(state[Found]);
    Value firsts = store(b, toI64(b, row), state[Firsts], fresh);
    Index home = compute<arith::RemUIOp>(b, hashRow(b, keys, row), slots);
    State probe = repeatWhile(
        b, b.materialize(home),
        [&](State &slot) {
          Index held = toIndex(b, load(b, state[Table], b.adopt(slot[0])));
          Index group = choose(less(held, 0), fresh, held);
          slot.push_back(b.materialize(group));
          Index other = toIndex(b, load(b, firsts, group));
          return 1 - equal(compareRows(b, keys, other, row), 0);
        },
        [&](ValueRange slot) {
          Index next = b.adopt(slot[0]) + 1;
          return State{b.materialize(choose(equal(next, slots), 0, next))};
        });
    Index group = b.adopt(probe[1]);
    Index count = toIndex(b, load(b, state[Counts], group)) + 1;
    return State{store(b, toI64(b, group), state[Table], b.adopt(probe[0])),
                 firsts, store(b, toI64(b, count), state[Counts], group),
                 store(b, toI64(b, group), state[GroupOfRow], row),
                 b.materialize(fresh + equal(group, fresh))};
  });
  Index found = b.adopt(last[Found], /*isNonNegative=*/true);
  return {b.slice(last[Firsts], 0, 0, found),
          b.slice(last[Counts], 0, 0, found),
          b.withExtents(last[GroupOfRow], rows)};
}

static Groups sortGroups(TensorBuilder &b, Value keys, const Groups &groups) {
  Value distinct = b.gather(keys, groups.firsts, 0);
  Index count = b.extent(groups.firsts, 0);
  Heap heap{b, 0, [&](const Entry &lhs, const Entry &rhs) {
              return less(0, compareRows(b, distinct, lhs[0], rhs[0]));
            }};
  Value all = updateEach(
      b, b.empty({1, count, 1}, b.getI64Type()), count,
      [&](Value to, auto at) { return heap.put(to, at[0], {at[0]}); });
  Value order = b.reshape(heap.sort(heap.arrange(all, count), count), count);
  Value places = updateEach(
      b, b.empty(count, b.getI64Type()), count, [&](Value to, auto at) {
        return store(b, toI64(b, at[0]), to, toIndex(b, load(b, order, at)));
      });
  return {b.gather(groups.firsts, order, 0), b.gather(groups.counts, order, 0),
          b.gather(places, groups.groupOfRow, 0)};
}

static Value convertUnique(TensorBuilder &b, Node &n) {
  Value input = n.has("axis") ? n[0] : b.flatten(n[0]);
  std::optional<int64_t> axis = n.axis("axis", 0, getRank(input));
  if (!axis)
    return nullptr;
  Value keys = getSortKeys(b, b.flattenAt(b.moveAxis(input, *axis, 0), 1));
  Groups groups = groupRows(b, keys);
  if (n.integer("sorted", 1))
    groups = sortGroups(b, keys, groups);
  n.set(1, groups.firsts);
  n.set(2, groups.groupOfRow);
  n.set(3, groups.counts);
  return b.gather(input, groups.firsts, *axis);
}

ArrayRef<Converter> getSelectionConverters() {
  static const Converter table[] = {
      {"Compress", "t b=1", convertCompress},
      {"NonZero", "t1", convertNonZero, "rank 1 or more"},
      {"TopK", "n1 i?", convertTopK, "an axis of up to 2³² elements"},
      {"Unique", "t", convertUnique},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
