//===- Choice.h - Which microkernel a call site asks for --------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_OPERANDS_CHOICE_H
#define QFUSE_RUNTIME_OPERANDS_CHOICE_H

#include "Core/Call.h"
#include "Microkernels/Microkernel.h"

namespace qfuse::rt {

/// Reads the key `microkernel`; null if it is absent.
const Microkernel *readMicrokernel(Spec &spec);

/// Checks that a microkernel which was asked for, if any, multiplies integers
/// or floats as the kernel does.
void requireArithmetic(const Microkernel *asked, bool integers);

/// The microkernel for floats. Rows that are read in place must be whole words,
/// so give their `depth`.
const Microkernel &chooseFloatMicrokernel(Call &call, const Microkernel *asked,
                                          bool bf16, int64_t depth = 0);

/// `kernel`, or one with the same panels that is faster on a product of this
/// size. The threads have no say, so that they do not change a result.
const Microkernel &chooseForSize(const Microkernel &kernel, bool isAsked,
                                 int64_t rows, int64_t depth, int64_t columns);

/// The type that a float microkernel reads.
qfuse_dtype operandTypeOf(const Microkernel &kernel);

/// Names "qfuse:ALGORITHM:MICROKERNEL" as the implementation.
void useMicrokernel(Call &call, std::string_view algorithm,
                    const Microkernel &kernel);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_OPERANDS_CHOICE_H
