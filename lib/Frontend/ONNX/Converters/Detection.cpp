//===- Detection.cpp - The ops of object detectors ------------------------===//

#include "Frontend/ONNX/Converters/Convolution.h"
#include "Frontend/ONNX/Utils/Sorting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::qfuse::onnx_import {

//===----------------------------------------------------------------------===//
// NonMaxSuppression
//===----------------------------------------------------------------------===//

namespace {
/// Scalars: the lower and the upper end along each axis, and the area.
struct Box {
  std::array<Value, 2> low, high;
  Value area;
};
} // namespace

/// Gives each box as its lower corner and then its upper one.
static Value getCorners(TensorBuilder &b, Value boxes, bool isCentered) {
  Value first = b.slice(boxes, 2, 0, 2), second = b.slice(boxes, 2, 2, 2);
  if (!isCentered)
    return b.concat({b.min(first, second), b.max(first, second)}, 2);
  Value half = b.mul(second, 0.5);
  return b.concat({b.sub(first, half), b.add(first, half)}, 2);
}

static Box loadBox(TensorBuilder &b, Value corners, Index image, Index index) {
  Box box;
  std::array<Value, 2> sides;
  for (int64_t axis : {0, 1}) {
    box.low[axis] = load(b, corners, {image, index, axis});
    box.high[axis] = load(b, corners, {image, index, axis + 2});
    sides[axis] = b.make<arith::SubFOp>(box.high[axis], box.low[axis]);
  }
  box.area = b.make<arith::MulFOp>(sides[0], sides[1]);
  return box;
}

/// 1 if the intersection over the union is above `threshold`. A NaN in a box
/// reaches the union through its area, and so gives 0.
static Index overlaps(TensorBuilder &b, const Box &lhs, const Box &rhs,
                      Value threshold) {
  auto isAbove = [&](Value x, Value y) {
    return b.make<arith::CmpFOp>(arith::CmpFPredicate::OGT, x, y);
  };
  auto larger = [&](Value x, Value y) {
    return b.make<arith::SelectOp>(isAbove(x, y), x, y);
  };
  Value zero = b.make<arith::ConstantOp>(b.getZeroAttr(threshold.getType()));
  std::array<Value, 2> sides;
  for (int axis : {0, 1}) {
    Value high =
        b.make<arith::SelectOp>(isAbove(lhs.high[axis], rhs.high[axis]),
                                rhs.high[axis], lhs.high[axis]);
    Value low = larger(lhs.low[axis], rhs.low[axis]);
    sides[axis] = larger(b.make<arith::SubFOp>(high, low), zero);
  }
  Value shared = b.make<arith::MulFOp>(sides[0], sides[1]);
  Value whole =
      b.make<arith::SubFOp>(b.make<arith::AddFOp>(lhs.area, rhs.area), shared);
  return fromBoolean(b,
                     isAbove(b.make<arith::DivFOp>(shared, whole), threshold));
}

/// An optional scalar. Exporters also leave one out by making it empty.
static Value readScalar(TensorBuilder &b, Value input) {
  return !input || product(b.extents(input)).is(0) ? nullptr
                                                   : b.toScalar(input);
}

/// The span of all boxes along their first axis is cut into this many strips.
static constexpr int64_t kStrips = 64;
static constexpr int64_t kWordBits = 64;

/// The strips in which each box begins and ends. Where a coordinate is not
/// finite, all are in the first.
static Value findStrips(TensorBuilder &b, Value corners) {
  Value ends = b.slice(corners, 2, 0, 2, 2);
  Value offsets = b.sub(ends, b.reduce(ReduceKind::Min, ends, {1, 2}));
  Value scale = b.div(kStrips, b.reduce(ReduceKind::Max, offsets, {1, 2}));
  return b.cast(b.clamp(b.mul(offsets, scale), 0, kStrips - 1), b.getI64Type());
}

namespace {
/// The search for the boxes of one class in one image, which make a row.
///
/// Detectors also put all classes in one row, with the boxes of each moved far
/// from the others, and then thousands are kept. So a candidate is compared
/// only with the kept boxes that share a strip with it. For each strip, one
/// bitset holds those that begin in it or before, and another those that end in
/// it or after.
struct Suppression {
  enum { Heaps, Kept, Bitsets, Counts };

  /// The state holds, for each row, its heap of candidates, the boxes that it
  /// keeps, their bitsets by word, side and strip, and their count.
  State run(Index row, ValueRange state) const;

