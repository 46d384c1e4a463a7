//===- Operands.cpp - Checks 8-bit tensors and their parameters -----------===//

#include "Kernels/Quantized/Operands.h"

#include <algorithm>

namespace qfuse::rt::int8 {

uint8_t flipOf(const View &view) {
  view.requireType({QFUSE_I8, QFUSE_U8});
  return view.dtype == QFUSE_I8 ? 0x80 : 0;
}

uint8_t flipOf(const View &tensor, const View &zeroPoint) {
  uint8_t flip = flipOf(tensor);
  zeroPoint.requireType({tensor.dtype});
  return flip;
}

bool isScalar(const View &parameter) {
  for (int axis = 0; axis < parameter.rank(); ++axis)
    if (int64_t extent = parameter.extents[axis];
        !extent || (extent > 1 && parameter.strides[axis]))
      return false;
  return true;
}

void copyUnsigned(const uint8_t *from, int64_t fromStride, uint8_t *to,
                  int64_t toStride, int64_t rows, int64_t depth, uint8_t flip) {
  if (fromStride == depth && toStride == depth)
    depth *= std::exchange(rows, 1);
  for (int64_t row = 0; depth && row < rows; ++row) {
    if (flip)
      routines().flipSigns(from + row * fromStride, to + row * toStride, depth);
    else
      std::memcpy(to + row * toStride, from + row * fromStride, depth);
  }
}

View stageUnsigned(Call &call, const View &view) {
  if (!flipOf(view))
    return view;
  const auto *from = stage(call, view, Layout::Dense, view.dtype).as<uint8_t>();
  View staged = call.temporary(QFUSE_U8, view.extents);
  constexpr int64_t piece = 1024;
  int64_t count = view.count();
  parallelRanges(call.threads(), divideUp(count, piece), piece / 4,
                 [&](int64_t begin, int64_t end, int) {
                   routines().flipSigns(from + begin * piece,
                                        staged.as<uint8_t>() + begin * piece,
                                        std::min(end * piece, count) -
                                            begin * piece);
                 });
  return staged;
}

Quantization readQuantization(const View &scale, const View &zeroPoint) {
  scale.requireType({QFUSE_F32});
  uint8_t flip = flipOf(zeroPoint);
  for (const View *parameter : {&scale, &zeroPoint})
    require(isScalar(*parameter), "{} needs one element, but is {}",
            parameter->name, parameter->extents);
  return {elementAt<float>(scale, 0), *zeroPoint.as<uint8_t>() ^ flip, flip};
}

QuantizedTensor::QuantizedTensor(Call &call, const qfuse_tensor *tensor,
                                 const qfuse_tensor *scale,
                                 const qfuse_tensor *zeroPoint,
                                 const char *name)
    : view(call.operand(tensor, name)) {
  View zero = call.operand(zeroPoint, "a zero point");
  flipOf(view, zero);
  quantization = readQuantization(call.operand(scale, "a scale"), zero);
}

} // namespace qfuse::rt::int8
