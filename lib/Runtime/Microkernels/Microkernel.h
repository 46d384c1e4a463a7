//===- Microkernel.h - The table of product microkernels --------*- C++ -*-===//
//
// A microkernel multiplies a few rows by packed panels of the right operand.
// All of them work on 32-bit words: one f32, two bf16 or i16, or four bytes
// that are adjacent along the depth. So blocking, threads and the epilogue are
// written once, whatever the instruction is that multiplies two words.
//
// To add one, write its Arithmetic as Simd/ProductVnni.cpp does, and give it a
// row in Table.cpp. The tests and the kernel benchmark run every row.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_MICROKERNEL_H
#define QFUSE_RUNTIME_MICROKERNELS_MICROKERNEL_H

#include "Core/Cpu.h"
#include "Microkernels/Output.h"

namespace qfuse::rt {

using Word = uint32_t;

/// The most rows of one strip, whose sums fill the registers.
constexpr int stripRows = 6;

/// The most rows of one of AMX's tile registers, and the most words in each. A
/// strip is two tiles high.
constexpr int tileSide = 16;

/// The words that a tile takes of a depth at once: as many as divide it, unless
/// that takes more steps.
static inline int64_t tileDepthOf(int64_t words) {
  uint32_t steps = (words + tileSide - 1) / tileSide;
  return steps && words % steps == 0 ? words / steps : tileSide;
}

/// The parts of a SplitF32, and the depth that fills a tile with one of them.
constexpr int splitParts = 3, splitDepth = 2 * tileSide;

/// The most rows of a Block of SplitF32 or CorrectedBytes, and the usual ones.
constexpr int blockRows = 32 * stripRows;

/// The types that a microkernel multiplies.
enum class Operands {
  F32,
  /// f32, each split into bf16 parts as it is read; see Simd/ProductSplit.cpp.
  /// The panels are those of F32.
  SplitF32,
  BF16,
  /// u8 by i8, summed in 32 bits.
  Bytes,
  /// 8-bit values that were widened to i16, which any zero point fits.
  WidenedBytes,
  /// u8 by i8, summed in 16 bits at first; see Avx2/Corrected.h.
  CorrectedBytes
};

/// The right operand of one product, with any strides, which are in elements.
struct RightMatrix {
  const void *data;
  int64_t depth, columns, depthStride, columnStride;
  // The rest is for 8-bit values.
  /// If not null, the offset of each depth, in place of `depthStride`.
  const int64_t *depthOffsets = nullptr;
  const uint8_t *zeroPoints = nullptr;
  int64_t zeroPointStride = 0;
  uint8_t flip = 0;
};

/// Some rows of the left operand.
struct LeftRows {
  const void *data;
  /// In bytes.
  int64_t stride;
  /// What `prepareLeft` adds for Bytes: the sum of each row.
  const int32_t *sums = nullptr;
  /// What it adds for CorrectedBytes: [depth][rows rounded up to 16].
  const uint8_t *transposed = nullptr;
};

/// Some rows and columns of a matrix product. The rows are taken in as few
/// strips as can be, of nearly equal height, the taller ones first.
struct Block {
  /// The depth is in words.
  int64_t rows, depth, columns;
  LeftRows left;
  /// If set, each row comes in `taps` pieces of `depth` words instead, which
  /// lets a convolution read its input in place. Piece t of row r of strip s
  /// starts `pieceOffset` bytes after pieces[s * pieceStride + t * stripRows +
  /// r].
  const void *const *pieces;
  int64_t taps, pieceStride, pieceOffset;
  /// Tiles have pieces only for their first row, as if each were a strip, and
  /// the others follow at `left.stride`. Each tile has this many rows, and the
  /// depth is a multiple of its tileDepthOf().
  int64_t tileRows;
  const Word *right;
  int64_t panelStride;
  /// If set, the panels that will be needed next, which the strips prefetch.
  const Word *ahead;
  /// Room for Microkernel::scratchWords().
  Word *scratch;
  /// Whether the last Block with this scratch had the same left operand.
  bool repeatsLeft;
  Output output;
};

/// Adjacent results of an 8-bit depthwise convolution. Its words run down the
/// window, through the lines of the input.
struct DepthwiseRun {
  /// The most channels that are taken at once, and the pixels past the end of
  /// the run whose part of `buffer` may be read.
  static constexpr int64_t mostChannels = 32, sparePixels = 7;

  /// The input lines under the window; null for one in the padding.
  const uint8_t *const *lines;
  int64_t lineCount;
  /// A pixel of zero points.
  const uint8_t *padding;
  uint8_t flip;
  /// The input pixel under the first result's first tap, which may be negative.
  int64_t origin;
  int64_t inWidth, inStride, pixels, width, stride, dilation, channels;
  /// [words of lines][width][weightStride], less their zero points. The stride
  /// is a multiple of `mostChannels`.
  const Word *weights;
  int64_t weightStride;
  /// Room for [words of lines][columns][mostChannels].
  Word *buffer;
  int64_t columns;
  Output output;
};

/// A microkernel's geometry and functions, which work on one thread.
struct ProductRoutines {
  Operands operands;
  /// The columns in a panel, and the elements in a word.
  int64_t panelWidth, wordElements;
  /// Packing pads the depth with zeros to a multiple of this many elements.
  int64_t depthMultiple;
  /// Packs panels of [depth][panelWidth] words, with zeros past the last
  /// column. WidenedBytes have their zero points subtracted, and Bytes have 128
  /// subtracted. For both it writes the sum of each column less its zero point.
  /// Null for CorrectedBytes, whose panels differ in size.
  void (*pack)(const RightMatrix &, Word *panels, int64_t panelStride,
               int32_t *columnSums);
  /// Completes rows of `depth` unsigned bytes, within `leftScratchBytes`.
  /// WidenedBytes always need it.
  void (*prepareLeft)(LeftRows &, int64_t rows, int64_t depth, void *scratch);
  void (*multiply)(const Block &);
  /// For Bytes and WidenedBytes.
  void (*depthwise)(const DepthwiseRun &);
  /// Multiplies in registers, and returns the operations that it did.
  double (*spin)(int64_t rounds);
  /// Whether it loads the rows straight into tile registers. See
  /// Block::tileRows.
  bool usesTiles = false;
};

/// A row of the table.
struct Microkernel : ProductRoutines {
  /// Starts with its arithmetic: f32, bf16 or int8.
  const char *name;
  Features needs;

  /// Blocks of a multiple of so many rows leave no strip part empty.
  int64_t stripHeight() const {
    return needs & feature::Amx ? 2 * tileSide : stripRows;
  }
  bool takesF32() const {
    return operands == Operands::F32 || operands == Operands::SplitF32;
  }
  bool takesFloats() const { return takesF32() || operands == Operands::BF16; }
  /// The words that a depth of so many elements takes.
  int64_t wordsOf(int64_t depth) const;
  /// The words of a packed matrix.
  int64_t packedSize(int64_t depth, int64_t columns) const;
  int64_t leftScratchBytes(int64_t rows, int64_t depth) const;
  /// What a Block of this size needs as its `scratch`.
  int64_t scratchWords(int64_t rows, int64_t taps, int64_t depth) const;
};

/// The rows that this processor can run, the fastest of each arithmetic first.
/// Null past the last.
const Microkernel *microkernelAt(int index);

/// The fastest for these operands; null if the processor has none. F32 and
/// WidenedBytes always have one.
const Microkernel *findMicrokernel(Operands operands);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_MICROKERNELS_MICROKERNEL_H
