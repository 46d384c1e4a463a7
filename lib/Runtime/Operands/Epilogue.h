//===- Epilogue.h - Bias, residual and activation ---------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_OPERANDS_EPILOGUE_H
#define QFUSE_RUNTIME_OPERANDS_EPILOGUE_H

#include "Operands/Staging.h"
#include "Simd/Routines.h"

namespace qfuse::rt {

/// Reads the key `activation`.
Activation readActivation(Spec &spec);

/// What follows a product: out = activation(product + bias + addend).
struct Epilogue {
  /// May be null.
  const float *bias;
  /// Both are f32 and have the product's extents. `addend` may be absent, or
  /// the same view as `out`.
  View addend, out;
  Activation activation;
};

/// Checks the operands of an epilogue, and unless `out` is empty, lets
/// `compute` write a product with `extents` through views that have `layout`.
/// Where the residual enlarges the product, the rest happens afterwards.
void withEpilogue(Call &call, const Dims &extents, const View &bias,
                  const View &residual, const View &out,
                  const Activation &activation, Layout layout,
                  FunctionRef<void(const Epilogue &)> compute);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_OPERANDS_EPILOGUE_H
