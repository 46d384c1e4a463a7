//===- Attention.h - What the float attention kernels share -----*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_ATTENTION_H
#define QFUSE_RUNTIME_KERNELS_ATTENTION_H

#include "Kernels/Scores.h"

namespace qfuse::rt {

struct RelativePositions;

/// The work of qfuse_attention. `sinks` is as in Scores.
void computeAttention(Call &call, View query, View key, View value, View out,
                      const ScoreAttributes &attributes,
                      const qfuse_tensor *steps, const float *sinks = nullptr,
                      const RelativePositions *relative = nullptr);

/// Attention for a few queries, on aligned f32 operands with Layout::Rows and
/// on surveyed scores. Returns false if a result is not finite: the rules for
/// NaN and for masked rows need whole rows of scores.
bool attendInParts(Call &call, const View &query, const View &key,
                   const View &value, const View &out, const Scores &scores);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_ATTENTION_H
