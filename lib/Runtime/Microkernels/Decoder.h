//===- Decoder.h - The inner loops of decoders' kernels ---------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_DECODER_H
#define QFUSE_RUNTIME_MICROKERNELS_DECODER_H

#include <cstdint>

namespace qfuse::rt {

/// Some consecutive keys and values of one head, and all the queries that it
/// serves.
struct KeyRun {
  /// A run is read at this many places at once. Memory delivers several streams
  /// faster than one, and fastest if the hardware does the prefetching.
  static constexpr int streams = 4;

  int64_t rows, count, depth, valueSize;
  /// [rows][depth].
  const float *queries;
  const float *keys, *values;
  int64_t keyStride, valueStride;
  /// [rows][pitch].
  float *scores;
  int64_t pitch;
};

/// One query or key, and the rows of the tables for its position.
struct Rotation {
  const float *in, *cosine, *sine;
  float *out;
  int64_t pairs;
  bool interleaved, perPair;
};

struct DecoderRoutines {
  /// scores = queries · keysᵀ. It reads each key from memory once.
  void (*scoreKeys)(const KeyRun &);
  /// Asks for the values that are the `step`th of each stream.
  void (*prefetchValues)(const KeyRun &, int64_t step);
  /// out = scores · values, with the rows of `out` so far apart.
  void (*weighValues)(const KeyRun &, float *out, int64_t stride);
  void (*rotate)(const Rotation &);
  /// `out` may be `lhs`.
  void (*add)(const float *lhs, const float *rhs, float *out, int64_t count);
  void (*multiply)(const float *lhs, const float *rhs, float *out,
                   int64_t count);
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_MICROKERNELS_DECODER_H
