//===- CorrectedWeights.cpp - Packs weights with their corrections --------===//
//
// The packed form's size depends on the corrections, so a census counts them
// first. Microkernels/Avx2/Corrected.h says what they are.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Quantized/Weights.h"
#include "Microkernels/Avx2/Corrected.h"

#include <algorithm>

namespace qfuse::rt::int8 {

#ifdef __x86_64__

using avx2::CorrectedPanel;
using avx2::Correction;

namespace {
/// One of these is followed by a PanelCensus for each panel.
struct Census {
  int64_t corrections;
  int32_t mostCorrections;
};
struct PanelCensus {
  int32_t shortSteps, corrections;
  int64_t firstCorrection;
};
} // namespace

Panels Weights::packCorrected(bool saturating, bool must) {
  // Corrections are counted in 32 bits.
  constexpr int64_t deepest = 1 << 24;
  if (!depth || depth > deepest)
    return {};
  int64_t count = matrices * centeredParts;
  int64_t size = centeredDepth * centeredColumns;

  auto takeCensus = [&](void *packed) {
    auto *total = new (packed) Census();
    auto *each = reinterpret_cast<PanelCensus *>(total + 1);
    PerThread<int8_t> bytes(call, size);
    PerThread<Correction> corrections(call, size);
    forEachCentered(nullptr, [&](int64_t panel, int16_t *centered, int thread) {
      int32_t steps =
          avx2::chooseShortSteps(centered, centeredDepth, saturating);
      each[panel] = {steps,
                     avx2::packCorrected(centered, centeredDepth, steps,
                                         saturating, bytes[thread],
                                         corrections[thread]),
                     0};
    });
    for (PanelCensus *panel = each; panel != each + count; ++panel) {
      panel->firstCorrection = total->corrections;
      total->corrections += panel->corrections;
      total->mostCorrections =
          std::max(total->mostCorrections, panel->corrections);
    }
  };
  int64_t censusBytes = sizeof(Census) + count * sizeof(PanelCensus);
  const auto *census = static_cast<const Census *>(
      packed({"int8 census", censusBytes, /*sole=*/false}, takeCensus));
  // With one correction for this many weights, widened panels are as fast.
  constexpr int64_t breakEven = 18;
  if (!must && census->corrections > count * size / breakEven)
    return {};
  // Correcting by columns transposes the rows and the sums, which a short sum
  // does not repay.
  constexpr int64_t shortSum = 144;
  if (!must && depth <= shortSum &&
      census->mostCorrections > avx2::fewCorrections)
    return {};

  int64_t weightsAt = sumBytes(), panelsAt = weightsAt + count * size;
  int64_t correctionsAt = panelsAt + count * sizeof(CorrectedPanel);
  auto fill = [&](void *packed) {
    auto *base = static_cast<int8_t *>(packed);
    const auto *each = reinterpret_cast<const PanelCensus *>(census + 1);
    auto pack = [&](int64_t panel, int16_t *centered, int) {
      int8_t *weights = base + weightsAt + panel * size;
      auto *corrections = reinterpret_cast<Correction *>(base + correctionsAt) +
                          each[panel].firstCorrection;
      int32_t steps = each[panel].shortSteps;
      reinterpret_cast<CorrectedPanel *>(base + panelsAt)[panel] = {
          weights, corrections,
          avx2::packCorrected(centered, centeredDepth, steps, saturating,
                              weights, corrections),
          steps};
    };
    forEachCentered(static_cast<int32_t *>(packed), pack);
  };
  int64_t bytes = correctionsAt + census->corrections * sizeof(Correction);
  const auto *base = static_cast<const char *>(
      packed({"int8 corrected", bytes, /*sole=*/true}, fill));

  Panels panels;
  panels.data = reinterpret_cast<const Word *>(base + panelsAt);
  panels.panelStride = sizeof(CorrectedPanel) / sizeof(Word);
  panels.matrixStride = centeredParts * panels.panelStride;
  panels.columnSums = reinterpret_cast<const int32_t *>(base);
  panels.preparesLeft = census->mostCorrections > avx2::fewCorrections;
  return panels;
}

#else

Panels Weights::packCorrected(bool, bool) { return {}; }

#endif

} // namespace qfuse::rt::int8
