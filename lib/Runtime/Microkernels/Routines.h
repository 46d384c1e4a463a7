//===- Routines.h - The inner loops, for this processor ---------*- C++ -*-===//
//
// The inner loops other than those of products. The sources in Simd/ are
// compiled once for each instruction set, and reached through this table. They
// work on one thread and on adjacent elements; blocking, threads and strides
// are the business of their callers.
//
// They must not call inline functions from outside their own namespace, such as
// std::min: the linker could keep a copy built for the wrong instruction set.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_ROUTINES_H
#define QFUSE_RUNTIME_MICROKERNELS_ROUTINES_H

#include "Microkernels/Decoder.h"
#include "Microkernels/Microkernel.h"
#include "Microkernels/Norms.h"
#include "Microkernels/Picks.h"

namespace qfuse::rt {

/// At and below this, the exponentials are exactly 0.
constexpr float expUnderflow = -88.0f;

/// A float sum of more terms than this, one after another, may drift by more
/// than 10^-5. Longer ones are taken in parts.
constexpr int64_t longestPlainSum = 1024;

/// The columns that `center` and Winograd's integer transforms take at once.
constexpr int64_t centeredColumns = 16;

/// One row of the results of a depthwise convolution or a pooling.
struct WindowRow {
  /// The input rows that lie under the window, and the weights
  /// [width][channels] of each.
  const void *const *rows;
  const float *const *weights;
  int64_t rowCount;
  /// Along the row, in pixels.
  int64_t inWidth, outWidth, width, stride, dilation, padding;
  int64_t channels;
  /// From one pixel to the next, in elements.
  int64_t inStride, outStride, addendStride;
  void *out;
  const float *bias, *addend;
  Activation activation;
  /// What an average divides by; 0 for the number of elements that it saw.
  float divisor;
};

/// The corner of one Winograd tile, and how much of it lies in the image.
struct WinogradTile {
  /// Of the tile's first pixel, which may lie in the padding.
  int64_t offset;
  int top, bottom, left, right;
};

/// The interpolation points of F(4x4, 3x3), besides 0 and infinity, are these
/// and their negatives. They lose less precision than the usual 1 and 2.
constexpr float winogradNear = 0.625f, winogradFar = 1.5f;

/// A block of rows for an elementwise function with up to three parameters.
struct MapBlock {
  const void *in;
  void *out;
  int64_t rows, columns, inStride, outStride;
  const float *parameters[3];
  /// The parameters advance by `parameterStride` with each row, and by 1 with
  /// each column if `perColumn`.
  int64_t parameterStride;
  bool perColumn;
  Activation activation;
  /// Whether floats may be stored past the caches. A fence must follow.
  bool streams;
};
using MapRoutine = void (*)(const MapBlock &);

/// Writes out[c * outStride + r] = in[r * inStride + c].
using TransposeRoutine = void (*)(const void *in, int64_t inStride, void *out,
                                  int64_t outStride, int64_t rows,
                                  int64_t columns);

/// A run of `qfuse.quantized_add` or `qfuse.quantized_mul`.
struct BinaryRun {
  const uint8_t *lhs, *rhs;
  /// True where one element stands for the whole run.
  bool lhsRepeats, rhsRepeats;
  uint8_t *out;
  int64_t count;
  Quantization lhsQuantization, rhsQuantization, outQuantization;
  bool multiplies;
  Activation activation;
};

struct Routines {
  /// The floats in a vector.
  int64_t lanes;

  DecoderRoutines decoder;
  NormRoutines norms;
  void (*pickRows)(const PickedRows &);

  // Products with one vector.
  /// out[r] = the dot product of `vector` and row r.
  void (*dotRows)(const float *vector, const float *matrix, int64_t stride,
                  int64_t rows, int64_t columns, float *out);
  /// The same, on the rows' absolute values.
  void (*dotMagnitudes)(const float *vector, const float *matrix,
                        int64_t stride, int64_t rows, int64_t columns,
                        float *out);
  /// out = the sum of weights[r] times row r.
  void (*combineRows)(const float *weights, const float *matrix, int64_t stride,
                      int64_t rows, int64_t columns, float *out);

