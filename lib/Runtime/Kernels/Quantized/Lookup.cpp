//===- Lookup.cpp - qfuse_quantized_lookup --------------------------------===//

#include "Microkernels/Lookup.h"
#include "Core/Cpu.h"
#include "Kernels/Quantized/Operands.h"
#include "Operands/Map.h"
#include "qfuse-c/Int8Kernels.h"

using namespace qfuse::rt;

static void lookUpOneByOne(const MapBlock &given) {
  const MapBlock block = given;
  const auto *table = reinterpret_cast<const uint8_t *>(block.parameters[0]);
  for (int64_t row = 0; row < block.rows; ++row) {
    const uint8_t *in =
        static_cast<const uint8_t *>(block.in) + row * block.inStride;
    uint8_t *out = static_cast<uint8_t *>(block.out) + row * block.outStride;
    for (int64_t at = 0; at < block.columns; ++at)
      out[at] = table[in[at]];
  }
}

static MapRoutine chooseRoutine() {
#ifdef __x86_64__
  if (cpu().has(feature::Avx2))
    return avx2::lookUpBytes;
#endif
  return lookUpOneByOne;
}

qfuse_status qfuse_quantized_lookup(qfuse_context *context, qfuse_plan *plan,
                                    const qfuse_tensor *input,
                                    const qfuse_tensor *table,
                                    const qfuse_tensor *out) {
  return runKernel(context, plan, "quantized_lookup", [&](Call &call) {
    View from = call.operand(input, "input"), to = call.operand(out, "out");
    View entries = call.operand(table, "table");
    from.requireType({QFUSE_I8, QFUSE_U8});
    entries.requireType({QFUSE_I8, QFUSE_U8});
    entries.requireExtents({256});
    to.requireType({entries.dtype});
    to.requireExtents(from.extents);

    MapFunction function;
    function.routine = chooseRoutine();
    function.parameters[0] =
        reinterpret_cast<const float *>(int8::expand<uint8_t>(
            call, entries, {256}, [](uint8_t entry) { return entry; }));
    map(call, from, to, function);
    call.operations = to.count();
    call.choice.arithmetic = "int8";
    call.useOwn("lookup", "an 8-bit input has only 256 results");
  });
}