  /// Gives the heaps, and the size of this one.
  State collect(const Heap &heap, Value heaps) const;
  Index getStrip(Index row, Index box, int64_t side) const;
  Index isSuppressed(Index row, Index box, ValueRange state, Index count) const;
  Value addToBitsets(Index row, Index box, Value bitsets, Index count) const;

  TensorBuilder &b;
  KeyedEntries entries;
  /// The best score has the least key. `bound` is null if all are candidates.
  Value corners, strips, keys, bound, threshold;
  Index classes, most;
};
} // namespace

State Suppression::collect(const Heap &heap, Value heaps) const {
  return repeat(b, b.extent(keys, 1), {heaps, b.materialize(0)},
                [&](Index box, ValueRange state) {
                  Index key = toIndex(b, load(b, keys, {heap.row, box}));
                  Index size = b.adopt(state[1]);
                  // Each box is written, and stays only if the size moves on.
                  Index stays = bound ? less(key, toIndex(b, bound)) : 1;
                  return State{heap.put(state[0], size, entries.make(key, box)),
                               b.materialize(size + stays)};
                });
}

Index Suppression::getStrip(Index row, Index box, int64_t side) const {
  return toIndex(b, load(b, strips, {row / classes, box, side}));
}

/// Calls `step` until it has given 1, or `goesOn` gives 0. They read and
/// replace one number. Returns whether `step` gave 1.
static Index findAny(TensorBuilder &b, Index first,
                     function_ref<Index(Index)> goesOn,
                     function_ref<Index(Index &)> step) {
  State last = repeatWhile(
      b, b.materialize({first, Index(0)}),
      [&](State &state) {
        return minimum(goesOn(b.adopt(state[0])), equal(b.adopt(state[1]), 0));
      },
      [&](ValueRange state) {
        Index number = b.adopt(state[0]), isFound = step(number);
        return b.materialize({number, isFound});
      });
  return b.adopt(last[1]);
}

Index Suppression::isSuppressed(Index row, Index box, ValueRange state,
                                Index count) const {
  Index image = row / classes, words = divideUp(count, kWordBits);
  Index begin = getStrip(row, box, 0), end = getStrip(row, box, 1);
  Box candidate = loadBox(b, corners, image, box);
  auto searchWord = [&](Index &word) {
    Index near = compute<arith::AndIOp>(
        b, toIndex(b, load(b, state[Bitsets], {row, word, 0, end})),
        toIndex(b, load(b, state[Bitsets], {row, word, 1, begin})));
    auto compareLowest = [&](Index &bits) {
      Index bit =
          toIndex(b, b.make<math::CountTrailingZerosOp>(toI64(b, bits)));
      Value other = load(b, state[Kept], {row, word * kWordBits + bit});
      bits = compute<arith::AndIOp>(b, bits, bits - 1);
      return overlaps(b, candidate,
                      loadBox(b, corners, image, toIndex(b, other)), threshold);
    };
    Index isFound = findAny(
        b, near, [](Index bits) { return 1 - equal(bits, 0); }, compareLowest);
    word = word + 1;
    return isFound;
  };
  return findAny(
      b, 0, [&](Index word) { return less(word, words); }, searchWord);
}

Value Suppression::addToBitsets(Index row, Index box, Value bitsets,
                                Index count) const {
  Index word = count / kWordBits;
  Index bit = compute<arith::ShLIOp>(b, 1, count - word * kWordBits);
  // Only the lower bits of a word have been written before.
  Index earlier = bit - 1;
  Indices ends = {getStrip(row, box, 0), getStrip(row, box, 1)};
  return updateEach(b, bitsets, Index(kStrips), [&](Value all, auto strip) {
    for (int64_t side : {0, 1}) {
      Indices at = {row, word, side, strip[0]};
      Index holds =
          side ? atMost(strip[0], ends[1]) : atMost(ends[0], strip[0]);
      Index old =
          compute<arith::AndIOp>(b, toIndex(b, load(b, all, at)), earlier);
      all = store(b, toI64(b, old + holds * bit), all, at);
    }
    return all;
  });
}

