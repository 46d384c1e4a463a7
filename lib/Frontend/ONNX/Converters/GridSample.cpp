//===- GridSample.cpp - Sampling at given coordinates ---------------------===//

#include "Frontend/ONNX/Converter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qfuse::onnx_import {
namespace {

/// One of the elements around each point.
struct Corner {
  /// The row numbers the positions of all images.
  Value row, weight, isInside;
};

} // namespace

/// Where a coordinate from -1 to 1 lies along an axis, after padding.
static Value unnormalize(TensorBuilder &b, Node &n, Value coordinate,
                         Index extent) {
  Value last = b.fromIndex(extent - 1, getElementTypeOrSelf(coordinate));
  double margin = n.integer("align_corners", 0) ? 0 : 0.5;
  Value width = b.add(last, 2 * margin);
  Value x = b.mul(b.mul(b.add(coordinate, 1), 0.5), width);
  StringRef padding = n.text("padding_mode", "zeros");
  if (padding == "reflection") {
    Value period = b.max(b.mul(width, 2), 1);
    Value phase = b.map<arith::RemFOp>(b.abs(x), period);
    x = b.min(phase, b.sub(period, phase));
  } else if (padding != "zeros" && padding != "border") {
    b.fail("the padding_mode '" + padding + "' is unknown");
  }
  x = b.sub(x, margin);
  return padding == "zeros" ? x : b.min(b.max(x, 0), last);
}

static Value convertGridSample(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]), last = rank - 1;
  StringRef mode = n.text("mode", "linear");
  bool isNearest = mode == "nearest";
  if (!isNearest && mode != "linear" && mode != "bilinear")
    return b.fail("the mode '" + mode + "' is not supported");
  if (!b.require(rank <= 5 && getRank(n[1]) == rank
                     ? equal(b.extent(n[1], last), rank - 2)
                     : 0,
                 "the grid must have the input's rank, at most 5, and one "
                 "coordinate for each spatial axis"))
    return nullptr;
  Indices extents = b.extents(n[0]);
  b.require(equal(extents[0], b.extent(n[1], 0)), "the batches differ");
  Type type =
      getWider(getWider(getElementTypeOrSelf(n[0]), getElementTypeOrSelf(n[1])),
               b.getF32Type());

  SmallVector<Corner> corners = {{b.alongAxis(b.iota(extents[0]), 0, rank),
                                  b.scalar(type, 1),
                                  b.scalar(b.getI1Type(), 1)}};
  Value isNaN = b.scalar(b.getI1Type(), 0);
  for (int64_t axis = 2; axis < rank; ++axis) {
    Value coordinate = b.cast(b.slice(n[1], last, last - axis, 1), type);
    Value x = unnormalize(b, n, coordinate, extents[axis]);
    isNaN = b.apply<OrOp>(isNaN, b.make<IsNaNOp>(x));
    SmallVector<Value> neighbors = {isNearest ? b.map<math::RoundEvenOp>(x)
                                              : b.map<math::FloorOp>(x)};
    if (!isNearest)
      neighbors.push_back(b.add(neighbors[0], 1));
    SmallVector<Corner> next;
    for (Value neighbor : neighbors) {
      Value index = b.cast(neighbor, b.getI64Type());
      Value inside = b.min(b.max(index, 0), b.fromIndex(extents[axis] - 1));
      Value isInside = b.compare(Predicate::Eq, index, inside);
      Value share =
          isNearest ? b.scalar(type, 1) : b.sub(1, b.abs(b.sub(x, neighbor)));
      for (const Corner &corner : corners)
        next.push_back(
            {b.add(b.mul(corner.row, b.fromIndex(extents[axis])), inside),
             b.mul(corner.weight, share),
             b.apply<AndOp>(corner.isInside, isInside)});
    }
    corners = next;
  }

  // The loops run along the channels, or along the points if too few channels
  // would fill a vector.
  constexpr int64_t kFewestChannels = 8;
  bool inPlanes = less(extents[1], kFewestChannels).is(1);
  int64_t channels = inPlanes ? 0 : last;
  Value image = b.moveAxis(b.cast(n[0], type), 1, channels), sum;
  image = b.flattenAt(image, inPlanes ? 1 : last);
  auto place = [&](Value x) { return inPlanes ? b.removeAxes(x, last) : x; };
  for (const Corner &corner : corners) {
    // A weight of 0 would not cancel an infinite element at the border.
    Value samples = b.gather(image, b.removeAxes(corner.row, last), inPlanes);
    if (!isNearest)
      samples = b.mul(samples, place(corner.weight));
    Value term = b.select(place(corner.isInside), samples, 0);
    sum = sum ? b.add(sum, term) : term;
  }
  sum = b.select(place(isNaN), std::numeric_limits<double>::quiet_NaN(), sum);
  return b.round(b.moveAxis(sum, channels, 1), getElementTypeOrSelf(n[0]));
}

ArrayRef<Converter> getGridSampleConverters() {
  static const Converter table[] = {
      {"GridSample", "f3 f3", convertGridSample,
       "linear and nearest modes; up to 3 spatial axes"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
