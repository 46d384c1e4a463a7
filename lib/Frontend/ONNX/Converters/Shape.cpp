//===- Shape.cpp - Constants, shapes and rearrangements -------------------===//

#include "Shared.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

namespace mlir::qfuse::onnx_import {

//===----------------------------------------------------------------------===//
// Making tensors
//===----------------------------------------------------------------------===//

static Value fromList(Emitter &b, ArrayRef<Index> elements) {
  return b.fromElements(elements,
                        RankedTensorType::get(elements.size(), b.getI64Type()));
}

static Value convertConstant(Emitter &b, Node &n) {
  if (n.has("value_int"))
    return b.fromIndex(n.integer("value_int"));
  if (n.has("value_ints"))
    return fromList(b, llvm::to_vector_of<Index>(n.integers("value_ints")));
  if (n.has("value_float"))
    return b.scalar(b.getF32Type(), n.number("value_float", 0));
  if (n.has("value_floats")) {
    SmallVector<double> values = n.numbers("value_floats");
    return b.constant(makeConstant(
        RankedTensorType::get(values.size(), b.getF32Type()), values));
  }
  if (!n.has("value"))
    return b.fail("only dense tensors of numbers are supported");
  ElementsAttr value = n.tensor("value");
  return value ? b.constant(value) : nullptr;
}

static Value convertConstantOfShape(Emitter &b, Node &n) {
  std::optional<Indices> shape = b.elements(n[0]);
  if (!shape)
    return nullptr;
  if (!n.has("value"))
    return b.broadcast(b.scalar(b.getF32Type(), 0), *shape);
  ElementsAttr value = n.tensor("value");
  if (!value || !b.require(value.getNumElements() == 1,
                           "the value must have one element"))
    return nullptr;
  return b.broadcast(b.constant(reshapeConstant(value, {})), *shape);
}

static Value convertShape(Emitter &b, Node &n) {
  int64_t rank = getRank(n[0]);
  auto bound = [&](StringRef name, int64_t fallback) {
    int64_t position = n.integer(name, fallback);
    return std::clamp<int64_t>(position < 0 ? position + rank : position, 0,
                               rank);
  };
  Indices extents;
  for (int64_t axis : axisRange(bound("start", 0), bound("end", rank)))
    extents.push_back(b.extent(n[0], axis));
  return fromList(b, extents);
}

static Value convertSize(Emitter &b, Node &n) {
  return b.fromIndex(product(b.extents(n[0])));
}

static Value convertRange(Emitter &b, Node &n) {
  auto read = [&](Value x) {
    if (isHalf(getElementTypeOrSelf(x)))
      x = b.widen(widenToStash(b, n, x));
    return b.toScalar(x);
  };
  // Only 16-bit floats are stashed.
  n.ignore({"stash_type"});
  Value start = read(n[0]), limit = read(n[1]), delta = read(n[2]);
  Type type = getElementTypeOrSelf(start);
  std::optional<double> first = getUniformValue(start);
  std::optional<double> last = getUniformValue(limit);
  std::optional<double> step = getUniformValue(delta);
  b.require(step != 0.0, "the step is 0");

  Index count;
  if (isa<IntegerType>(type)) {
    Index from = b.element(n[0]), to = b.element(n[1]);
    Index by = b.element(n[2]), span = to - from;
    b.require(1 - equal(by, 0), "the step is 0");
    if (first != 0.0)
      b.require(equal(less(to, from), less(span, 0)),
                "the distance from the start to the limit overflows");
    Index sign = choose(less(by, 0), -1, 1);
    count = divideUp(maximum(span * sign, 0), by * sign);
  } else if (first && last && step) {
    double steps = type.isF32() ? float(*last - *first) / float(*step)
                                : (*last - *first) / *step;
    count = steps > 0 ? int64_t(std::ceil(std::min(steps, 1e18))) : 0;
  } else {
    if (!step)
      b.require(b.element(b.compare(Predicate::Ne, delta, 0)), "the step is 0");
    Value steps = b.map<math::CeilOp>(b.div(b.sub(limit, start), delta));
    count = maximum(b.element(b.cast(steps, b.getI64Type())), 0);
  }
  Value result = b.cast(b.iota(count), type);
  if (step != 1.0)
    result = b.mul(result, delta);
  return b.round(first == 0.0 ? result : b.add(result, start),
                 getElementTypeOrSelf(n[0]));
}

static Value convertEyeLike(Emitter &b, Node &n) {
  Type type = n.elementType("dtype", getElementTypeOrSelf(n[0]));
  if (!type)
    return nullptr;
  Value rows = b.alongAxis(b.iota(b.extent(n[0], 0)), 0, 2);
  Value diagonals = b.sub(b.iota(b.extent(n[0], 1)), rows);
  return b.cast(
      b.compare(Predicate::Eq, diagonals, b.fromIndex(n.integer("k", 0))),
      type);
}

//===----------------------------------------------------------------------===//
// Reshaping
//===----------------------------------------------------------------------===//

/// The extent that `-1` stands for, beside the `others`.
static Index inferExtent(Node &n, size_t position, ArrayRef<Index> from,
                         ArrayRef<Index> others) {
  Index extent = divideProducts(Indices(from), Indices(others));
  std::optional<SmallVector<int64_t>> declared = n.declaredShape();
  if (extent.isConstant() || !declared || declared->size() != others.size())
    return extent;
  // The exporter may know run-time extents to cancel that the graph does not
  // show to be equal. Believe it where the static ones give its figure; the
  // reshape checks the number of elements in any case.
  auto constantsOf = [](ArrayRef<Index> extents) {
    return product(
        llvm::filter_to_vector(extents, std::mem_fn(&Index::isConstant)));
  };
  Index stated = (*declared)[position];
  bool isConfirmed = stated.getConstant() > 1 &&
                     constantsOf(from).isSame(stated * constantsOf(others));
  return isConfirmed ? stated : extent;
}

static Value convertReshape(Emitter &b, Node &n) {
  std::optional<Indices> to = n.list("shape", 1);
  if (!to)
    return b.fail("the shape is missing");
  Indices from = b.extents(n[0]);
  bool copiesZero = !n.integer("allowzero", 0);

  Indices isInferred, others;
  Index numInferred = 0;
  for (auto [axis, extent] : llvm::enumerate(*to)) {
    // An extent that was computed from other extents means itself, even if 0.
    bool mayCopy = extent.isConstant() || !extent.isNonNegative();
    if (copiesZero && mayCopy && axis < from.size())
      extent = choose(equal(extent, 0), from[axis], extent);
    isInferred.push_back(equal(extent, -1));
    numInferred = numInferred + isInferred.back();
    others.push_back(choose(isInferred.back(), 1, extent));
  }
  b.require(atMost(numInferred, 1), "the shape holds -1 more than once");
  for (auto [axis, extent] : llvm::enumerate(*to))
    if (!isInferred[axis].is(0))
      extent =
          choose(isInferred[axis], inferExtent(n, axis, from, others), extent);
  return b.reshape(n[0], *to);
}

static Value convertFlatten(Emitter &b, Node &n) {
  int64_t rank = getRank(n[0]);
  std::optional<int64_t> axis =
      n.integer("axis", 1) == rank ? rank : n.axis("axis", 1, rank);
  return axis ? flattenAt(b, n[0], *axis) : nullptr;
}

static Value convertSqueeze(Emitter &b, Node &n) {
  std::optional<Indices> axes = n.list("axes", 1);
  if (axes && !axes->empty()) {
    axes = checkAxes(b, *axes, getRank(n[0]));
    return axes ? squeeze(b, n[0], *axes) : nullptr;
  }
  Indices ones;
  for (auto [axis, extent] : llvm::enumerate(b.extents(n[0]))) {
    if (extent.is(1))
      ones.push_back(axis);
    else if (!extent.isConstant())
      b.require(1 - equal(extent, 1),
                "without axes, a dynamic extent must not be 1");
  }
  return squeeze(b, n[0], ones);
}

static Value convertUnsqueeze(Emitter &b, Node &n) {
  std::optional<Indices> axes = n.list("axes", 1);
  if (!axes)
    return b.fail("the axes are missing");
  int64_t rank = getRank(n[0]) + axes->size();
  if (!b.require(rank <= kMaxRank, "the result's rank is above the limit of " +
                                       Twine(kMaxRank)) ||
      !(axes = checkAxes(b, *axes, rank)))
    return nullptr;
  Indices from = b.extents(n[0]), to;
  Index next = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Index isNew = containsAxis(*axes, axis);
    to.push_back(choose(isNew, 1, pick(from, next)));
    next = next + 1 - isNew;
  }
  return b.reshape(n[0], to);
}