State Suppression::run(Index row, ValueRange first) const {
  Heap heap{b, row, KeyedEntries::isLess};
  State candidates = collect(heap, first[Heaps]);
  enum { Count = Bitsets + 1, Size };
  State last = repeatWhile(
      b,
      {heap.arrange(candidates[0], b.adopt(candidates[1])), first[Kept],
       first[Bitsets], b.materialize(0), candidates[1]},
      [&](State &state) {
        return minimum(less(b.adopt(state[Count]), most),
                       less(0, b.adopt(state[Size])));
      },
      [&](ValueRange state) {
        Index count = b.adopt(state[Count]), size = b.adopt(state[Size]) - 1;
        Index box = entries.getPosition(heap.get(state[Heaps], 0));
        Index stays = 1 - isSuppressed(row, box, state, count);
        State bitsets = when(b, stays, state[Bitsets], [&] {
          return State{addToBitsets(row, box, state[Bitsets], count)};
        });
        return State{
            heap.sink(state[Heaps], size, 0, heap.get(state[Heaps], size)),
            store(b, toI64(b, box), state[Kept], {row, count}), bitsets[0],
            b.materialize(count + stays), b.materialize(size)};
      });
  return {last[Heaps], last[Kept], last[Bitsets],
          store(b, toI64(b, b.adopt(last[Count])), first[Counts], row)};
}

static Value convertNonMaxSuppression(TensorBuilder &b, Node &n) {
  int64_t format = n.integer("center_point_box", 0);
  Indices from = b.extents(n[0]), extents = b.extents(n[1]);
  Index classes = extents[1], boxes = extents[2], rows = extents[0] * classes;
  if (!b.require(format == 0 || format == 1,
                 "center_point_box must be 0 or 1") ||
      !b.require(equal(from[2], 4), "a box must have four coordinates") ||
      !b.require(minimum(equal(from[0], extents[0]), equal(from[1], boxes)),
                 "the boxes and the scores differ in their batch or number"))
    return nullptr;
  Value limit = readScalar(b, n[2]), overlap = readScalar(b, n[3]);
  Index most = limit ? minimum(maximum(b.element(n[2]), 0), boxes) : 0;
  Value corners = getCorners(b, b.widen(n[0]), format == 1);
  overlap = overlap ? b.widen(overlap) : b.scalarLike(corners, 0);
  requireAll(b, b.compare(Predicate::Eq, b.clamp(overlap, 0, 1), overlap),
             "iou_threshold must lie between 0 and 1");

  auto rank = [&](Value scores) { return b.sub(-1, getSortKeys(b, scores)); };
  Value scores = b.flattenAt(n[1], 2), bound;
  if (Value least = readScalar(b, n[4])) {
    // NaN is not above the threshold, although it sorts above it.
    scores = b.select(b.make<IsNaNOp>(scores), -HUGE_VAL, scores);
    bound = load(b, rank(least), {});
  }
  Value keys = rank(scores);
  Suppression search{b,
                     {b, keys, boxes},
                     corners,
                     findStrips(b, corners),
                     keys,
                     bound,
                     load(b, overlap, {}),
                     classes,
                     most};
  Type i64 = b.getI64Type();
  State found = repeatIndependently(
      b, rows,
      {search.entries.makeHeaps(rows, boxes), b.empty({rows, most}, i64),
       b.empty({rows, divideUp(most, kWordBits), 2, kStrips}, i64),
       b.empty(rows, i64)},
      [&](Index row, ValueRange state) { return search.run(row, state); });

  Value isUsed = b.compare(Predicate::Lt, b.iota(most),
                           b.insertAxis(found[Suppression::Counts], 1));
  Value used = b.insertAxis(findTrue(b, b.flatten(isUsed)), 1);
  Value row = b.div(used, b.fromIndex(most));
  return b.concat({b.div(row, b.fromIndex(classes)),
                   b.remainder(row, b.fromIndex(classes)),
                   b.gather(b.flatten(found[Suppression::Kept]), used, 0)},
                  1);
}

//===----------------------------------------------------------------------===//
// RoiAlign
//===----------------------------------------------------------------------===//

namespace {

/// The elements that linear interpolation reads, and their weights.
struct Taps {
  Value index, weight, isOutside;
};

/// How the regions are cut along one axis of the image.
struct Bins {
  /// For each region: where it starts, and the size and samples of each bin.
  Value start, size, samples;
  int64_t count;
  Index extent;
};

} // namespace

