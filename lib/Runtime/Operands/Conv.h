//===- Conv.h - The operands of a convolution -------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_OPERANDS_CONV_H
#define QFUSE_RUNTIME_OPERANDS_CONV_H

#include "Operands/Choice.h"
#include "Operands/Epilogue.h"
#include "Operands/Window.h"

namespace qfuse::rt {

struct ConvAttributes : WindowAttributes {
  explicit ConvAttributes(Spec &spec);
  int64_t groups;
  Activation activation;
  const Microkernel *microkernel;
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

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_OPERANDS_CONV_H
