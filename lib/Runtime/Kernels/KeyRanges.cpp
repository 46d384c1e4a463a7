//===- KeyRanges.cpp - The keys that masks leave alone, or hide -----------===//

#include "Kernels/Scores.h"
#include "Microkernels/Routines.h"

#include <algorithm>
#include <cmath>
#include <cstring>

using namespace qfuse::rt;
using Kind = ScoreAttributes::Kind;

// With scores below `moderateScore`, a key whose mask is below `hiddenMask` has
// probability 0 in any row that also has a mask above `openMask`.
constexpr float moderateScore = 1e15f, openMask = -1e20f, hiddenMask = -1e30f;

/// The length of `mask` without its trailing zeros.
static int64_t trimMask(const char *mask, int64_t length) {
  for (uint64_t word; length >= 8; length -= 8) {
    std::memcpy(&word, mask + length - 8, 8);
    if (word)
      break;
  }
  while (length && !mask[length - 1])
    --length;
  return length;
}

/// The limits of each distinct row.
View Scores::surveyMask(Call &call, const Step &step) {
  View mask = step.operand.withoutRepeats();
  Dims extents = mask.extents;
  int64_t keys = std::exchange(extents[-1], 2);
  View limits = call.temporary(QFUSE_I64, extents);
  auto measure = [&](int64_t first, int64_t last, int) {
    for (int64_t i = first; i < last; ++i) {
      int64_t *to = limits.as<int64_t>() + 2 * i;
      int64_t offset = mask.offsetOf(i, mask.rank() - 1);
      if (step.kind == Kind::Keep) {
        const char *row = mask.as<char>() + offset;
        to[0] = strnlen(row, keys);
        to[1] = trimMask(row, keys);
        continue;
      }
      const float *row = mask.as<float>() + offset;
      int64_t live = routines().liveLength(row, keys, hiddenMask);
      to[0] = routines().leadingZeros(row, keys);
      to[1] = live && row[live - 1] > openMask ? live : keys;
    }
  };
  parallelRanges(call.threads(), limits.count() / 2, keys / 4 + 1, measure);
  return limits;
}

bool Scores::surveyMasks(Call &call) {
  if (!keys)
    return false;
  size_t scales = 0, masks = 0;
  double scaleBound = 1;
  for (Step &step : steps) {
    if (step.kind == Kind::Causal) {
      ++masks;
    } else if (step.kind == Kind::Scale &&
               step.operand.withoutRepeats().count() == 1) {
      ++scales;
      plainFactor = *step.operand.as<float>();
      scaleBound *= 1 + std::abs(plainFactor);
    } else if ((step.kind == Kind::Add || step.kind == Kind::Keep) &&
               step.operand.strides[-1]) {
      ++masks;
      View limits = surveyMask(call, step);
      Dims extents = step.operand.extents;
      extents[-1] = 2;
      step.limits = limits.broadcastTo(extents);
      bool hides = false;
      for (int64_t i = 1; i < limits.count(); i += 2)
        hides |= limits.as<int64_t>()[i] < keys;
      if (hides && step.kind == Kind::Add && scales + 1 == steps.size() &&
          &step == &steps.back())
        largestScale = scaleBound;
    }
  }
  onlyMasks = scales <= 1 && scales + masks == steps.size();
  return largestScale.has_value();
}

KeyRanges Scores::rangesOf(int64_t matrix, int64_t firstQuery, int64_t queries,
                           double largestScore) const {
  KeyRanges ranges = {onlyMasks ? keys : 0, keys, keys, -INFINITY};
  for (const Step &step : steps) {
    int64_t changed = keys, hiddenFrom = 0;
    if (step.kind == Kind::Causal) {
      changed = std::clamp<int64_t>(firstQuery + 1 + step.offset, 0, keys);
      hiddenFrom =
          std::clamp<int64_t>(firstQuery + queries + step.offset, 0, keys);
    } else if (const View &limits = step.limits) {
      int64_t stride = limits.strides[-2];
      const int64_t *first = limits.as<int64_t>() + firstQuery * stride +
                             limits.offsetOf(matrix, limits.rank() - 2);
      for (int64_t query = 0; query < (stride ? queries : 1); ++query) {
        changed = std::min(changed, first[query * stride]);
        hiddenFrom = std::max(hiddenFrom, first[query * stride + 1]);
      }
    } else {
      continue;
    }
    ranges.plain = std::min(ranges.plain, changed);
    bool adds = step.kind == Kind::Add;
    if (adds && !(largestScale && largestScore * *largestScale < moderateScore))
      continue;
    ranges.visible = std::min(ranges.visible, hiddenFrom);
    if (&step == &steps.back()) {
      ranges.open = hiddenFrom;
      ranges.hidden = adds ? hiddenMask / 2 : step.fill;
    }
  }
  return ranges;
}
