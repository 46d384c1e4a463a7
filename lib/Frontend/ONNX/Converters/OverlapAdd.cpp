//===- OverlapAdd.cpp - Ops that add windows into an image ----------------===//
//
// Tap k of the window at position p belongs to element p * stride + k *
// dilation of the padded image.
//
//===----------------------------------------------------------------------===//

#include "Frontend/ONNX/Converters/Convolution.h"
#include "Frontend/ONNX/Utils/ScalarLoops.h"

#include <numeric>

namespace mlir::qfuse::onnx_import {
namespace {

struct ImageAxis {
  Index positions, taps;
  int64_t stride, dilation;
  /// The padding before the image, and the image's extent without any.
  Index low, extent;
};

/// For each term of each element of an image: the row-major numbers of its
/// window's position and of its tap, and whether it exists.
struct Terms {
  Value position, tap, exists;
};

} // namespace

/// Gives matrices of terms by elements.
static Terms findTerms(TensorBuilder &b, const ImageAxis &axis) {
  // The taps that reach one element lie `period` apart. The first follows from
  // the element's remainder by the stride, and is -1 if there is none.
  int64_t period = axis.stride / std::gcd(axis.stride, axis.dilation);
  SmallVector<double> firsts(axis.stride, -1);
  for (int64_t tap = 0; tap < period; ++tap)
    firsts[tap * axis.dilation % axis.stride] = tap;
  Value table = b.constant(
      makeConstant(RankedTensorType::get(axis.stride, b.getI64Type()), firsts));
  Value element = b.add(b.iota(axis.extent), b.fromIndex(axis.low));
  Value first =
      b.gather(table, b.remainder(element, b.fromIndex(axis.stride)), 0);

  Value term = b.alongAxis(b.iota(divideUp(axis.taps, period)), 0, 2);
  Value tap = b.add(b.mul(term, period), first);
  Value position =
      b.div(b.sub(element, b.mul(tap, axis.dilation)), axis.stride);
  auto isWithin = [&](Value x, Value lower, Index end) {
    return b.apply<AndOp>(b.compare(Predicate::Ge, lower, 0),
                          b.compare(Predicate::Lt, x, b.fromIndex(end)));
  };
  Value exists = b.apply<AndOp>(isWithin(tap, first, axis.taps),
                                isWithin(position, position, axis.positions));
  return {b.select(exists, position, 0), b.select(exists, tap, 0), exists};
}

/// Sums `columns` into an image, whose axes take the place of `axis`. Along
/// that lie the taps of one window after another. Each element gathers the few
/// taps that reach it, so that threads need not share a sum.
static Value gatherTaps(TensorBuilder &b, Value columns, int64_t axis,
                        ArrayRef<ImageAxis> image) {
  int64_t rank = image.size();
  Index positionStep = 1, tapStep = 1;
  for (const ImageAxis &next : image)
    positionStep = positionStep * next.taps;
  // These have an axis of terms for each of the image's, and then the image's.
  Value offsets, exists;
  for (int64_t index = rank - 1; index >= 0; --index) {
    Terms terms = findTerms(b, image[index]);
    Indices extents(2 * rank, 1);
    extents[index] = b.extent(terms.tap, 0);
    extents[rank + index] = image[index].extent;
    Value offset =
        b.reshape(b.add(b.mul(terms.position, b.fromIndex(positionStep)),
                        b.mul(terms.tap, b.fromIndex(tapStep))),
                  extents);
    Value isThere = b.reshape(terms.exists, extents);
    offsets = offsets ? b.add(offsets, offset) : offset;
    exists = exists ? b.apply<AndOp>(exists, isThere) : isThere;
    positionStep = positionStep * image[index].positions;
    tapStep = tapStep * image[index].taps;
  }
  offsets = b.mergeAxes(b.mergeAxes(offsets, rank, rank), 0, rank);
  Indices extents(getRank(columns) + 1, 1);
  llvm::copy(b.extents(offsets), extents.begin() + axis);
  Value terms =
      b.select(b.reshape(exists, extents), b.gather(columns, offsets, axis), 0);
  if (!extents[axis].is(1))
    terms = b.reduce(ReduceKind::Sum, terms, axis);
  return b.splitAxis(b.removeAxes(terms, axis), axis,
                     llvm::map_to_vector(image, [](const ImageAxis &next) {
                       return next.extent;
                     }));
}

/// Sums [planes, taps..., positions...] into images, tap by tap. Threads
/// take whole planes.
static Value scatterTaps(TensorBuilder &b, Value columns,
                         ArrayRef<ImageAxis> image) {
  unsigned rank = image.size();
  SmallVector<AffineExpr> subscripts = {b.getAffineDimExpr(0)};
  SmallVector<int64_t> order = {0};
  Indices starts = {0}, counts = {b.extent(columns, 0)}, padded = counts;
  bool areTiles = true;
  for (auto [index, axis] : llvm::enumerate(image)) {
    unsigned tap = 1 + index, position = tap + rank;
    subscripts.push_back(b.getAffineDimExpr(position) * axis.stride +
                         b.getAffineDimExpr(tap) * axis.dilation);
    order.append({position, tap});
    Index covered = axis.positions * axis.stride +
                    ((axis.taps - 1) * axis.dilation + 1 - axis.stride);
    starts.push_back(axis.low);
    counts.push_back(axis.extent);
    padded.push_back(maximum(covered, axis.low + axis.extent));
    areTiles &= axis.taps.is(axis.stride) && axis.dilation == 1 &&
                padded.back().isSame(covered);
  }
  auto crop = [&](Value planes) {
    return b.slice(planes, starts, counts, Indices(1 + rank, 1));
  };
  if (areTiles)
    return crop(b.reshape(b.transpose(columns, order), padded));

  Type type = getElementTypeOrSelf(columns);
  Value terms = isa<FloatType>(type) ? b.widen(columns) : b.asSignless(columns);
  AffineMap maps[] = {
      b.getMultiDimIdentityMap(1 + 2 * rank),
      AffineMap::get(1 + 2 * rank, 0, subscripts, b.getContext())};
  Value zeros = fill(b, padded, getElementTypeOrSelf(terms), 0);
  State sums = buildGeneric(b, terms, zeros, maps, [&](ValueRange elements) {
    return State{combine(b, ReduceKind::Sum, type, elements[1], elements[0])};
  });
  return b.round(crop(sums[0]), type);
}

/// Reverses a static axis. Slices of a constant fold, which a gather does not.
static Value reverse(TensorBuilder &b, Value x, int64_t axis) {
  constexpr int64_t kMostSlices = 64;
  int64_t extent = getTensorType(x).getDimSize(axis);
  if (extent <= 1)
    return x;
  if (extent > kMostSlices)
    return b.gather(x, b.sub(b.fromIndex(extent - 1), b.iota(extent)), axis);
  SmallVector<Value> slices;
  while (extent--)
    slices.push_back(b.slice(x, axis, extent, 1));
  return b.concat(slices, axis);
}

/// Reverses the window, and swaps input and output channels in each group.
static Value mirrorWeights(TensorBuilder &b, Value weights, Index groups) {
  Indices extents = b.extents(weights);
  Index inputs = extents[0] / groups, outputs = extents[1];
  Index taps = product(ArrayRef(extents).drop_front(2));
  for (int64_t axis : axisRange(2, extents.size()))
    weights = reverse(b, weights, axis);
  Value grouped = b.reshape(weights, {groups, inputs, outputs, taps});
  extents[0] = groups * outputs;
  extents[1] = inputs;
  return b.reshape(b.transpose(grouped, {0, 2, 1, 3}), extents);
}

/// Where the strides divide the window, element `q * stride + phase` of the
/// padded image depends only on the taps of that phase. So all phases are the
/// channels of one convolution with no stride, and then spread over the image.
static Value convolvePhases(TensorBuilder &b, Node &n,
                            ArrayRef<ImageAxis> image) {
  int64_t rank = image.size();
  Indices from = b.extents(n[1]), starts = {0}, counts = {b.extent(n[0], 0)};
  Indices split = {from[0], from[1]}, phases;
  Window window;
  window.strides = window.dilations = SmallVector<int64_t>(rank, 1);
  for (const ImageAxis &axis : image) {
    int64_t taps = axis.taps.getConstant() / axis.stride;
    Index skipped = minimum(axis.low / axis.stride, taps - 1);
    Index excess = axis.low + axis.extent - axis.positions * axis.stride;
    window.extents.push_back(taps);
    window.low.push_back(taps - 1 - skipped);
    window.high.push_back(divideUp(maximum(excess, 0), axis.stride));
    split.append({taps, axis.stride});
    phases.push_back(axis.stride);
    starts.push_back(axis.low - skipped * axis.stride);
    counts.push_back(axis.extent);
  }
  starts.push_back(0);
  counts.push_back(from[1]);

  // The weights become [phases..., outputs, inputs, taps...].
  Value weights = b.reshape(n[1], split);
  SmallVector<int64_t> order, spread = {0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    weights = reverse(b, weights, 2 + 2 * axis);
    order.push_back(3 + 2 * axis);
    spread.append({1 + axis, 1 + rank + axis});
  }
  order.append({1, 0});
  for (int64_t axis = 0; axis < rank; ++axis)
    order.push_back(2 + 2 * axis);
  weights = b.mergeAxes(b.transpose(weights, order), 0, rank + 1);
  Value bias = n[2] ? b.tile(n[2], product(phases)) : nullptr;
  Value result = b.toChannelsLast(convolve(b, window, n[0], weights, bias, 1));

  phases.push_back(from[1]);
  spread.push_back(1 + 2 * rank);
  result = b.transpose(b.splitAxis(result, rank + 1, phases), spread);
  for (int64_t axis = 1; axis <= rank; ++axis)
    result = b.mergeAxes(result, axis, 2);
  return b.toChannelsFirst(
      b.slice(result, starts, counts, Indices(rank + 2, 1)));
}

/// Multiplies each element of the input by the whole window, and adds these up.
static Value spreadWindows(TensorBuilder &b, Node &n, ArrayRef<ImageAxis> image,
                           Index groups) {
  Indices from = b.extents(n[0]), extents = b.extents(n[1]);
  Index inputs = extents[0] / groups, outputs = extents[1];
  Index taps = product(ArrayRef(extents).drop_front(2));
  Index positions = product(ArrayRef(from).drop_front(2));
  Value weights = b.mergeAxes(
      b.moveAxis(b.reshape(n[1], {groups, inputs, outputs, taps}), 2, 3), 2, 2);
  Value rows =
      b.reshape(b.toChannelsLast(n[0]), {from[0] * positions, groups, inputs});
  Value columns =
      groups.is(1) ? b.matmul(b.removeAxes(rows, 1), b.removeAxes(weights, 0))
                   : b.matmul(b.moveAxis(rows, 1, 0), weights);
  Value result = gatherTaps(
      b, b.reshape(columns, {groups * from[0], positions * taps, outputs}), 1,
      image);
  if (!groups.is(1)) {
    int64_t last = getRank(result) - 1;
    result = b.moveAxis(b.splitAxis(result, 0, {groups, from[0]}), 0, last);
    result = b.mergeAxes(result, last, 2);
  }
  return b.toChannelsFirst(n[2] ? b.add(result, n[2]) : result);
}

/// The same, for too few outputs to fill a vector: its lanes take positions.
static Value spreadPlanes(TensorBuilder &b, Node &n,
                          ArrayRef<ImageAxis> image) {
  Indices from = b.extents(n[0]), extents = b.extents(n[1]);
  Indices split = {from[0] * extents[1]};
  split.append(extents.begin() + 2, extents.end());
  split.append(from.begin() + 2, from.end());
  Value columns = b.matmul(b.transpose(b.flattenAt(n[1], 1), {1, 0}),
                           b.mergeAxes(n[0], 2, image.size()));
  Value result = b.splitAxis(scatterTaps(b, b.reshape(columns, split), image),
                             0, {from[0], extents[1]});
  return n[2] ? b.add(result, b.alongAxis(n[2], 1, from.size())) : result;
}

static Value convertConvTranspose(TensorBuilder &b, Node &n) {
  std::optional<Window> window = readConvWindow(b, n, n[0], n[1]);
  if (!window)
    return nullptr;
  int64_t rank = window->getRank(), groups = n.count("group", 1);
  SmallVector<int64_t> extra =
      n.integers("output_padding", SmallVector<int64_t>(rank, 0));
  SmallVector<int64_t> shape = n.integers("output_shape");
  if (int64_t(shape.size()) == rank + 2)
    shape.erase(shape.begin(), shape.begin() + 2);
  Index channels = b.extent(n[1], 0);
  if (!checkList(b, "output_padding", extra, rank, 0) ||
      (!shape.empty() && !checkList(b, "output_shape", shape, rank, 1)) ||
      !b.require(equal(b.extent(n[0], 1), channels),
                 "the weights do not have the input's channels") ||
      !b.require(equal(channels / groups * groups, channels),
                 "the groups do not divide the channels") ||
      (n[2] &&
       !b.require(equal(b.extent(n[2], 0), b.extent(n[1], 1) * groups),
                  "the bias must have one element for each output channel")))
    return nullptr;

  constexpr int64_t kFewestChannels = 16;
  SmallVector<ImageAxis> image;
  Index phaseChannels = b.extent(n[1], 1);
  bool isConvolution = true, hasPhases = groups == 1 && getConstant(n[1]);
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t stride = window->strides[axis],
            dilated = window->getDilatedExtent(axis);
    Index positions = b.extent(n[0], axis + 2);
    Index full = (positions - 1) * stride + dilated + extra[axis];
    Index extent = full - window->low[axis] - window->high[axis];
    if (!shape.empty() || keepsExtents(n)) {
      extent = shape.empty() ? positions * stride : shape[axis];
      splitPadding(n, *window, axis, maximum(full - extent, 0));
    }
    if (!b.require(atMost(0, extent), "the pads cut more than there is"))
      return nullptr;
    image.push_back({positions, window->extents[axis], stride,
                     window->dilations[axis], window->low[axis], extent});
    phaseChannels = minimum(phaseChannels, kFewestChannels) * stride;
    hasPhases &=
        window->extents[axis] % stride == 0 && window->dilations[axis] == 1;

    // With no stride it is a convolution, unless that would have to crop.
    window->low[axis] = dilated - 1 - window->low[axis];
    window->high[axis] = extent + dilated - 1 - positions - window->low[axis];
    isConvolution &= stride == 1 && window->low[axis].isNonNegative() &&
                     window->high[axis].isNonNegative();
  }
  if (!isConvolution && groups == 1 &&
      less(phaseChannels, kFewestChannels).is(1))
    return spreadPlanes(b, n, image);
  if (!isConvolution)
    return hasPhases ? convolvePhases(b, n, image)
                     : spreadWindows(b, n, image, groups);
  return convolve(b, *window, n[0], mirrorWeights(b, n[1], groups), n[2],
                  groups);
}

