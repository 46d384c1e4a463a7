//===- Conv.cpp - The operands of a convolution ---------------------------===//

#include "Operands/Conv.h"

using namespace qfuse::rt;

ConvAttributes::ConvAttributes(Spec &spec)
    : WindowAttributes(spec), groups(spec.integer("groups", 1)),
      activation(readActivation(spec)), microkernel(readMicrokernel(spec)) {}

View Conv::weightMatrices() const {
  View view = weights.withAxis(0);
  view.extents[0] = groups;
  view.extents[1] = outChannels();
  view.strides[0] = outChannels() * view.strides[1];
  Dims order = {0};
  for (int axis = 3; axis < view.rank(); ++axis)
    order.append(axis);
  order.append(2);
  order.append(1);
  return view.permuted(order);
}

Conv Conv::check(const ConvAttributes &attributes, const View &input,
                 const View &weights) {
  weights.requireRank(input.rank(), input.rank());
  Dims extents;
  for (int axis = 2; axis < weights.rank(); ++axis)
    extents.append(weights.extents[axis]);
  Window window(attributes, input, extents);
  int64_t groups = attributes.groups, channels = input.extents[-1];
  require(groups > 0 && weights.extents[0] % groups == 0 &&
              channels % groups == 0 && channels / groups == weights.extents[1],
          "weights {} in {} groups do not fit input {}", weights.extents,
          groups, input.extents);
  return {input, weights, window, groups};
}
