//===- Epilogue.h - Bias, residual and activation ---------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_OPERANDS_EPILOGUE_H
#define QFUSE_RUNTIME_OPERANDS_EPILOGUE_H

#include "Microkernels/Routines.h"
#include "Operands/Staging.h"

namespace qfuse::rt {

/// Reads the key `activation`.
Activation readActivation(Spec &spec);

/// What follows a product: out = activation(product + bias + addend).
struct Epilogue {
  /// May be null.
  const float *bias;
  /// Both have the product's extents. `addend` may be absent, or the same view
  /// as `out`.
  View addend, out;
  Activation activation;

  /// For a microkernel, with the given distances between rows.
  Output output(int64_t addendStride, int64_t outStride) const;
};

/// Checks the operands of an epilogue, and unless `out` is empty, lets
/// `compute` write a product with `extents` through views that have `layout`.
/// They are f32, unless `compute` also `takesBF16`. Where the residual enlarges
/// the product, the rest happens afterwards. Returns false if `compute`
/// declines, by doing nothing and returning false.
bool withEpilogue(Call &call, const Dims &extents, const View &bias,
                  const View &residual, const View &out,
                  const Activation &activation, Layout layout, bool takesBF16,
                  FunctionRef<bool(const Epilogue &)> compute);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_OPERANDS_EPILOGUE_H