static Value convertTranspose(Emitter &b, Node &n) {
  int64_t rank = getRank(n[0]);
  SmallVector<int64_t> permutation =
      n.integers("perm", llvm::to_vector(llvm::reverse(llvm::seq(rank))));
  if (int64_t(permutation.size()) != rank || !isPermutationVector(permutation))
    return b.fail("perm is not a permutation of " + Twine(rank) + " axes");
  return b.transpose(n[0], permutation);
}

static Value convertExpand(Emitter &b, Node &n) {
  std::optional<Indices> to = b.elements(n[1]);
  if (!to)
    return nullptr;
  Indices from = b.extents(n[0]);
  if (to->size() < from.size())
    to->insert(to->begin(), from.size() - to->size(), 1);
  for (auto [extent, given] :
       llvm::zip(llvm::reverse(*to), llvm::reverse(from))) {
    b.require(atMost(0, extent), "an extent is negative");
    // The broadcast checks the input against the result, but not the shape.
    Index joint = broadcastExtent(given, extent);
    if (!given.is(1) && !extent.is(1) && !joint.isSame(extent))
      b.require(maximum(equal(extent, 1), equal(extent, joint)),
                "the input does not broadcast with the shape");
    extent = joint;
  }
  return b.broadcast(n[0], *to);
}

