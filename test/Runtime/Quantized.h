//===- Quantized.h - Integer products, as plain loops -----------*- C++ -*-===//

#ifndef QFUSE_TEST_RUNTIME_QUANTIZED_H
#define QFUSE_TEST_RUNTIME_QUANTIZED_H

#include "Geometry.h"

namespace test {

inline qfuse_dtype anyByte() { return pick({QFUSE_I8, QFUSE_U8}); }

/// The specification's quantize.
double quantize(float real, float scale, double zeroPoint, qfuse_dtype dtype);

/// How the operands of an integer product are drawn.
struct ProductCase {
  /// Added to the spec.
  std::string keys = "";
  /// Weights lie within this of the middle of their range. No pair of them can
  /// saturate 16 bits at 64 or less.
  int64_t spread = 128;
  /// Constant weights whose zero point is that middle, and dense tensors.
  bool usual = false;
};

// These run a product with a random epilogue, and compare it with a plain loop:
// bit for bit, unless the activation is other than a clamp.

void checkQuantizedMatMul(Runtime &runtime, const ProductCase &drawn,
                          const Shape &batch, int64_t rows, int64_t depth,
                          int64_t columns);

/// The channels are those of one group.
void checkQuantizedConv(Runtime &runtime, const ProductCase &drawn,
                        const Geometry &geometry, int64_t groups,
                        int64_t inputs, int64_t outputs);

} // namespace test

#endif // QFUSE_TEST_RUNTIME_QUANTIZED_H
