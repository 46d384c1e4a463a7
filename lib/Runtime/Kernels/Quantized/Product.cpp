//===- Product.cpp - Chooses what runs an integer product -----------------===//

#include "Kernels/Quantized/Product.h"
#include "qfuse-c/Int8Kernels.h"

namespace qfuse::rt::int8 {

static bool allowsSaturation(const Call &call) {
  return call.options().int8 == QFUSE_INT8_SATURATING;
}

const Microkernel &findGeneralMicrokernel() {
  const Microkernel *bytes = findMicrokernel(Operands::Bytes);
  return bytes ? *bytes : *findMicrokernel(Operands::WidenedBytes);
}

static std::pair<bool, const char *>
considerOneDNN(Call &call, const Microkernel *asked, Weights &weights) {
  if (asked || call.options().kernels == QFUSE_KERNELS_OWN)
    return {false, "our own kernels were asked for"};
  bool saturating = allowsSaturation(call), preferred = call.prefersOneDNN();
  if (weights.matrices > 1 || !weights.depth)
    return {false, "oneDNN serves only products with one weight matrix"};
  if (!preferred && !weights.isConstant())
    return {false, "the right operand is not constant"};
  if (!preferred && findMicrokernel(Operands::Bytes))
    return {false, "ours is the faster kernel"};
  bool exact = probeOneDNN(call);
  if (!preferred && !exact && findMicrokernel(Operands::CorrectedBytes))
    return {false, saturating
                       ? "saturating sums were asked for"
                       : "oneDNN failed the probe for exact sums, and ours is "
                         "the faster kernel even where none could saturate"};
  WeightFacts facts = weights.examine();
  if (!facts.fitBytes)
    return {false, "the weights less their zero points do not fit oneDNN's i8"};
  if (exact)
    return {true, "oneDNN passed the probe for exact sums"};
  if (facts.cannotSaturate)
    return {true, "no pair of these weights can saturate 16 bits"};
  if (saturating)
    return {true, "saturating sums were asked for"};
  return {false, "oneDNN failed the probe for exact sums, and these weights "
                 "could saturate 16 bits"};
}

bool suitsOneDNN(Call &call, const Microkernel *asked, Weights &weights) {
  requireArithmetic(asked, /*integers=*/true);
  auto [suits, reason] = considerOneDNN(call, asked, weights);
  call.choice.arithmetic = "int8";
  call.choice.reason = reason;
  return suits;
}

std::pair<const Microkernel &, Panels>
packForGemm(Call &call, const Microkernel *asked, Weights &weights) {
  const Microkernel *kernel = asked ? asked : findMicrokernel(Operands::Bytes);
  // Finding the corrections takes longer than one product does. A short sum
  // gains less from them than it loses by being finished in memory.
  constexpr int64_t shortSum = 32;
  if (!kernel && weights.isConstant() && (weights.depth > shortSum))
    kernel = findMicrokernel(Operands::CorrectedBytes);
  if (kernel && kernel->operands == Operands::CorrectedBytes) {
    Panels panels = weights.packCorrected(allowsSaturation(call), asked);
    if (panels.data)
      return {*kernel, panels};
    kernel = nullptr;
  }
  if (!kernel)
    kernel = findMicrokernel(Operands::WidenedBytes);
  return {*kernel, weights.pack(*kernel)};
}

void multiply(Call &call, Gemm gemm, const uint8_t *left, int64_t leftStep,
              const Weights &weights, const Panels &panels,
              const Results &results) {
  gemm.batches = weights.matrices;
  gemm.columns = weights.columns;
  gemm.panelStride = panels.panelStride;
  gemm.preparesLeft = panels.preparesLeft;
  Output whole = results.output(call, panels.columnSums,
                                weights.matrices * weights.columns);
  whole.rightZeroPointTerm.columns = panels.zeroPointRemainders;
  gemm.run(call, [&](int64_t matrix) -> Gemm::Product {
    // Groups lie side by side in the result, and other matrices one below
    // another.
    int64_t column = matrix * weights.columns;
    Output output = weights.grouped ? whole.from(0, column)
                                    : whole.from(matrix * gemm.rows, 0);
    if (!weights.grouped) {
      output.offsets += column;
      output.leftZeroPointTerm.columns += column;
    }
    return {left + matrix * leftStep,
            panels.data + matrix * panels.matrixStride, output};
  });
  bool saturates = gemm.kernel.operands == Operands::CorrectedBytes &&
                   allowsSaturation(call);
  useMicrokernel(call, saturates ? "saturating_gemm" : "exact_gemm",
                 gemm.kernel);
}

} // namespace qfuse::rt::int8

int32_t qfuse_has_vnni(void) {
  return qfuse::rt::findMicrokernel(qfuse::rt::Operands::Bytes) != nullptr;
}
