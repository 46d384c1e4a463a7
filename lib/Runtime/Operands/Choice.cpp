//===- Choice.cpp - Which microkernel a call site asks for ----------------===//

#include "Operands/Choice.h"

#include <algorithm>

namespace qfuse::rt {

const Microkernel *readMicrokernel(Spec &spec) {
  std::optional<std::string_view> name = spec.text("microkernel");
  if (!name)
    return nullptr;
  for (int index = 0; const Microkernel *kernel = microkernelAt(index); ++index)
    if (*name == kernel->name)
      return kernel;
  throwError(QFUSE_UNSUPPORTED, "this processor has no microkernel '{}'",
             {toString(*name)});
}

void requireArithmetic(const Microkernel *asked, bool integers) {
  if (asked)
    require(asked->takesFloats() != integers,
            "the microkernel '{}' does not multiply {}", asked->name,
            integers ? "integers" : "floats");
}

const Microkernel &chooseFloatMicrokernel(Call &call, const Microkernel *asked,
                                          bool bf16, int64_t depth) {
  requireArithmetic(asked, /*integers=*/false);
  static const Microkernel &inF32 = *findMicrokernel(Operands::F32);
  const Microkernel *kernel = asked  ? asked
                              : bf16 ? findMicrokernel(Operands::BF16)
                                     : &inF32;
  if (kernel && depth % kernel->wordElements == 0)
    return *kernel;
  call.choice.reason = kernel ? "bf16 instructions need an even depth"
                              : "this processor has no bf16 instructions";
  return inF32;
}

const Microkernel &chooseForSize(const Microkernel &kernel, bool isAsked,
                                 int64_t rows, int64_t depth, int64_t columns) {
  static const Microkernel *split = findMicrokernel(Operands::SplitF32);
  if (!split || isAsked || kernel.operands != Operands::F32 || !rows ||
      !columns)
    return kernel;
  // Splitting an operand and storing the sums pay once they serve many
  // products, and a tile that is not full is no faster. Tiles must also win by
  // a margin: a busy host can halve their rate, and takes less from vectors.
  double filled = double(rows) / roundUp(rows, tileSide) * depth /
                  roundUp(std::max<int64_t>(depth, 1), splitDepth);
  double cost = (1 + 24.0 / rows + 32.0 / columns + 96.0 / (depth + 1)) * 0.72;
  return cost < filled ? *split : kernel;
}

qfuse_dtype operandTypeOf(const Microkernel &kernel) {
  return kernel.operands == Operands::BF16 ? QFUSE_BF16 : QFUSE_F32;
}

void useMicrokernel(Call &call, std::string_view algorithm,
                    const Microkernel &kernel) {
  call.choice.implementation.assign("qfuse:")
      .append(algorithm)
      .append(":")
      .append(kernel.name);
  call.choice.arithmetic =
      kernel.takesFloats() ? dtypeName(operandTypeOf(kernel)) : "int8";
}

} // namespace qfuse::rt
