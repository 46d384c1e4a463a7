//===- Loops.h - The inner loops of constant folding ------------*- C++ -*-===//
//
// They run over whole weights, so they stand apart and are always optimized.
// No pointer needs to be aligned.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_DIALECT_QFUSE_FOLDING_LOOPS_H
#define QFUSE_LIB_DIALECT_QFUSE_FOLDING_LOOPS_H

#include <cstdint>

namespace mlir::qfuse {

/// Copies elements of `width` bytes between two views. Strides count elements.
void copyStrided(char *to, const int64_t *toStrides, const char *from,
                 const int64_t *fromStrides, const int64_t *shape, int64_t rank,
                 int64_t width);

/// Multiplies f32 data of shape [outer, count, inner] by `count` factors.
void scaleFloats(char *to, const char *from, const double *factors,
                 int64_t outer, int64_t count, int64_t inner);

/// Rounds `count` floats to the nearest even bf16.
void narrowToBF16(char *to, const char *from, int64_t count);

/// Replaces each of `count` elements of 16 bits by its entry in `table`.
void lookUpHalves(float *to, const char *from, const float *table,
                  int64_t count);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_DIALECT_QFUSE_FOLDING_LOOPS_H
