//===- Blocked.h - The microkernels for blocked weights ---------*- C++ -*-===//
//
// Each lane of a vector works on one column of the result, so that no sum runs
// across lanes, and one vector of scales serves a whole block. The depth is
// taken in groups of 16 or 32, each within one block: a group is summed by
// itself, and then scaled and added to the result in f32.
//
// To add a microkernel, write its Arithmetic as Simd/BlockedVnni.cpp does, and
// give it a row in BlockedTable.cpp.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_BLOCKED_H
#define QFUSE_RUNTIME_MICROKERNELS_BLOCKED_H

#include "Microkernels/Microkernel.h"

namespace qfuse::rt {

/// The most depth of a group.
constexpr int longestGroup = 32;

/// The most columns of a BlockedSlab, and the distance between its rows of
/// sums.
constexpr int slabColumns = 64;

/// What the matrices of one product have in common.
struct BlockedLayout {
  /// Of a packed integer, which is unsigned: 4 or 8.
  int64_t bits;
  int64_t depth, groupDepth, groups, groupsPerBlock, blocks;
  /// The words of one column, whose depth is padded to whole groups.
  int64_t words;
  /// The zero point of all blocks, or 0 if each has its own.
  float commonZeroPoint;
};

/// Scales or zero points, as [slab][block][column of the slab].
struct BlockedParameters {
  const void *data = nullptr;
  Element element = Element::F32;
};

/// Packed weights. The columns are padded to whole slabs.
struct BlockedMatrix {
  /// As [panel of a slab][slab][word][column of the panel]. A word holds
  /// integers that are adjacent along the depth, from its low bits up.
  ///
  /// Going from slab to slab thus reads several long streams at once, which
  /// memory delivers a third faster than one.
  const Word *words;
  BlockedParameters scales, zeroPoints;
  int64_t columns, slabs;
};

/// The first word of a column, in a BlockedMatrix of `slabs`.
static inline int64_t offsetOfColumn(uint64_t column, int64_t slabs,
                                     int64_t words, uint64_t panelWidth) {
  int64_t inPanel = column & (panelWidth - 1);
  int64_t panelStart = column % slabColumns - inPanel;
  return (panelStart * slabs + column / slabColumns * panelWidth) * words +
         inPanel;
}

/// The first scale or zero point of a column.
static inline int64_t offsetOfParameter(uint64_t column, int64_t blocks) {
  return column / slabColumns * slabColumns * blocks + column % slabColumns;
}

/// Some rows and columns of a product.
struct BlockedSlab {
  const BlockedLayout &layout;
  const BlockedMatrix &matrix;
  /// `firstColumn` is a multiple of slabColumns.
  int64_t firstColumn, columns, rows;
  /// The groups that `prepareLeft` wrote, in strips of stripRows rows, of which
  /// the last may have fewer: [strip][group][row of the strip].
  const char *left;
  /// Receives [rows][slabColumns].
  float *sums;
};

/// A microkernel's geometry and functions, which work on one thread.
struct BlockedRoutines {
  /// Whether it rounds the left operand to 8 bits.
  bool rounds;
  /// A power of two, up to slabColumns.
  int64_t panelWidth;
  /// What one group takes of a prepared row.
  int64_t leftBytes;
  /// Writes the groups of one row, `stride` bytes apart.
  void (*prepareLeft)(const BlockedLayout &, const float *row, char *groups,
                      int64_t stride);
  void (*multiply)(const BlockedSlab &);
  /// Applies the bias, the addend and the activation of an f32 Output to the
  /// sums of a slab, which it may overwrite. If there are `factors`, which lie
  /// as the sums do, it multiplies by `factors + factorBias` last.
  void (*finish)(const Output &, float *sums, const float *factors,
                 const float *factorBias, int64_t rows, int64_t columns);
};

/// A row of the table.
struct BlockedMicrokernel : BlockedRoutines {
  const char *name;
  Features needs;
};

/// The rows that this processor can run, the fastest of each arithmetic first.
/// Null past the last.
const BlockedMicrokernel *blockedMicrokernelAt(int index);

/// The fastest that rounds the left operand, or that does not.
const BlockedMicrokernel &findBlockedMicrokernel(bool rounds);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_MICROKERNELS_BLOCKED_H
