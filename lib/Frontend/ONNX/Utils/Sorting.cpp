//===- Sorting.cpp - Sort keys, and binary heaps in tensors ---------------===//

#include "Sorting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::qfuse::onnx_import {

Value getSortKeys(TensorBuilder &b, Value x) {
  Type type = getElementTypeOrSelf(x);
  unsigned width = std::max(type.getIntOrFloatBitWidth(), 32u);
  Type key = b.getIntegerType(width);
  if (type.isUnsignedInteger(width))
    return b.add(b.cast(x, key), b.lowest(key));
  if (isa<IntegerType>(type))
    return b.cast(x, key);
  x = b.widen(x);
  Value bits = MapOp::create(
      b, b.abs(x), key,
      [&](OpBuilder &builder, Location loc, ValueRange magnitude) -> Value {
        return arith::BitcastOp::create(builder, loc, key, magnitude[0]);
      });
  return b.select(
      b.make<IsNaNOp>(x), b.sub(-1, b.lowest(key)),
      b.select(b.compare(Predicate::Lt, x, 0), b.make<NegOp>(bits), bits));
}

Entry Heap::get(Value heaps, Index slot) const {
  Entry entry;
  for (int64_t word : llvm::seq(getTensorType(heaps).getDimSize(2)))
    entry.push_back(toIndex(b, load(b, heaps, {row, slot, word})));
  return entry;
}

Value Heap::put(Value heaps, Index slot, const Entry &entry) const {
  for (auto [word, value] : llvm::enumerate(entry))
    heaps = store(b, toI64(b, value), heaps, {row, slot, int64_t(word)});
  return heaps;
}

Value Heap::sink(Value heaps, Index size, Index hole,
                 const Entry &entry) const {
  enum { Heaps, Hole, Child, Words };
  Index end = maximum(size - 1, 0);
  State last = repeatWhile(
      b, {heaps, b.materialize(hole)},
      [&](State &state) {
        // A child that does not exist is read from the last slot, and not used.
        Index first = 2 * b.adopt(state[Hole]) + 1;
        Index left = minimum(first, end), right = minimum(first + 1, end);
        Entry child = get(state[Heaps], left), other = get(state[Heaps], right);
        Index isRight = isAbove(other, child);
        for (auto [word, otherWord] : llvm::zip(child, other))
          word = choose(isRight, otherWord, word);
        state.push_back(b.materialize(left + isRight));
        state.append(b.materialize(child));
        return minimum(less(first, size), isAbove(child, entry));
      },
      [&](ValueRange state) {
        Entry child = llvm::map_to_vector(
            state.drop_front(Words), [&](Value word) { return b.adopt(word); });
        return State{put(state[Heaps], b.adopt(state[Hole]), child),
                     state[Child]};
      });
  return put(last[Heaps], b.adopt(last[Hole]), entry);
}

Value Heap::arrange(Value heaps, Index size) const {
  Index parents = size / 2;
  return repeat(b, parents, heaps, [&](Index step, ValueRange state) {
    Index slot = parents - 1 - step;
    return State{sink(state[0], size, slot, get(state[0], slot))};
  })[0];
}

Value Heap::sort(Value heaps, Index size) const {
  Index steps = maximum(size - 1, 0);
  return repeat(b, steps, heaps, [&](Index step, ValueRange state) {
    Index end = steps - step;
    Entry moved = get(state[0], end);
    return State{sink(put(state[0], end, get(state[0], 0)), end, 0, moved)};
  })[0];
}

static constexpr int64_t kPositions = int64_t(1) << 32;

KeyedEntries::KeyedEntries(TensorBuilder &b, Value keys, Index length)
    : b(b), isPacked(getElementTypeOrSelf(keys).isInteger(32)) {
  b.require(atMost(length, kPositions),
            "the axis to sort has more than 2^32 elements");
}

Value KeyedEntries::makeHeaps(Index rows, Index slots) const {
  return b.empty({rows, slots, isPacked ? 1 : 2}, b.getI64Type());
}

Entry KeyedEntries::make(Index key, Index position) const {
  return isPacked ? Entry{key * kPositions + position} : Entry{key, position};
}

Index KeyedEntries::getKey(const Entry &entry) const {
  return isPacked ? compute<arith::ShRSIOp>(b, entry[0], 32) : entry[0];
}

Index KeyedEntries::getPosition(const Entry &entry) const {
  return compute<arith::AndIOp>(b, entry.back(), kPositions - 1);
}

Value KeyedEntries::getPositions(Value heaps) const {
  Value words = b.removeAxes(b.slice(heaps, 2, isPacked ? 0 : 1, 1), 2);
  return b.map<arith::AndIOp>(words, b.fromIndex(kPositions - 1));
}

Index KeyedEntries::isLess(const Entry &lhs, const Entry &rhs) {
  Index byKey = less(lhs[0], rhs[0]);
  return lhs.size() == 1
             ? byKey
             : choose(equal(lhs[0], rhs[0]), less(lhs[1], rhs[1]), byKey);
}

} // namespace mlir::qfuse::onnx_import