/// Gives tensors of regions by bins by taps, with two taps for each sample.
static Taps findTaps(TensorBuilder &b, const Bins &bins, Index samples) {
  Type type = getElementTypeOrSelf(bins.start);
  auto perRegion = [&](Value vector) { return b.alongAxis(vector, 0, 3); };
  Value size = perRegion(bins.size), count = perRegion(bins.samples);
  Value bin = b.alongAxis(b.cast(b.iota(bins.count), type), 1, 3);
  Value tap = b.iota(2 * samples);
  Value sample = b.add(b.cast(b.div(tap, b.fromIndex(2)), type), 0.5);
  Value x = b.add(b.add(perRegion(bins.start), b.mul(bin, size)),
                  b.div(b.mul(sample, size), count));
  Value isOutside =
      b.apply<OrOp>(b.apply<OrOp>(b.compare(Predicate::Lt, x, -1),
                                  b.compare(Predicate::Gt, x,
                                            b.fromIndex(bins.extent, type))),
                    b.compare(Predicate::Le, count, 0));

  x = b.min(b.max(x, 0), b.fromIndex(bins.extent - 1, type));
  Value low = b.map<math::FloorOp>(x), share = b.sub(x, low);
  Value side = b.remainder(tap, b.fromIndex(2));
  return {b.min(b.add(b.cast(low, b.getI64Type()), side),
                b.fromIndex(bins.extent - 1)),
          b.select(b.cast(side, b.getI1Type()), share, b.sub(1, share)),
          isOutside};
}

/// Pools regions that all have the same `samples`. `pixels` has a row for each
/// pixel of each image, and the result has its channels last.
static Value poolRegions(TensorBuilder &b, ReduceKind kind, Value pixels,
                         Value images, ArrayRef<Bins> bins,
                         ArrayRef<Index> samples) {
  Index regions = b.extent(images, 0);
  Taps all{b.alongAxis(images, 0, 5), nullptr, nullptr};
  for (int axis : {0, 1}) {
    Indices extents = {regions, 1, 1, 1, 1, 1};
    extents[1 + axis] = bins[axis].count;
    extents[3 + axis] = 2 * samples[axis];
    Taps taps = findTaps(b, bins[axis], samples[axis]);
    all.index = b.add(b.mul(all.index, b.fromIndex(bins[axis].extent)),
                      b.reshape(taps.index, ArrayRef(extents).drop_back()));
    Value weight = b.reshape(taps.weight, extents);
    Value isOutside = b.reshape(taps.isOutside, extents);
    all.weight = axis ? b.mul(all.weight, weight) : weight;
    all.isOutside = axis ? b.apply<OrOp>(all.isOutside, isOutside) : isOutside;
  }
  if (kind == ReduceKind::Sum)
    all.weight = b.div(all.weight, b.fromIndex(product(samples),
                                               getElementTypeOrSelf(pixels)));
  Value terms = b.select(all.isOutside, 0,
                         b.mul(b.gather(pixels, all.index, 0), all.weight));
  return b.removeAxes(b.reduce(kind, terms, {3, 4}), {3, 4});
}

/// The same for regions that each have their own number of samples.
static Value poolEachRegion(TensorBuilder &b, ReduceKind kind, Value pixels,
                            Value images, ArrayRef<Bins> bins) {
  Indices extents = {b.extent(images, 0), bins[0].count, bins[1].count,
                     b.extent(pixels, 1)};
  auto counts = llvm::map_to_vector(bins, [&](const Bins &axis) {
    return b.cast(axis.samples, b.getI64Type());
  });
  auto pool = [&](Value all, ArrayRef<Index> region) -> Value {
    auto own = [&](Value vector) { return b.slice(vector, 0, region[0], 1); };
    SmallVector<Bins> ownBins;
    Indices samples;
    for (auto [axis, count] : llvm::zip(bins, counts)) {
      ownBins.push_back({own(axis.start), own(axis.size), own(axis.samples),
                         axis.count, axis.extent});
      samples.push_back(maximum(toIndex(b, load(b, count, region)), 1));
      b.require(atMost(samples.back(), kMaxWindow), "a region is too large");
    }
    Value part = poolRegions(b, kind, pixels, own(images), ownBins, samples);
    return tensor::InsertSliceOp::create(
        b, part, all, b.toMixed({region[0], 0, 0, 0}),
        b.toMixed(b.extents(part)), b.toMixed(Indices(4, 1)));
  };
  return updateEach(b, b.empty(extents, getElementTypeOrSelf(pixels)),
                    extents[0], pool);
}

