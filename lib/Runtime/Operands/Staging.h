//===- Staging.h - Copies tensors that a kernel cannot use as is ----------===//

#ifndef QFUSE_RUNTIME_OPERANDS_STAGING_H
#define QFUSE_RUNTIME_OPERANDS_STAGING_H

#include "Core/Call.h"

namespace qfuse::rt {

/// What a kernel needs of a tensor's strides. Each includes the one before.
enum class Layout {
  Any,
  /// The elements of a row, along the last axis, are adjacent.
  Rows,
  /// All rows lie at one distance from each other, which may be 0.
  Matrix,
  Dense
};

bool hasLayout(const View &view, Layout layout);

/// The distance between the rows of a view that has Layout::Matrix.
int64_t rowStrideOf(const View &view);

/// `view`, or a temporary copy of it that has the layout and the type.
View stage(Call &call, const View &view, Layout layout,
           qfuse_dtype dtype = QFUSE_F32);

/// `count` adjacent floats from a float vector that broadcasts; null if the
/// vector is absent.
const float *stageVector(Call &call, const View &vector, int64_t count);

/// Where a kernel writes: `out`, or a temporary that commit() copies to it.
class StagedResult {
public:
  StagedResult(Call &call, const View &out, Layout layout,
               qfuse_dtype dtype = QFUSE_F32);
  void commit();

  View view;

private:
  Call &call;
  View out;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_OPERANDS_STAGING_H
