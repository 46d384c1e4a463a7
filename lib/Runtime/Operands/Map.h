//===- Map.h - Elementwise passes over any strides --------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_OPERANDS_MAP_H
#define QFUSE_RUNTIME_OPERANDS_MAP_H

#include "Core/Call.h"
#include "Microkernels/Routines.h"

namespace qfuse::rt {

struct MapFunction {
  /// Null for a plain copy.
  MapRoutine routine = nullptr;
  /// Vectors along `axis`, or single values if `axis` is negative.
  const float *parameters[3] = {};
  int axis = -1;
  Activation activation = {};
};

/// out = function(in), in one pass over memory. The views have equal extents.
void map(Call &call, const View &in, const View &out,
         const MapFunction &function);

/// Broadcasts `in` to `out`, which has its type, unless both are floats.
void copy(Call &call, const View &in, const View &out);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_OPERANDS_MAP_H
