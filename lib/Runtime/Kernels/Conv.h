//===- Conv.h - A convolution and its algorithms ----------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_CONV_H
#define QFUSE_RUNTIME_KERNELS_CONV_H

#include "Kernels/Epilogue.h"
#include "Kernels/Window.h"

namespace qfuse::rt {

struct ConvAttributes : WindowAttributes {
  explicit ConvAttributes(Spec &spec);
  int64_t groups;
  Activation activation;
};

/// The operands of a convolution.
struct Conv {
  /// Checks the extents, but not the types.
  static Conv check(const ConvAttributes &attributes, const View &input,
                    const View &weights);

  View input, weights;
  Window window;
  int64_t groups;

  bool isDepthwise() const {
    return groups > 1 && inChannels() == 1 && outChannels() == 1;
  }
  /// Of one group.
  int64_t inChannels() const { return weights.extents[1]; }
  int64_t outChannels() const { return weights.extents[0] / groups; }
  /// The weights as [groups, window..., inChannels, outChannels].
  View weightMatrices() const;
};

// The epilogues of these have Layout::Matrix, and are not empty.

/// A Gemm that reads the input in place. See packMatrices() for `sole`.
void convolveByGemm(Call &call, const Conv &conv, const Epilogue &epilogue,
                    bool sole);

/// Whether the weights and attributes allow Winograd's algorithm.
bool suitsWinograd(const Conv &conv);

/// Does nothing and returns false if the Gemm is faster for this image size.
bool convolveByWinograd(Call &call, const Conv &conv, const Epilogue &epilogue);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_CONV_H
