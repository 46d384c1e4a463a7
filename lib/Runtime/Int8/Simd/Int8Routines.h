//===- Int8Routines.h - The 8-bit inner loops -------------------*- C++ -*-===//
//
// The rules of Simd/Routines.h hold here too. Every float operation is rounded
// by itself, so that all instruction sets give the same results.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_INT8_SIMD_INT8ROUTINES_H
#define QFUSE_RUNTIME_INT8_SIMD_INT8ROUTINES_H

#include "Int8/Panels.h"
#include "Simd/Routines.h"

namespace qfuse::rt::int8 {

/// The parameters of a tensor that is quantized as a whole.
struct Grid {
  float scale = 1;
  /// The zero point's code.
  int32_t zero = 0;
  uint8_t flip = 0;
};

enum class Element { Int32, Float, Byte };

/// Sums of codes times centered weights, and how they become results. Vectors
/// for columns can be read up to a multiple of 16.
struct SumTile {
  /// Overwritten.
  int32_t *sums;
  int64_t sumStride, rows, columns;
  /// What the left operand's zero point multiplies.
  const int32_t *columnSums;
  int32_t zero;
  /// If not null, the zero point's code and the left scale for each row.
  const int32_t *rowZeros;
  const float *rowScales;
  /// Either bias may be null.
  const int32_t *integerBias;
  const float *scales, *bias;
  const void *residual;
  int64_t residualStride;
  Element residualElement;
  Grid residualGrid;
  Activation activation;
  const float *outScales;
  const int32_t *outZeros;
  uint8_t outFlip;
  void *out;
  int64_t outStride;
  Element outElement;
};

/// A run of `qfuse.quantized_add` or `qfuse.quantized_mul`.
struct BinaryRun {
  const uint8_t *lhs, *rhs;
  /// True where one element stands for the whole run.
  bool lhsRepeats, rhsRepeats;
  uint8_t *out;
  int64_t count;
  Grid lhsGrid, rhsGrid, outGrid;
  bool multiplies;
  Activation activation;
};

/// Up to kSumColumns channels of some pixels of a depthwise convolution.
struct DepthwiseBlock {
  /// [pixels][taps]: the input pixel under each tap.
  const uint8_t *const *inputs;
  int64_t pixels, taps, firstChannel, channels;
  uint8_t flip;
  /// The results of `center`, from `firstChannel` on.
  const int16_t *panels;
  int64_t panelStride;
  int32_t *sums;
};

struct Int8Routines {
  /// Writes 16 columns from `first` on, less their zero points, as
  /// [paddedDepth][16] with zeros past either end, and the sum of each.
  void (*center)(const RightMatrix &, int64_t first, int64_t paddedDepth,
                 int16_t *centered, int32_t *columnSums);
  /// Turns the result of `center` into a wide panel, [depth / 2][16][2].
  void (*makeWide)(int16_t *centered, int64_t depth);
  /// Writes 16 sums for each of `rows` rows of `depth` values, and prefetches
  /// the panel that follows.
  void (*multiplyWide)(const int16_t *left, int64_t rows, int64_t depth,
                       const int16_t *panel, int32_t *sums, int64_t sumStride);
  void (*widen)(const uint8_t *bytes, int16_t *codes, int64_t count,
                uint8_t flip);
  void (*flipSigns)(uint8_t *bytes, int64_t count);
  /// Quantizes `in * factor`.
  void (*quantizeToCodes)(const float *in, float factor, const Grid &,
                          int16_t *codes, int64_t count);
  void (*finish)(const SumTile &);
  void (*binary)(const BinaryRun &);
  void (*depthwise)(const DepthwiseBlock &);

  // Winograd's transforms. The 36 points of a tile lie `pointStride` apart.
  /// From the result of `center` on [9][channels] to [channels][16] each.
  void (*winogradWeights)(const int16_t *centered, int64_t channels,
                          int16_t *points, int64_t pointStride);
  /// From 6 by 6 `pixels` of 16 channels or more, less the zero point.
  void (*winogradInputs)(const uint8_t *const *pixels, int64_t channels, Grid,
                         int16_t *points, int64_t pointStride);
  /// To 16 sums for each of `height` by `width` pixels, kSumColumns apart.
  void (*winogradResults)(const int32_t *points, int64_t pointStride,
                          int32_t *sums, int64_t rowStride, int64_t height,
                          int64_t width);
};

/// The table for the instruction set that cpu() names.
const Int8Routines &int8Routines();

} // namespace qfuse::rt::int8

#endif // QFUSE_RUNTIME_INT8_SIMD_INT8ROUTINES_H