static Value convertCol2Im(TensorBuilder &b, Node &n) {
  std::optional<Indices> extents = b.elements(n[1]), block = b.elements(n[2]);
  if (!extents || !block)
    return nullptr;
  size_t rank = extents->size();
  SmallVector<int64_t> ones(rank, 1), zeros(2 * rank, 0);
  SmallVector<int64_t> strides = n.integers("strides", ones);
  SmallVector<int64_t> dilations = n.integers("dilations", ones);
  SmallVector<int64_t> pads = n.integers("pads", zeros);
  if (!b.require(rank >= 1 && 2 * rank <= kMaxRank && block->size() == rank,
                 "the image and the block must have one rank, from 1 to " +
                     Twine(kMaxRank / 2)) ||
      !checkList(b, "strides", strides, rank, 1) ||
      !checkList(b, "dilations", dilations, rank, 1) ||
      !checkList(b, "pads", pads, 2 * rank, 0))
    return nullptr;

  SmallVector<ImageAxis> image;
  Index positions = 1;
  for (auto [axis, extent, taps] : llvm::enumerate(*extents, *block)) {
    Index room = extent + pads[axis] + pads[rank + axis] -
                 (taps - 1) * dilations[axis] - 1;
    if (!b.require(minimum(less(0, taps), atMost(taps, kMaxWindow)),
                   "the block's extents must lie between 1 and " +
                       Twine(kMaxWindow)) ||
        !b.require(minimum(atMost(0, extent), atMost(0, room)),
                   "the block is larger than the padded image"))
      return nullptr;
    image.push_back({room / strides[axis] + 1, taps, strides[axis],
                     dilations[axis], pads[axis], extent});
    positions = positions * image.back().positions;
  }
  Indices from = b.extents(n[0]);
  Index taps = product(*block), channels = from[1] / taps;
  if (!b.require(
          minimum(equal(channels * taps, from[1]), equal(positions, from[2])),
          "the input does not hold the blocks of such an image"))
    return nullptr;

  Indices split = {from[0] * channels};
  llvm::append_range(split, *block);
  for (const ImageAxis &axis : image)
    split.push_back(axis.positions);
  return b.splitAxis(scatterTaps(b, b.reshape(n[0], split), image), 0,
                     {from[0], channels});
}

ArrayRef<Converter> getOverlapAddConverters() {
  static const Converter table[] = {
      {"Col2Im", "t=3 i=1 i=1", convertCol2Im, "up to 6 spatial axes"},
      {"ConvTranspose", "F3 F3 F=1?", convertConvTranspose,
       "up to 3 spatial axes; weights of static extents"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
