//===- ConvAlgorithms.h - The ways to convolve floats -----------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_CONVALGORITHMS_H
#define QFUSE_RUNTIME_KERNELS_CONVALGORITHMS_H

#include "Operands/Conv.h"

namespace qfuse::rt {

// The epilogues of these have Layout::Matrix, and are not empty.

/// A Gemm that reads the input in place. See packMatrices() for `sole`.
void convolveByGemm(Call &call, const Microkernel &kernel, const Conv &conv,
                    const Epilogue &epilogue, bool sole);

/// Whether the weights and attributes allow Winograd's algorithm.
bool suitsWinograd(const Conv &conv);

/// Does nothing and returns false if the Gemm is faster for this image size.
/// The microkernel and the epilogue are f32.
bool convolveByWinograd(Call &call, const Microkernel &kernel, const Conv &conv,
                        const Epilogue &epilogue);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_CONVALGORITHMS_H
