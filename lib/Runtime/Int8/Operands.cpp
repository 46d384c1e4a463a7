//===- Operands.cpp - Checks 8-bit tensors and their parameters -----------===//

#include "Int8/Operands.h"
#include "Core/Cpu.h"

namespace qfuse::rt {

namespace portable {
int8::Int8Routines makeInt8Routines();
} // namespace portable
namespace avx2 {
int8::Int8Routines makeInt8Routines();
} // namespace avx2
namespace avx512 {
int8::Int8Routines makeInt8Routines();
} // namespace avx512

namespace int8 {

const Int8Routines &int8Routines() {
  static const Int8Routines table =
#ifdef __x86_64__
      cpu().isa == Isa::Avx512 ? avx512::makeInt8Routines()
      : cpu().isa == Isa::Avx2 ? avx2::makeInt8Routines()
                               :
#endif
                               portable::makeInt8Routines();
  return table;
}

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
  return parameter.withoutRepeats().count() == 1;
}

Grid readGrid(const View &scale, const View &zeroPoint) {
  scale.requireType({QFUSE_F32});
  uint8_t flip = flipOf(zeroPoint);
  for (const View *parameter : {&scale, &zeroPoint})
    require(isScalar(*parameter), "{} needs one element, but is {}",
            parameter->name, parameter->extents);
  return {elementAt<float>(scale, 0), *zeroPoint.as<uint8_t>() ^ flip, flip};
}

GridTensor::GridTensor(Call &call, const qfuse_tensor *tensor,
                       const qfuse_tensor *scale, const qfuse_tensor *zeroPoint,
                       const char *name)
    : view(call.operand(tensor, name)) {
  View zero = call.operand(zeroPoint, "a zero point");
  flipOf(view, zero);
  grid = readGrid(call.operand(scale, "a scale"), zero);
}

} // namespace int8
} // namespace qfuse::rt
