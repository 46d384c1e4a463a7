//===- Scores.cpp - Steps and softmax on rows of scores -------------------===//

#include "Kernels/Scores.h"
#include "Microkernels/Routines.h"
#include "Operands/Staging.h"

#include <algorithm>
#include <cmath>

using namespace qfuse::rt;
using Kind = ScoreAttributes::Kind;

ScoreAttributes::ScoreAttributes(Spec &spec)
    : nanToZero(spec.flag("nan_to_zero")),
      maskedToZero(spec.flag("masked_to_zero")),
      byLogSumExp(spec.flag("by_logsumexp")) {
  for (std::string_view item : spec.list("steps")) {
    size_t colon = item.find(':');
    auto kind = Kind(
        Spec::parseChoice(item.substr(0, colon), "step",
                          {"scale", "add", "keep", "causal", "tanh", "round"}));
    bool hasFill = colon != std::string_view::npos;
    require(hasFill || (kind != Kind::Keep && kind != Kind::Causal &&
                        kind != Kind::Round),
            "the step '{}' has no fill", item);
    steps.push_back(
        {kind, hasFill ? float(Spec::parseNumber(item.substr(colon + 1))) : 0});
  }
  require(steps.size() <= mostSteps, "there are over {} steps", mostSteps);
}

template <typename T>
static void markNonzero(Call &call, const View &mask, uint8_t *bytes) {
  parallelRanges(call.threads(), mask.count(), 1,
                 [&](int64_t begin, int64_t end, int) {
                   std::transform(mask.as<T>() + begin, mask.as<T>() + end,
                                  bytes + begin, [](T x) { return x != 0; });
                 });
}

static View toBytes(Call &call, const View &mask) {
  require(mask.dtype >= QFUSE_BOOL, "a mask has type {}",
          dtypeName(mask.dtype));
  if (mask.elementSize() == 1)
    return stage(call, mask, Layout::Rows, mask.dtype);
  View dense = stage(call, mask, Layout::Dense, mask.dtype);
  View bytes = call.temporary(QFUSE_BOOL, mask.extents);
  auto mark = mask.elementSize() == 2   ? markNonzero<uint16_t>
              : mask.elementSize() == 4 ? markNonzero<uint32_t>
                                        : markNonzero<uint64_t>;
  mark(call, dense, bytes.as<uint8_t>());
  return bytes;
}

/// A causal mask in full, for rows that do not run along the keys.
static View causalMask(Call &call, const Dims &extents, int64_t offset) {
  View mask = call.temporary(QFUSE_BOOL, {extents[-2], extents[-1]});
  for (int64_t query = 0; query < extents[-2]; ++query)
    for (int64_t key = 0; key < extents[-1]; ++key)
      mask.as<uint8_t>()[query * extents[-1] + key] = key <= query + offset;
  return mask;
}

Scores::Scores(Call &call, const ScoreAttributes &attributes,
               const qfuse_tensor *operands, const Dims &extents,
               const Dims &order)
    : keys(extents[order.size() ? order[-1] : -1]),
      nanToZero(attributes.nanToZero), maskedToZero(attributes.maskedToZero),
      byLogSumExp(attributes.byLogSumExp) {
  require(operands || attributes.steps.empty(), "the steps have no operands");
  for (const ScoreAttributes::Step &given : attributes.steps) {
    Step step = {given, call.operand(operands++, "a step's operand"), 0, {}};
    View &operand = step.operand;
    if (step.kind == Kind::Causal) {
      operand.requireType({QFUSE_I64});
      require(operand.withoutRepeats().count() == 1 && extents.size() >= 2,
              "a causal step needs one offset, and scores of rank 2 or more");
      step.offset =
          std::clamp(*operand.as<int64_t>(), -extents[-2], extents[-1]);
      if (!order.size() || order[-1] == extents.size() - 1) {
        steps.push_back(step);
        continue;
      }
      step.kind = Kind::Keep;
      operand = causalMask(call, extents, step.offset);
    }
    operand = operand.broadcastTo(extents);
    if (order.size())
      operand = operand.permuted(order);
    if (operand.rank() < 2)
      operand = operand.withAxis(0);
    View distinct = operand.withoutRepeats();
    if (step.kind != Kind::Keep)
      operand.requireFloat();
    require(step.kind != Kind::Round || distinct.count() <= 1,
            "a rounding step needs one value");
    operand = (step.kind == Kind::Keep ? toBytes(call, distinct)
                                       : stage(call, distinct, Layout::Rows))
                  .broadcastTo(operand.extents);
    steps.push_back(step);
  }
}

const char *Scores::rowOf(const Step &step, int64_t matrix,
                          int64_t query) const {
  if (step.kind == Kind::Causal)
    return nullptr;
  const View &operand = step.operand;
  int64_t offset = operand.offsetOf(matrix, operand.rank() - 2) +
                   query * operand.strides[-2];
  return operand.as<char>() + offset * (step.kind == Kind::Keep ? 1 : 4);
}

/// Combines a row with an operand's row, whose stride is 0 or 1.
template <typename Combine>
static void combine(float *row, int64_t count, const float *operand,
                    int64_t stride, Combine function) {
  if (stride)
    std::transform(row, row + count, operand, row, function);
  else
    std::transform(row, row + count, row, [=, value = *operand](float x) {
      return function(x, value);
    });
}

