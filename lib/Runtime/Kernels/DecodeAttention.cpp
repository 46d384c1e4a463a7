//===- DecodeAttention.cpp - Attention for a few queries ------------------===//
//
// Decoding is bound by reading the cache. So a task takes one part of the keys
// and values of one head, for all the queries of all the heads that share it.
// Each part has a softmax of its own, and the parts are then weighed against
// each other. They depend on the number of keys alone, so the number of threads
// does not change a result.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Attention.h"
#include "Microkernels/Routines.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

using namespace qfuse::rt;

/// An even number of parts lets two threads share an odd number of heads.
static int64_t countParts(int64_t keys) {
  constexpr int64_t fewestKeysToSplit = 64, mostKeysInPart = 256;
  return keys < fewestKeysToSplit ? 1
                                  : roundUp(divideUp(keys, mostKeysInPart), 2);
}

namespace {

/// A row is one query of one head. The rows of a group are consecutive.
class PartedAttention {
public:
  PartedAttention(Call &call, const View &query, const View &key,
                  const View &value, const View &out, const Scores &scores)
      : call(call), query(query), key(key), value(value), out(out),
        scores(scores) {}
  bool run();

private:
  void attend(int64_t group, int64_t part, float *scratch) const;
  bool merge(int64_t row) const;

  Call &call;
  const View &query, &key, &value, &out;
  const Scores &scores;
  const Routines &simd = routines();
  const int64_t queries = out.extents[-2], keys = key.extents[-2];
  const int64_t depth = key.extents[-1], valueSize = value.extents[-1];
  const int64_t groupHeads = std::gcd(out.extents[-3] / key.extents[-3],
                                      out.extents[-3] / value.extents[-3]);
  const int64_t groupRows = groupHeads * queries;
  const int64_t rows = out.count() / valueSize, parts = countParts(keys);
  const int64_t pitch = roundUp(divideUp(keys, parts), 16);
  /// For each row and part: the largest score, the sum of the exponentials, and
  /// the values weighed by them.
  float *const largest = call.allocate<float>(checkedProduct({rows, parts}));
  float *const sums = call.allocate<float>(rows * parts);
  float *const weighed =
      call.allocate<float>(checkedProduct({rows, parts, valueSize}));
};

} // namespace

void PartedAttention::attend(int64_t group, int64_t part,
                             float *scratch) const {
  int64_t first = partStart(keys, parts, part);
  int64_t end = partStart(keys, parts, part + 1);
  int64_t matrix = group * groupHeads, visible = first;
  float *gathered = scratch + groupRows * pitch;
  for (int64_t head = 0; head < groupHeads; ++head) {
    const float *from =
        query.as<float>() + headOffset(query, out, matrix + head);
    for (int64_t q = 0; q < queries; ++q)
      std::copy_n(from + q * query.strides[-2], depth,
                  gathered + (head * queries + q) * depth);
    visible =
        std::clamp(scores.rangesOf(matrix + head, 0, queries, INFINITY).visible,
                   visible, end);
  }

  auto start = [&](const View &view) {
    return view.as<float>() + headOffset(view, out, matrix) +
           first * view.strides[-2];
  };
  KeyRun run = {
      groupRows,         visible - first, depth,        valueSize,
      gathered,          start(key),      start(value), key.strides[-2],
      value.strides[-2], scratch,         pitch};
  simd.decoder.scoreKeys(run);
  run.count = end - first;
  for (int64_t r = 0; r < groupRows; ++r) {
    float *row = scratch + r * pitch;
    std::fill(row + (visible - first), row + run.count, 0);
    int64_t at = (group * groupRows + r) * parts + part;
    // Memory would stand idle during the softmax.
    simd.decoder.prefetchValues(run, 2 * r);
    float top =
        scores.applyTo(row, matrix + r / queries, r % queries, first, end);
    largest[at] = top;
    simd.decoder.prefetchValues(run, 2 * r + 1);
    sums[at] = simd.exponentiate(row, run.count, top == -INFINITY ? 0 : top);
  }
  simd.decoder.weighValues(
      run, weighed + (group * groupRows * parts + part) * valueSize,
      parts * valueSize);
}

bool PartedAttention::merge(int64_t row) const {
  float *weights = largest + row * parts, top = simd.largestOf(weights, parts);
  simd.exponentiate(weights, parts, top);
  double total =
      std::inner_product(weights, weights + parts, sums + row * parts, 0.0);
  simd.scaleAdd(weights, parts, scores.factorOf(row / queries, top, total),
                nullptr);
  float *to = out.as<float>() + out.offsetOf(row, out.rank() - 1);
  simd.combineRows(weights, weighed + row * parts * valueSize, valueSize, parts,
                   valueSize, to);
  return std::isfinite(simd.largestMagnitude(to, valueSize));
}

bool PartedAttention::run() {
  constexpr double leastForThreads = 1 << 16;
  double operations = 2.0 * rows * keys * (depth + valueSize);
  int threads = operations < leastForThreads ? 1 : call.threads();
  PerThread<float> scratch(call, checkedProduct({groupRows, pitch + depth}));
  parallelFor(threads, rows / groupRows * parts, [&](int64_t task, int thread) {
    attend(task / parts, task % parts, scratch[thread]);
  });
  std::atomic<bool> finite = true;
  parallelRanges(threads, rows, parts * valueSize,
                 [&](int64_t begin, int64_t end, int) {
                   for (int64_t row = begin; row < end; ++row)
                     if (!merge(row))
                       finite = false;
                 });
  return finite;
}

bool qfuse::rt::attendInParts(Call &call, const View &query, const View &key,
                              const View &value, const View &out,
                              const Scores &scores) {
  return key.count() &&
         PartedAttention(call, query, key, value, out, scores).run();
}
