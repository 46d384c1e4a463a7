//===- Reshaping.cpp - Reshapes, transposes and repetitions ---------------===//

#include "Frontend/ONNX/Utils/Axes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::qfuse::onnx_import {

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

/// True if copying the operand's extents for the zeros of `to` gives a shape
/// that is valid, and is not `to`.
static Index copyingMatters(ArrayRef<Index> from, ArrayRef<Index> to,
                            ArrayRef<Index> copied) {
  Index differs = 0, infers = 0, known = 1, count = product(from);
  for (auto [axis, plain, exact] : llvm::enumerate(to, copied))
    if (!plain.isSame(exact) && !plain.isSame(from[axis]))
      differs = maximum(differs, minimum(equal(plain, 0), less(0, from[axis])));
  if (differs.is(0))
    return 0;
  for (Index extent : copied) {
    infers = maximum(infers, equal(extent, -1));
    known = known * choose(equal(extent, -1), 1, extent);
  }
  Index fits = choose(
      infers, minimum(less(0, known), equal(count / known * known, count)),
      equal(known, count));
  return minimum(differs, fits);
}

static Value convertReshape(TensorBuilder &b, Node &n) {
  std::optional<Indices> to = n.list("shape", 1);
  if (!to)
    return b.fail("the shape is missing");
  Indices from = b.extents(n[0]);
  bool copiesZero = !n.integer("allowzero", 0);

  // An extent that was computed from other extents is taken to mean itself.
  Indices copied = *to;
  for (auto [extent, exact, own] : llvm::zip(*to, copied, from)) {
    if (!copiesZero || extent.isSame(own))
      continue;
    exact = choose(equal(extent, 0), own, extent);
    if (extent.isConstant() || !extent.isNonNegative())
      extent = exact;
  }
  if (n.isExactAboutZeros(copyingMatters(from, *to, copied)))
    to = copied;

  Indices isInferred, others;
  Index numInferred = 0;
  for (Index extent : *to) {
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

static Value convertFlatten(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  std::optional<int64_t> axis =
      n.integer("axis", 1) == rank ? rank : n.axis("axis", 1, rank);
  return axis ? b.flattenAt(n[0], *axis) : nullptr;
}

/// Removes all axes of extent 1, of which `count` must be dynamic ones.
static Value squeezeAll(TensorBuilder &b, Value input, int64_t count) {
  Indices from = b.extents(input);
  llvm::erase_if(from, [](Index extent) { return extent.is(1); });
  int64_t numDynamic =
      llvm::count_if(from, [](Index extent) { return !extent.isConstant(); });
  SmallVector<std::optional<Index>> to(from.size() - count);
  Index dropped = 0;
  int64_t before = 0;
  for (auto [axis, extent] : llvm::enumerate(from)) {
    // An axis moves up by as many places as axes before it are dropped. Of
    // those that may land in one place, the last one that does is no 1.
    int64_t after = numDynamic - before - !extent.isConstant();
    for (int64_t shift = std::max<int64_t>(count - after, 0);
         shift <= std::min(count, before); ++shift) {
      std::optional<Index> &place = to[axis - shift];
      place = place ? choose(equal(dropped, shift), extent, *place) : extent;
    }
    before += !extent.isConstant();
    dropped = dropped + equal(extent, 1);
  }
  return b.reshape(input, llvm::map_to_vector(to, [](std::optional<Index> e) {
                     return e.value_or(1);
                   }));
}

static Value convertSqueeze(TensorBuilder &b, Node &n) {
  std::optional<Indices> axes = n.list("axes", 1);
  if (axes && !axes->empty()) {
    axes = checkAxes(b, *axes, getRank(n[0]));
    return axes ? squeeze(b, n[0], *axes) : nullptr;
  }
  auto dynamic = llvm::filter_to_vector(
      b.extents(n[0]), [](Index extent) { return !extent.isConstant(); });
  if (dynamic.empty())
    return squeezeAll(b, n[0], 0);
  Index ones = 0;
  for (Index extent : dynamic)
    ones = ones + equal(extent, 1);
  SmallVector<std::string> cases;
  for (size_t count = 0; count <= dynamic.size(); ++count)
    cases.push_back("squeezes " + std::to_string(count) +
                    " of the dynamic axes");
  return n.buildVariant(ones, cases, [&](size_t count) {
    return SmallVector<Value>{squeezeAll(b, n[0], count)};
  });
}

static Value convertUnsqueeze(TensorBuilder &b, Node &n) {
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

static Value convertTranspose(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  SmallVector<int64_t> permutation =
      n.integers("perm", llvm::to_vector(llvm::reverse(llvm::seq(rank))));
  if (int64_t(permutation.size()) != rank || !isPermutationVector(permutation))
    return b.fail("perm is not a permutation of " + Twine(rank) + " axes");
  return b.transpose(n[0], permutation);
}

static Value convertExpand(TensorBuilder &b, Node &n) {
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

static Value convertTile(TensorBuilder &b, Node &n) {
  std::optional<Indices> repeats =
      b.elements(withLength(b, n[1], getRank(n[0])));
  if (!repeats || !b.require(int64_t(repeats->size()) == getRank(n[0]),
                             "there must be one count for each axis"))
    return nullptr;
  return b.tile(n[0], *repeats);
}

/// True if the channels of one position in a block are adjacent.
static bool hasDepthLast(TensorBuilder &b, Node &n) {
  StringRef mode = n.text("mode", "DCR");
  b.require(mode == "DCR" || mode == "CRD",
            "the mode '" + mode + "' is unknown");
  return mode == "DCR";
}

static Value convertDepthToSpace(TensorBuilder &b, Node &n) {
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

static Value convertSpaceToDepth(TensorBuilder &b, Node &n) {
  Index size = n.count("blocksize");
  Indices e = b.extents(n[0]);
  Index height = e[2] / size, width = e[3] / size;
  Value split = b.reshape(n[0], {e[0], e[1], height, size, width, size});
  Value moved = hasDepthLast(b, n) ? b.transpose(split, {0, 3, 5, 1, 2, 4})
                                   : b.transpose(split, {0, 1, 3, 5, 2, 4});
  return b.reshape(moved, {e[0], e[1] * size * size, height, width});
}

ArrayRef<Converter> getReshapingConverters() {
  static const Converter table[] = {
      {"DepthToSpace", "t=4", convertDepthToSpace},
      {"Expand", "t i=1", convertExpand},
      {"Flatten", "t", convertFlatten},
      {"Identity", "a", [](TensorBuilder &, Node &n) { return n[0]; }},
      {"Reshape", "t i?", convertReshape},
      {"SpaceToDepth", "t=4", convertSpaceToDepth},
      {"Squeeze", "t i?", convertSqueeze,
       "without axes, each rank is [compiled "
       "apart](onnx-import.md#ranks-that-depend-on-the-input)"},
      {"Tile", "t i=1", convertTile, "", 6},
      {"Transpose", "t", convertTranspose},
      {"Unsqueeze", "t i?", convertUnsqueeze},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