/// `row` holds the keys from `first` to `end`. Returns their largest score. A
/// uniform scale waits for the next pass over the row, and the last pass finds
/// the largest.
float Scores::applySteps(float *row, int64_t first, int64_t end, int64_t query,
                         const char *const *operands) const {
  const Routines &simd = routines();
  int64_t count = end - first;
  float factor = 1;
  std::optional<float> largest;
  auto flush = [&](const float *addend) {
    largest = simd.scaleAdd(row, count, std::exchange(factor, 1), addend);
  };
  for (const Step &step : steps) {
    int64_t stride = step.kind == Kind::Causal ? 0 : step.operand.strides[-1];
    const char *bytes =
        *operands++ + first * stride * (step.kind == Kind::Keep ? 1 : 4);
    auto *values = reinterpret_cast<const float *>(bytes);
    if (step.kind == Kind::Add && stride) {
      flush(values);
      continue;
    }
    if (step.kind == Kind::Causal) {
      int64_t kept =
          std::clamp<int64_t>(query + step.offset + 1 - first, 0, count);
      largest = simd.scaleAdd(row, kept, std::exchange(factor, 1), nullptr);
      simd.fill(row + kept, count - kept, step.fill);
      if (kept < count)
        largest = std::max(*largest, step.fill);
      continue;
    }
    if (factor != 1)
      flush(nullptr);
    largest.reset();
    switch (step.kind) {
    case Kind::Scale:
      if (stride)
        combine(row, count, values, stride, std::multiplies<>());
      else
        factor = *values;
      break;
    case Kind::Add:
      combine(row, count, values, stride, std::plus<>());
      break;
    case Kind::Keep:
      if (stride)
        simd.keep(row, count, reinterpret_cast<const uint8_t *>(bytes),
                  step.fill);
      else if (!*bytes)
        simd.fill(row, count, step.fill);
      break;
    case Kind::Tanh:
      simd.activate(row, row, count, {ActivationKind::Tanh});
      combine(row, count, values, stride, std::multiplies<>());
      break;
    case Kind::Round:
      simd.roundToGrid(row, count, *values, step.fill);
      break;
    case Kind::Causal:
      break;
    }
  }
  if (!largest)
    flush(nullptr);
  return *largest;
}

float Scores::applyTo(float *part, int64_t matrix, int64_t query, int64_t first,
                      int64_t end) const {
  const char *operands[ScoreAttributes::mostSteps];
  for (size_t i = 0; i < steps.size(); ++i)
    operands[i] = rowOf(steps[i], matrix, query);
  return applySteps(part, first, end, query, operands);
}

float Scores::factorOf(int64_t matrix, float largest, float sum) const {
  if (sinks)
    sum += std::exp(sinks[matrix % heads] - largest);
  return byLogSumExp ? std::exp(largest - (std::log(sum) + largest)) : 1 / sum;
}

void Scores::exponentiate(int64_t matrix, int64_t firstQuery, int64_t queries,
                          float *rows, int64_t stride, Exponentials *results,
                          const KeyRanges &ranges,
                          const float *plainLargest) const {
  const Routines &simd = routines();
  int64_t first = plainLargest ? ranges.plain : 0;
  const char *operands[ScoreAttributes::mostSteps];
  for (size_t i = 0; i < steps.size(); ++i)
    operands[i] = rowOf(steps[i], matrix, firstQuery);
  // Two loops, so that one row's reduction does not hold up the next row.
  for (int64_t query = 0; query < queries; ++query) {
    for (size_t i = 0; query && i < steps.size(); ++i)
      if (operands[i])
        operands[i] += steps[i].operand.strides[-2] *
                       (steps[i].kind == Kind::Keep ? 1 : 4);
    float largest =
        first ? simd.largestOf(plainLargest + query * simd.lanes, simd.lanes)
              : -INFINITY;
    int64_t count = first;
    auto extendTo = [&](int64_t end) {
      if (count < end)
        largest =
            std::max(largest, applySteps(rows + query * stride + count, count,
                                         end, firstQuery + query, operands));
      count = end;
    };
    extendTo(ranges.open);
    // Hidden keys count if the others' scores are as low.
    if (!(ranges.hidden - largest <= expUnderflow))
      extendTo(keys);
    results[query] = {count, largest};
  }
  for (int64_t query = 0; query < queries; ++query) {
    float *row = rows + query * stride;
    auto [count, largest] = results[query];
    if (maskedToZero && largest == -INFINITY &&
        std::count(row, row + count, largest) == count) {
      results[query] = {0, 1};
      continue;
    }
    int64_t length = simd.liveLength(row, count, largest);
    float sum = simd.exponentiate(row, length, largest);
    // One NaN makes every probability of its row NaN.
    if (nanToZero && std::isnan(sum))
      results[query] = {0, 1};
    else
      results[query] = {length, factorOf(matrix, largest, sum)};
  }
}

void Scores::normalize(float *row, const Exponentials &exponentials) const {
  auto [length, factor] = exponentials;
  routines().scaleAdd(row, length, factor, nullptr);
  routines().fill(row + length, keys - length, 0 * factor);
}
