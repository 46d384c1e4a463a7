//===- Narrow.h - Exact products with vpmaddubsw ----------------*- C++ -*-===//
//
// These functions need AVX2, and exist only on x86-64.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_INT8_NARROW_H
#define QFUSE_RUNTIME_INT8_NARROW_H

#include "Int8/Panels.h"

namespace qfuse::rt::int8 {

/// Chooses the cheapest span for `centered`, which is [depth][16] and aligned.
int32_t chooseSpan(const int16_t *centered, int64_t depth, bool saturating);

/// Writes a panel's `weights`, and returns how many `corrections` it wrote, of
/// `depth * 16` at most. With `saturating` and a span of 1, it takes out only
/// the weights that do not fit a byte. Overwrites `centered`.
int32_t packNarrow(int16_t *centered, int64_t depth, int32_t span,
                   bool saturating, int8_t *weights, Correction *corrections);

/// Writes what `block.columns` is to point to.
void transposeBlock(const RowBlock &block, uint8_t *columns);

/// Writes 16 sums for each row of `block`, at a row stride of kSumColumns.
void multiplyNarrow(const RowBlock &block, const NarrowPanel &panel,
                    int32_t *sums);

} // namespace qfuse::rt::int8

#endif // QFUSE_RUNTIME_INT8_NARROW_H
