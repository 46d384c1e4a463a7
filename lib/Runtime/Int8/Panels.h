//===- Panels.h - The packed forms of an integer product --------*- C++ -*-===//
//
// Kernels work on *codes*: bytes xor a *flip*, which is 0x80 for signed tensors
// and else 0. Codes are unsigned, and their differences are those of the
// values.
//
// The right operand, less its zero points, is cut into panels of 16 columns.
// A panel has one of two forms.
//
// A *wide* panel holds 16-bit values, and multiplies 16-bit rows.
//
// A *narrow* panel holds bytes, and multiplies unsigned bytes with
// `vpmaddubsw`, whose sums have 16 bits. Packing therefore takes out each
// weight with which such a sum could overflow on any input, and lists it as a
// correction, which is added in 32 bits. About one trained weight in a hundred
// needs that. Where weights are small, the 16-bit sums span several steps
// before they are widened.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_INT8_PANELS_H
#define QFUSE_RUNTIME_INT8_PANELS_H

#include <cstdint>

namespace qfuse::rt::int8 {

constexpr int64_t kPanelColumns = 16;
/// Depths are padded with zero weights to a multiple of this.
constexpr int64_t kDepthMultiple = 16;
/// The rows that one pass of a microkernel multiplies.
constexpr int64_t kTileRows = 6;
/// The most rows of a block.
constexpr int64_t kBlockRows = 240;
/// The columns of the sums that one epilogue finishes, and their row stride.
constexpr int64_t kSumColumns = 64;

struct Correction {
  int32_t depth;
  int16_t column, weight;
};

/// Up to this many corrections in a panel are applied without
/// RowBlock::columns.
constexpr int64_t kFewCorrections = 3;

struct NarrowPanel {
  /// [depth / 4][16][4], aligned to 64 bytes.
  const int8_t *weights;
  const Correction *corrections;
  int32_t correctionCount;
  /// The steps of four depths that one 16-bit sum spans: 1, 4 or 8.
  int32_t span;
};

/// Rows of the left operand as unsigned bytes, for narrow panels.
struct RowBlock {
  const uint8_t *rows;
  int64_t stride, count, depth;
  /// The transpose, [depth][count rounded up to 16], or null.
  const uint8_t *columns;
};

/// The right operand of one product, with any strides.
struct RightMatrix {
  const uint8_t *data;
  int64_t depth, columns, depthStride, columnStride;
  /// If not null, the offset of each depth, in place of `depthStride`.
  const int64_t *depthOffsets;
  const uint8_t *zeroPoints;
  int64_t zeroPointStride;
  uint8_t flip;
};

} // namespace qfuse::rt::int8

#endif // QFUSE_RUNTIME_INT8_PANELS_H
