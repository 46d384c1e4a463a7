//===- Quantize.cpp - qfuse_quantize and qfuse_dequantize -----------------===//

#include "Operands/Map.h"
#include "qfuse-c/Kernels.h"

using namespace qfuse::rt;

namespace {
struct AxisAttribute {
  explicit AxisAttribute(Spec &spec) : axis(spec.integer("axis", 0)) {}
  int64_t axis;
};
} // namespace

/// The values of a parameter that broadcasts to `count`; zeros if it is absent.
static const float *readParameter(Call &call, const View &parameter,
                                  int64_t count) {
  float *values = call.allocate<float>(count);
  int64_t stride = parameter && parameter.count() != 1
                       ? parameter.broadcastTo({count}).strides[0]
                       : 0;
  for (int64_t i = 0; i < count; ++i)
    values[i] =
        !parameter                     ? 0
        : parameter.dtype == QFUSE_F32 ? parameter.as<float>()[i * stride]
        : parameter.dtype == QFUSE_I8  ? parameter.as<int8_t>()[i * stride]
                                       : parameter.as<uint8_t>()[i * stride];
  return values;
}

static void convert(Call &call, const qfuse_tensor *input,
                    const qfuse_tensor *scale, const qfuse_tensor *zeroPoint,
                    const qfuse_tensor *out, bool quantizes) {
  View from = call.operand(input, "input"), to = call.operand(out, "out");
  View scales = call.operand(scale, "scale");
  View zeros = call.optionalOperand(zeroPoint, "zero_point");
  const View &integers = quantizes ? to : from, &floats = quantizes ? from : to;
  integers.requireType({QFUSE_I8, QFUSE_U8});
  floats.requireType({QFUSE_F32});
  scales.requireType({QFUSE_F32});
  if (zeros)
    zeros.requireType({integers.dtype});
  to.requireExtents(from.extents);

  const Routines &simd = routines();
  bool isSigned = integers.dtype == QFUSE_I8;
  MapFunction function;
  if (quantizes)
    function.routine = isSigned ? simd.quantizeI8 : simd.quantizeU8;
  else
    function.routine = isSigned ? simd.dequantizeI8 : simd.dequantizeU8;
  int64_t axis = call.attributes<AxisAttribute>().axis, count = 1;
  if (scales.count() != 1 || (zeros && zeros.count() != 1)) {
    require(axis >= 0 && axis < from.rank(), "input has no axis {}", axis);
    function.axis = axis;
    count = from.extents[axis];
  }
  function.parameters[0] = readParameter(call, scales, count);
  function.parameters[1] = readParameter(call, zeros, count);
  map(call, from, to, function);
  call.operations = 2.0 * from.count();
  call.useOwn(
      "map", call.prefersOneDNN() ? "oneDNN's reorder rounds differently" : "");
}

qfuse_status qfuse_quantize(qfuse_context *context, qfuse_plan *plan,
                            const qfuse_tensor *input,
                            const qfuse_tensor *scale,
                            const qfuse_tensor *zero_point,
                            const qfuse_tensor *out) {
  return runKernel(context, plan, "quantize", [&](Call &call) {
    convert(call, input, scale, zero_point, out, /*quantizes=*/true);
  });
}

qfuse_status qfuse_dequantize(qfuse_context *context, qfuse_plan *plan,
                              const qfuse_tensor *input,
                              const qfuse_tensor *scale,
                              const qfuse_tensor *zero_point,
                              const qfuse_tensor *out) {
  return runKernel(context, plan, "dequantize", [&](Call &call) {
    convert(call, input, scale, zero_point, out, /*quantizes=*/false);
  });
}
