//===- Choice.cpp - Which microkernel a call site asks for ----------------===//

#include "Operands/Choice.h"

namespace qfuse::rt {

static bool takesFloats(const Microkernel &kernel) {
  return kernel.operands == Operands::F32 || kernel.operands == Operands::BF16;
}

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
    require(takesFloats(*asked) != integers,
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
      takesFloats(kernel) ? dtypeName(operandTypeOf(kernel)) : "int8";
}

} // namespace qfuse::rt