static Value convertTile(Emitter &b, Node &n) {
  std::optional<Indices> repeats = b.elements(n[1]);
  if (!repeats || !b.require(int64_t(repeats->size()) == getRank(n[0]),
                             "there must be one count for each axis"))
    return nullptr;
  Indices narrow, wide, to;
  for (auto [count, extent] : llvm::zip(*repeats, b.extents(n[0]))) {
    if (!count.is(1) && !extent.is(1)) {
      narrow.push_back(1);
      wide.push_back(count);
    }
    narrow.push_back(extent);
    wide.push_back(extent.is(1) ? count : extent);
    to.push_back(count * extent);
  }
  return b.reshape(b.broadcast(b.reshape(n[0], narrow), wide), to);
}

/// True if the channels of one position in a block are adjacent.
static bool hasDepthLast(Emitter &b, Node &n) {
  StringRef mode = n.text("mode", "DCR");
  b.require(mode == "DCR" || mode == "CRD",
            "the mode '" + mode + "' is unknown");
  return mode == "DCR";
}

static Value convertDepthToSpace(Emitter &b, Node &n) {
  Index size = n.count("blocksize");
  Indices e = b.extents(n[0]);
  Index depth = e[1] / (size * size);
  Value moved =
      hasDepthLast(b, n)
          ? b.transpose(b.reshape(n[0], {e[0], size, size, depth, e[2], e[3]}),
                        {0, 3, 4, 1, 5, 2})
          : b.transpose(b.reshape(n[0], {e[0], depth, size, size, e[2], e[3]}),
                        {0, 1, 4, 2, 5, 3});
  return b.reshape(moved, {e[0], depth, e[2] * size, e[3] * size});
}

static Value convertSpaceToDepth(Emitter &b, Node &n) {
  Index size = n.count("blocksize");
  Indices e = b.extents(n[0]);
  Index height = e[2] / size, width = e[3] / size;
  Value split = b.reshape(n[0], {e[0], e[1], height, size, width, size});
  Value moved = hasDepthLast(b, n) ? b.transpose(split, {0, 3, 5, 1, 2, 4})
                                   : b.transpose(split, {0, 1, 3, 5, 2, 4});
  return b.reshape(moved, {e[0], e[1] * size * size, height, width});
}

ArrayRef<Converter> getShapeConverters() {
  static const Converter table[] = {
      {"Constant", "", convertConstant, "not sparse"},
      {"ConstantOfShape", "i=1", convertConstantOfShape},
      {"DepthToSpace", "t=4", convertDepthToSpace},
      {"Expand", "t i=1", convertExpand},
      {"EyeLike", "t=2", convertEyeLike},
      {"Flatten", "t", convertFlatten},
      {"Identity", "t", [](Emitter &, Node &n) { return n[0]; }},
      {"Range", "N N N", convertRange},
      {"Reshape", "t i?", convertReshape},
      {"Shape", "t", convertShape},
      {"Size", "t", convertSize},
      {"SpaceToDepth", "t=4", convertSpaceToDepth},
      {"Squeeze", "t i?", convertSqueeze,
       "without axes, a dynamic extent that turns out to be 1 is an error"},
      {"Tile", "t i=1", convertTile, "", 6},
      {"Transpose", "t", convertTranspose},
      {"Unsqueeze", "t i?", convertUnsqueeze},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