static Value convertRoiAlign(TensorBuilder &b, Node &n) {
  StringRef mode = n.text("mode", "avg");
  StringRef shift = n.text("coordinate_transformation_mode",
                           n.opset < 16 ? "output_half_pixel" : "half_pixel");
  int64_t ratio = n.integer("sampling_ratio", 0);
  Indices extents = b.extents(n[0]);
  Index regions = b.extent(n[1], 0);
  if (!b.require(mode == "avg" || mode == "max",
                 "the mode '" + mode + "' is unknown") ||
      !b.require(shift == "half_pixel" || shift == "output_half_pixel",
                 "the coordinate_transformation_mode '" + shift +
                     "' is unknown") ||
      !checkList(b, "sampling_ratio", ratio, 1, 0) ||
      !b.require(minimum(equal(b.extent(n[1], 1), 4),
                         equal(b.extent(n[2], 0), regions)),
                 "each region must have four coordinates and a batch index"))
    return nullptr;
  Value images = b.reshape(b.cast(n[2], b.getI64Type()), regions);
  requireAll(
      b,
      b.apply<AndOp>(b.compare(Predicate::Ge, images, 0),
                     b.compare(Predicate::Lt, images, b.fromIndex(extents[0]))),
      "a batch index is out of bounds");

  bool isShifted = shift == "half_pixel";
  Value corners = b.sub(b.mul(b.widen(n[1]), n.number("spatial_scale", 1)),
                        isShifted ? 0.5 : 0);
  SmallVector<Bins> bins;
  for (int axis : {0, 1}) {
    // A region gives x before y.
    Value start = b.flatten(b.slice(corners, 1, 1 - axis, 1));
    Value size = b.sub(b.flatten(b.slice(corners, 1, 3 - axis, 1)), start);
    int64_t count = n.count(axis ? "output_width" : "output_height", 1);
    size = b.div(isShifted ? size : b.max(size, 1), count);
    Value samples =
        ratio ? b.scalarLike(size, ratio) : b.map<math::CeilOp>(size);
    bins.push_back({start, size, samples, count, extents[2 + axis]});
  }
  ReduceKind kind = mode == "avg" ? ReduceKind::Sum : ReduceKind::Max;
  Value pixels = b.flattenAt(b.toChannelsLast(b.widen(n[0])), 3);
  Value result =
      ratio ? poolRegions(b, kind, pixels, images, bins, {ratio, ratio})
            : poolEachRegion(b, kind, pixels, images, bins);
  return b.round(b.toChannelsFirst(result), getElementTypeOrSelf(n[0]));
}

//===----------------------------------------------------------------------===//
// DeformConv
//===----------------------------------------------------------------------===//

/// Interpolates what each tap reads at each of the `positions`. The result's
/// axes are batch, position, tap, offset group and the group's channel.
static Value sampleTaps(TensorBuilder &b, Node &n, const Window &window,
                        ArrayRef<Index> positions, Index groups) {
  Indices from = b.extents(n[0]);
  int64_t rank = window.getRank();
  Index count = product(positions);
  Index taps = product(llvm::to_vector_of<Index>(window.extents));
  auto arrange = [&](Value tensor, Index parts) {
    return b.transpose(
        b.reshape(b.widen(tensor), {from[0], groups, taps, parts, count}),
        {0, 4, 2, 1, 3});
  };
  Value offsets = arrange(n[2], rank);
  Type type = getElementTypeOrSelf(offsets);
  SmallVector<Taps> corners = {{b.alongAxis(b.iota(from[0]), 0, 5),
                                n[4] ? arrange(n[4], 1) : b.scalar(type, 1),
                                b.scalar(b.getI1Type(), 0)}};
  for (int64_t axis = 0; axis < rank; ++axis) {
    // The coordinate along `axis` of each element of a row-major grid.
    auto coordinate = [&](ArrayRef<Index> grid, int64_t place) {
      Value outer = b.div(b.iota(product(grid)),
                          b.fromIndex(product(grid.drop_front(axis + 1))));
      return b.alongAxis(b.remainder(outer, b.fromIndex(grid[axis])), place, 5);
    };
    Value tap = coordinate(llvm::to_vector_of<Index>(window.extents), 2);
    Value base = b.add(b.mul(coordinate(positions, 1), window.strides[axis]),
                       b.sub(b.mul(tap, window.dilations[axis]),
                             b.fromIndex(window.low[axis])));
    Value x = b.add(b.cast(base, type), b.slice(offsets, 4, axis, 1));
    Value low = b.map<math::FloorOp>(x), share = b.sub(x, low);
    Value last = b.fromIndex(from[axis + 2] - 1);
    SmallVector<Taps> next;
    for (int side : {0, 1}) {
      // NaN becomes index 0, which is inside, so that its weight counts.
      Value index = b.cast(b.add(low, side), b.getI64Type());
      Value inside = b.min(b.max(index, 0), last);
      Value isOutside = b.compare(Predicate::Ne, index, inside);
      for (const Taps &corner : corners)
        next.push_back(
            {b.add(b.mul(corner.index, b.fromIndex(from[axis + 2])), inside),
             b.mul(corner.weight, side ? share : b.sub(1, share)),
             b.apply<OrOp>(corner.isOutside, isOutside)});
    }
    corners = next;
  }

  Index pixels = from[0] * product(ArrayRef(from).drop_front(2));
  Value rows = b.reshape(b.toChannelsLast(b.widen(n[0])),
                         {pixels * groups, b.extent(n[0], 1) / groups});
  Value group = b.alongAxis(b.iota(groups), 3, 5), sum;
  for (const Taps &corner : corners) {
    Value row = b.add(b.mul(corner.index, b.fromIndex(groups)), group);
    Value samples = b.gather(rows, b.removeAxes(row, 4), 0);
    Value term = b.select(corner.isOutside, 0, b.mul(samples, corner.weight));
    sum = sum ? b.add(sum, term) : term;
  }
  return sum;
}

