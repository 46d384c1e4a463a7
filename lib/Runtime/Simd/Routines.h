//===- Routines.h - The inner loops, for this processor ---------*- C++ -*-===//
//
// The sources in Simd/ are compiled once for each instruction set, and reached
// through this table. They work on one thread and on adjacent floats; blocking,
// threads and strides are the business of their callers.
//
// They must not call inline functions from outside their own namespace, such as
// std::min: the linker could keep a copy built for the wrong instruction set.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_SIMD_ROUTINES_H
#define QFUSE_RUNTIME_SIMD_ROUTINES_H

#include <cstdint>

namespace qfuse::rt {

enum class ActivationKind {
  None,
  Relu,
  Clamp,
  LeakyRelu,
  Gelu,
  GeluTanh,
  Sigmoid,
  Tanh,
  Silu,
  HardSigmoid,
  HardSwish
};

struct Activation {
  ActivationKind kind = ActivationKind::None;
  float alpha = 0, beta = 0;
};

/// At and below this, the exponentials are exactly 0.
constexpr float expUnderflow = -88.0f;

/// The most rows in one strip of a Block.
constexpr int stripRows = 6;

/// Some rows and columns of a matrix product:
///   out = activation(left · right + bias + addend)
/// `right` is packed in panels. The rows are taken in as few strips as can be,
/// of nearly equal height, the taller ones first.
struct Block {
  int64_t rows, depth, columns;
  const float *left;
  int64_t leftStride;
  /// If set, each row comes in `taps` pieces of `depth` floats instead, which
  /// lets a convolution read its input in place. Piece t of row r of strip s
  /// starts at pieces[s * pieceStride + t * stripRows + r] + pieceOffset.
  const float *const *pieces;
  int64_t taps, pieceStride, pieceOffset;
  const float *right;
  int64_t panelStride;
  /// The panels that will be needed next, which the strips fetch between them.
  /// It may be null, as may the next two.
  const float *ahead;
  const float *bias, *addend;
  int64_t addendStride;
  float *out;
  int64_t outStride;
  Activation activation;
  /// If set, each row is multiplied by its factor before the activation.
  const float *rowFactors;
  /// If set, a vector for each row, whose lanes are raised to the row's results
  /// that are not NaN. It needs whole panels, and no activation.
  float *largest;
};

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

struct Routines {
  /// The floats in a vector, and the columns in a panel.
  int64_t lanes, panelWidth;

  // Products.
  void (*multiply)(const Block &);
  /// Packs a [depth][columns] matrix into panels of [depth][panelWidth], and
  /// fills the last one with zeros. `in` need not be aligned at all.
  void (*packPanels)(const float *in, int64_t depthStride, int64_t columnStride,
                     int64_t depth, int64_t columns, float *panels,
                     int64_t panelStride);
  /// out[r] = the dot product of `vector` and row r.
  void (*dotRows)(const float *vector, const float *matrix, int64_t stride,
                  int64_t rows, int64_t columns, float *out);
  /// out = the sum of weights[r] times row r.
  void (*combineRows)(const float *weights, const float *matrix, int64_t stride,
                      int64_t rows, int64_t columns, float *out);
  /// Runs multiply-adds on registers, and returns the operations it did.
  double (*spin)(int64_t rounds);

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
  /// Copies rows of whole, aligned cache lines past the caches. Strides are in
  /// bytes, and a fence must follow.
  void (*streamRows)(const char *in, int64_t inStride, char *out,
                     int64_t outStride, int64_t rows, int64_t bytes);

  // Windows.
  void (*depthwise)(const WindowRow &);
  void (*averagePool)(const WindowRow &);
  void (*maxPool)(const WindowRow &);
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
};

/// The table for the instruction set that cpu() names.
const Routines &routines();

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_SIMD_ROUTINES_H