  // Rows of scores.
  /// row = row * factor + addend, where `addend` may be null. Returns the
  /// largest result that is not NaN.
  float (*scaleAdd)(float *row, int64_t count, float factor,
                    const float *addend);
  void (*fill)(float *row, int64_t count, float value);
  /// Sets row[i] = fill where mask[i] is 0.
  void (*keep)(float *row, int64_t count, const uint8_t *mask, float fill);
  /// row = clamp(roundeven(row / step), lowest, lowest + 255) * step.
  void (*roundToGrid)(float *row, int64_t count, float step, float lowest);
  /// The largest value that is not NaN.
  float (*largestOf)(const float *row, int64_t count);
  /// How many zeros `row` starts with.
  int64_t (*leadingZeros)(const float *row, int64_t count);
  /// The length of `row` without the trailing values whose
  /// exp(value - largest) is 0.
  int64_t (*liveLength)(const float *row, int64_t count, float largest);
  /// row = exp(row - largest). Returns the sum.
  float (*exponentiate)(float *row, int64_t count, float largest);
  /// The largest absolute value, or NaN if there is one.
  float (*largestMagnitude)(const float *row, int64_t count);
  /// The same for `count` pairs of bf16.
  float (*largestMagnitudeOfPairs)(const float *row, int64_t count);
  /// Lowers bounds[0] and raises bounds[1] to hold some rows. A NaN makes both
  /// NaN for good.
  void (*widenBounds)(const float *values, int64_t rows, int64_t columns,
                      int64_t stride, float *bounds);
  /// `scale` and `bias` may be null.
  void (*normalize)(const float *in, float *out, int64_t count,
                    const float *scale, const float *bias, float epsilon,
                    bool rms);

  // Elementwise functions. All keep NaN, except that quantizing cannot.
  /// `in` may be `out`.
  void (*activate)(const float *in, float *out, int64_t count,
                   const Activation &);
  MapRoutine activateBlock;
  /// activation((x - p0) * p1 + p2), where the activation is none or ReLU.
  MapRoutine batchNorm;
  /// The parameters are the scale and the zero point.
  MapRoutine quantizeI8, quantizeU8, dequantizeI8, dequantizeU8;
  MapRoutine narrowToBF16, widenFromBF16;
  /// For elements of 1, 2, 4 and 8 bytes.
  TransposeRoutine transpose[4];
  /// Copies many short rows. Strides are in bytes.
  void (*copyRows)(const char *in, int64_t inStride, char *out,
                   int64_t outStride, int64_t rows, int64_t bytes);
  /// Copies rows of whole, aligned cache lines past the caches. Strides are in
  /// bytes, and a fence must follow.
  void (*streamRows)(const char *in, int64_t inStride, char *out,
                     int64_t outStride, int64_t rows, int64_t bytes);

  // Windows.
  void (*depthwise)(const WindowRow &);
  void (*averagePool)(const WindowRow &);
  void (*maxPool)(const WindowRow &);
  void (*maxPoolBF16)(const WindowRow &);
  void (*maxPoolI8)(const WindowRow &);
  void (*maxPoolU8)(const WindowRow &);

  // Winograd transforms, for tiles of 2x2 and of 4x4 results. The channels are
  // a multiple of `lanes`, and the points of a tile lie `pointStride` apart.
  void (*winogradIn[2])(const WinogradTile &, const float *image,
                        int64_t rowStride, int64_t pixelStride,
                        int64_t channels, float *points, int64_t pointStride);
  /// Writes `height` by `width` pixels, with the bias, addend and activation of
  /// `row`, whose `out` and `addend` are at the tile's corner. Returns whether
  /// the sums were finite.
  bool (*winogradOut[2])(const float *points, int64_t pointStride,
                         const WindowRow &row, int height, int width);

  // 8-bit values.
  void (*flipSigns)(const uint8_t *in, uint8_t *out, int64_t count);
  /// Quantizes `in * factor` to unsigned bytes.
  void (*quantizeScaled)(const float *in, float factor, const Quantization &,
                         uint8_t *out, int64_t count);
  void (*binary)(const BinaryRun &);
  /// Writes the columns from `first` on, less their zero points, as
  /// [paddedDepth][centeredColumns] with zeros past either end, and the sum of
  /// each.
  void (*center)(const RightMatrix &, int64_t first, int64_t paddedDepth,
                 int16_t *centered, int32_t *columnSums);
  /// Applies the epilogue to integer sums whose rows lie `stride` apart.
  void (*finishIntegers)(const Output &, const Word *sums, int64_t stride,
                         int64_t rows, int64_t columns);

  // Winograd's transforms on integers, for tiles of 4x4 results. The 36 points
  // of a tile lie `pointStride` apart.
  /// From the result of `center` on [9][channels], to [channels][16] each.
  void (*integerWinogradWeights)(const int16_t *centered, int64_t channels,
                                 int16_t *points, int64_t pointStride);
  /// From 6 by 6 `pixels` of 16 channels or more, less the zero point.
  void (*integerWinogradIn)(const uint8_t *const *pixels, int64_t channels,
                            Quantization, int16_t *points, int64_t pointStride);
  /// To `channels` sums, a multiple of 16, for each of `height` by `width`
  /// pixels.
  void (*integerWinogradOut)(const Word *points, int64_t pointStride,
                             int64_t channels, Word *sums, int64_t pixelStride,
                             int64_t rowStride, int64_t height, int64_t width);
};

/// The table for the instruction set that cpu() allows.
const Routines &routines();

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_MICROKERNELS_ROUTINES_H
