//===- Retention.cpp - When to give kept memory back ----------------------===//

#include "Core/Retention.h"

#include <algorithm>

using namespace qfuse::rt;

static constexpr int64_t smallestExcess = 4 << 20;

/// Beside a gap this long, taking the pages again costs little.
static constexpr std::chrono::seconds longestWait(10);

bool Retention::shouldRelease(int64_t needed, int64_t held) noexcept {
  Use now = {++calls, held, Clock::now()};
  if (released.bytes && held > released.bytes / 2) {
    patience = now.time - released.time < longestWait
                   ? std::max(patience, 2 * (now.call - released.call))
                   : firstPatience;
    released = {};
  }
  if (needed > held / 2 || held - needed < smallestExcess) {
    last = now;
    return false;
  }
  if (now.call - last.call < patience && now.time - last.time < longestWait)
    return false;
  released = {last.call, held, last.time};
  last = now;
  return true;
}
