//===- DynamicConv.cpp - Convolutions with dynamic weights ----------------===//

#include "Frontend/ONNX/Converters/DynamicConv.h"
#include "Frontend/ONNX/Utils/Window.h"

namespace mlir::qfuse::onnx_import {

/// Gathers the elements under each position of the window, and multiplies the
/// weights by them.
Value buildDynamicConv(TensorBuilder &b, Node &n, Value input, Value weights,
                       Value bias) {
  int64_t rank = getRank(input) - 2;
  if (getRank(weights) != rank + 2)
    return b.fail("the weights must have the input's rank");
  SmallVector<int64_t> stated =
      n.integers("kernel_shape", SmallVector<int64_t>(rank, 1));
  std::optional<Window> window = readWindow(b, n, input, stated);
  if (!window)
    return nullptr;
  Indices from = b.extents(input), filter = b.extents(weights);
  Index groups = n.count("group", 1), outputs = filter[0] / groups;
  b.require(minimum(equal(from[1], filter[1] * groups),
                    equal(filter[0], outputs * groups)),
            "the channels do not fit the weights and the groups");

  Indices to = {from[0], filter[0]};
  for (int64_t axis = 0; axis < rank; ++axis) {
    Index extent = from[axis + 2], taps = filter[axis + 2];
    if (n.has("kernel_shape"))
      b.require(equal(taps, stated[axis]),
                "kernel_shape is not the shape of the weights' window");
    Index stride = window->strides[axis];
    Index dilated = (taps - 1) * window->dilations[axis] + 1;
    if (keepsExtents(n))
      splitPadding(
          n, *window, axis,
          maximum((divideUp(extent, stride) - 1) * stride + dilated - extent,
                  0));
    Index slack = extent + window->low[axis] + window->high[axis] - dilated;
    b.require(minimum(less(0, taps), atMost(0, slack)),
              "the window is empty, or larger than the padded input");
    to.push_back(slack / stride + 1);
  }
  if (b.hasFailed())
    return nullptr;

  // Each spatial axis becomes two: the tap, and the position of the window.
  Value columns = window->movePaddingTo(b, input, b.scalarLike(input, 0));
  SmallVector<int64_t> tapsFirst = {0, 1}, positions;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Value taps = b.mul(b.iota(filter[axis + 2]), window->dilations[axis]);
    Value starts = b.mul(b.iota(to[axis + 2]), window->strides[axis]);
    columns =
        b.gather(columns, b.add(b.insertAxis(taps, 1), starts), 2 + 2 * axis);
    tapsFirst.push_back(2 + 2 * axis);
    positions.push_back(3 + 2 * axis);
  }
  tapsFirst.append(positions);
  Index depth = product(ArrayRef(filter).drop_front());
  columns =
      b.reshape(b.transpose(columns, tapsFirst),
                {from[0], groups, depth, product(ArrayRef(to).drop_front(2))});
  Value result = b.reshape(
      b.matmul(b.reshape(weights, {1, groups, outputs, depth}), columns), to);
  if (!bias)
    return result;
  b.require(equal(b.extent(bias, 0), filter[0]),
            "the bias must have one element for each output channel");
  return b.add(result, b.alongAxis(bias, 1, rank + 2));
}

} // namespace mlir::qfuse::onnx_import
