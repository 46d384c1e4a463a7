//===- Products.h - oneDNN's matmul and convolution -------------*- C++ -*-===//
//
// The primitives of floats and of integers alike. All tensors are dense, and
// images are channels-last. A function gives null where oneDNN has none.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_ONEDNN_PRODUCTS_H
#define QFUSE_RUNTIME_ONEDNN_PRODUCTS_H

#include "OneDNN/Primitive.h"
#include "Operands/Window.h"

namespace qfuse::rt::onednn {

/// One step of an epilogue, in f32.
struct PostOp {
  enum Kind {
    /// Adds what the result held before.
    Accumulate,
    /// Turns NaN into a bound.
    Clamp,
    Round,
    // These take a vector with one value for each column.
    Multiply,
    Add,
    Divide,
    /// Takes a tensor with the result's extents.
    AddTensor
  };

  Kind kind;
  const float *operand = nullptr;
  float low = 0, high = 0;
};

/// What a product is made from, besides its extents.
struct ProductTypes {
  qfuse_dtype input, weights, out;
  /// One f32 for each column; it may be null.
  const float *bias = nullptr;
  std::vector<PostOp> postOps = {};
};

/// [batches...][rows][depth] by `weights`, whose data is not read, and is null
/// unless they are constant. Those that are flagged constant have rank 2, and
/// are packed.
std::shared_ptr<const Primitive> getMatMul(Call &call, int64_t rows,
                                           const View &weights,
                                           const ProductTypes &types);

/// `weights` is [groups, outputs, inputs, window...], without the first axis if
/// there is one group. See ShapeCache::get() for `quota`.
std::shared_ptr<const Primitive>
getConv(Call &call, const Window &window, const Dims &input, const Dims &out,
        const View &weights, const ProductTypes &types, size_t quota = 0);

void runProduct(Call &call, const Primitive &primitive,
                const ProductTypes &types, const void *input,
                const void *weights, void *out);

/// A window in oneDNN's terms.
struct Geometry {
  explicit Geometry(const Window &window);
  dnnl::memory::dims extents, strides, gaps, low, high;
};

/// Describes a dense channels-last tensor, whose channels oneDNN lists second.
dnnl::memory::desc channelsLast(const Dims &extents, qfuse_dtype dtype);

} // namespace qfuse::rt::onednn

#endif // QFUSE_RUNTIME_ONEDNN_PRODUCTS_H
