//===- Picks.h - The inner loop of a gather along rows ----------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_PICKS_H
#define QFUSE_RUNTIME_MICROKERNELS_PICKS_H

#include <cstdint>

namespace qfuse::rt {

/// One vector of a row of results. Its elements are one load and one shuffle
/// if their sources lie within a vector's length of each other.
struct Pick {
  /// Where that load starts; negative if there is none.
  int64_t source;
  int64_t target;
  int32_t lanes[16];
};

/// Some rows of a gather of 32-bit elements. All distances are in elements.
struct PickedRows {
  const Pick *picks;
  int64_t pickCount;
  /// Where each row starts in `in`, and where each column lies in its row.
  const int64_t *rowOffsets, *columnOffsets;
  int64_t rows;
  const uint32_t *in;
  uint32_t *out;
  int64_t outStride;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_MICROKERNELS_PICKS_H