static Value convertDeformConv(TensorBuilder &b, Node &n) {
  if (n.has("auto_pad"))
    return b.fail("the attribute 'auto_pad' is not supported");
  std::optional<Window> window = readConvWindow(b, n, n[0], n[1]);
  if (!window)
    return nullptr;
  requireFit(b, *window, n[0]);
  Indices from = b.extents(n[0]), extents = b.extents(n[1]), positions;
  for (int64_t axis = 0; axis < window->getRank(); ++axis)
    positions.push_back((from[axis + 2] + window->low[axis] +
                         window->high[axis] - window->getDilatedExtent(axis)) /
                            window->strides[axis] +
                        1);
  Index groups = n.count("group", 1), offsetGroups = n.count("offset_group", 1);
  Index taps = product(ArrayRef(extents).drop_front(2));
  Index inputs = extents[1], outputs = extents[0] / groups;
  Indices to = {from[0]};
  to.append(positions);
  auto fits = [&](Value tensor, Index parts) {
    if (getRank(tensor) != getRank(n[0]))
      return Index(0);
    Index all = equal(b.extent(tensor, 1), offsetGroups * taps * parts);
    for (auto [axis, extent] : llvm::enumerate(to))
      all = minimum(all, equal(b.extent(tensor, axis ? axis + 1 : 0), extent));
    return all;
  };
  b.require(equal(from[1], groups * inputs),
            "the weights do not have the input's channels");
  b.require(minimum(equal(outputs * groups, extents[0]),
                    equal(from[1] / offsetGroups * offsetGroups, from[1])),
            "the groups do not divide the channels");
  b.require(fits(n[2], window->getRank()),
            "the offsets do not fit the window and the result");
  b.require(n[4] ? fits(n[4], 1) : 1,
            "the mask does not fit the window and the result");
  b.require(n[3] ? equal(b.extent(n[3], 0), extents[0]) : 1,
            "the bias must have one element for each output channel");
  if (b.hasFailed())
    return nullptr;

  Value columns = b.reshape(sampleTaps(b, n, *window, positions, offsetGroups),
                            {product(to), taps, groups, inputs});
  columns = b.mergeAxes(b.moveAxis(columns, 2, 0), 2, 2);
  Value weights = b.transpose(
      b.reshape(b.widen(n[1]), {groups, outputs, inputs, taps}), {0, 3, 2, 1});
  Value products = b.matmul(columns, b.mergeAxes(weights, 1, 2));
  to.push_back(extents[0]);
  Value result = b.reshape(b.moveAxis(products, 0, 1), to);
  if (n[3])
    result = b.add(result, b.widen(n[3]));
  return b.round(b.toChannelsFirst(result), getElementTypeOrSelf(n[0]));
}

ArrayRef<Converter> getDetectionConverters() {
  static const Converter table[] = {
      {"DeformConv", "F3 F3 F3 F=1? F3?", convertDeformConv,
       "as ConvTranspose"},
      {"NonMaxSuppression", "F=3 F=3 i? F? F?", convertNonMaxSuppression,
       "up to 2³² boxes"},
      {"RoiAlign", "F=4 F=2 i=1", convertRoiAlign},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
