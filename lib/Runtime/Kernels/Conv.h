//===- Conv.h - A convolution and its algorithms ----------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_CONV_H
#define QFUSE_RUNTIME_KERNELS_CONV_H

#include "Kernels/Epilogue.h"
#include "Kernels/Window.h"

namespace qfuse::rt {

/// The checked operands of a convolution whose result is not empty.
struct Conv {
  View input, weights;
  Window window;
  int64_t groups;

  /// Of one group.
  int64_t inChannels() const { return weights.extents[1]; }
  int64_t outChannels() const { return weights.extents[0] / groups; }
  /// The weights as [groups, window..., inChannels, outChannels].
  View weightMatrices() const;
};

// The epilogues of these have Layout::Matrix.

/// A Gemm that reads the input in place. See packMatrices() for `sole`.
void convolveByGemm(Call &call, const Conv &conv, const Epilogue &epilogue,
                    bool sole);

/// Whether the weights and attributes allow Winograd's algorithm.
bool suitsWinograd(const Conv &conv);

/// Does nothing and returns false if the Gemm is faster for this image size, or
/// if the values are not all finite.
bool convolveByWinograd(Call &call, const Conv &conv, const Epilogue &epilogue);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_CONV_H
