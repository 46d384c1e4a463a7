//===- RelativePositions.cpp - Attention's terms for distances ------------===//

#include "Kernels/RelativePositions.h"

#include "Kernels/Attention.h"
#include "Microkernels/Routines.h"
#include "Operands/Staging.h"
#include "qfuse-c/RelativeKernels.h"

#include <algorithm>
#include <cmath>

using namespace qfuse::rt;

/// Terms are computed on the stack, this many at a time.
static constexpr int64_t chunk = 256;

DistanceTable::DistanceTable(Call &call, const View &operand, const View &out,
                             int64_t columns)
    : out(out), length(out.extents[-2]), columns(columns),
      first(2 * length - 1) {
  operand.requireFloat();
  operand.requireRank(2);
  int64_t rows = operand.extents[-2];
  require(rows == 2 * length - 1 && operand.extents[-1] == columns,
          "a table of relative positions is {}, and not {} by {}",
          operand.extents, 2 * length - 1, columns);
  View own = stage(call, operand, Layout::Rows, QFUSE_F32);
  for (int64_t row = 0; row < own.extents.product(0, own.rank() - 1); ++row) {
    const float *data = own.as<float>() + own.offsetOf(row, own.rank() - 1);
    if (std::all_of(data, data + columns, [](float x) { return x == 0; }))
      continue;
    first = std::min(first, row % rows);
    end = std::max(end, row % rows + 1);
  }
  Dims extents = out.extents;
  extents[-2] = rows;
  extents[-1] = columns;
  table = (own.rank() == 2 ? own.withAxis(0) : own).broadcastTo(extents);
}

const float *DistanceTable::rowOf(int64_t matrix, int64_t query,
                                  int64_t key) const {
  return table.as<float>() + headOffset(table, out, matrix) +
         (key - query + length - 1) * table.strides[-2];
}

std::pair<int64_t, int64_t> DistanceTable::keysOf(int64_t query) const {
  int64_t shift = query - (length - 1);
  return {std::max<int64_t>(first + shift, 0), std::min(end + shift, length)};
}

void DistanceTable::addToScores(int64_t matrix, int64_t query,
                                const float *vector, float *scores) const {
  // Zeros give NaN with an infinite query.
  bool isFinite = std::all_of(vector, vector + columns,
                              [](float x) { return std::isfinite(x); });
  auto [from, to] = isFinite ? keysOf(query) : std::pair(int64_t(0), length);
  float terms[chunk];
  for (int64_t key = from; key < to; key += chunk) {
    int64_t count = std::min(chunk, to - key);
    routines().dotRows(vector, rowOf(matrix, query, key), table.strides[-2],
                       count, columns, terms);
    for (int64_t i = 0; i < count; ++i)
      scores[key + i] += terms[i];
  }
}

void DistanceTable::addToResult(int64_t matrix, int64_t query,
                                const float *probabilities,
                                float *result) const {
  auto [from, to] = keysOf(query);
  float terms[chunk];
  for (int64_t column = 0; from < to && column < columns; column += chunk) {
    int64_t count = std::min(chunk, columns - column);
    routines().combineRows(probabilities + from,
                           rowOf(matrix, query, from) + column,
                           table.strides[-2], to - from, count, terms);
    for (int64_t i = 0; i < count; ++i)
      result[column + i] += terms[i];
  }
}

qfuse_status qfuse_relative_attention(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *query,
    const qfuse_tensor *key, const qfuse_tensor *value,
    const qfuse_tensor *relative_key, const qfuse_tensor *relative_value,
    const qfuse_tensor *steps, const qfuse_tensor *out) {
  return runKernel(context, plan, "relative_attention", [&](Call &call) {
    const auto &attributes = call.attributes<ScoreAttributes>();
    View q = call.operand(query, "query"), k = call.operand(key, "key");
    View v = call.operand(value, "value"), o = call.operand(out, "out");
    Dims scores = alignAttention(q, k, v, o);
    require(scores[-2] == scores[-1], "there are {} queries, but {} keys",
            scores[-2], scores[-1]);
    if (!o.count())
      return;
    RelativePositions relative = {
        {call, call.operand(relative_key, "relative_key"), o, q.extents[-1]},
        {call, call.operand(relative_value, "relative_value"), o,
         o.extents[-1]}};
    computeAttention(call, q, k, v, o, attributes, steps, /*sinks=*/nullptr,
                     &relative);
  });
}
