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

/// Scales or zero points, as [panel][block][column of the panel].
struct BlockedParameters {
  const void *data = nullptr;
  Element element = Element::F32;
};

/// Packed weights. The columns are padded to whole panels.
struct BlockedMatrix {
  /// As [panel][word][column of the panel]. A word holds integers that are
  /// adjacent along the depth, from its low bits up.
  const Word *words;
  BlockedParameters scales, zeroPoints;
  int64_t columns;
};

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
  /// Room for `scratchBytes` for each group.
  char *scratch;
};

/// A microkernel's geometry and functions, which work on one thread.
struct BlockedRoutines {
  /// Whether it rounds the left operand to 8 bits.
  bool rounds;
  int64_t panelWidth;
  /// What one group takes of a prepared row, and of the scratch memory.
  int64_t leftBytes, scratchBytes;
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
