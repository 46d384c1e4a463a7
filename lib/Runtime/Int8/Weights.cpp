//===- Weights.cpp - Packs the right operand of a product -----------------===//

#include "Int8/Weights.h"
#include "Core/Cpu.h"
#include "Int8/Narrow.h"

#include <algorithm>

namespace qfuse::rt::int8 {

Weights::Weights(Call &call, const View &given, int matrixAxes,
                 const View &givenZeroPoints, bool grouped)
    : matrices(given.extents.product(0, matrixAxes)),
      depth(given.extents.product(matrixAxes, given.rank() - 1)),
      columns(given.extents[-1]), call(call), view(given),
      zeroPoints(givenZeroPoints.broadcastTo(
          {grouped ? matrices * columns : columns})),
      matrixAxes(matrixAxes), grouped(grouped) {
  // One run-time zero point can be part of a packed form's name; many cannot.
  view.constant &= zeroPoints.constant || isScalar(zeroPoints);
}

Packing Weights::describe(std::string_view layout, int64_t bytes,
                          bool last) const {
  Dims zero = {*zeroPoints.as<uint8_t>()};
  if (!isScalar(zeroPoints))
    zero = {reinterpret_cast<intptr_t>(zeroPoints.data), zeroPoints.strides[0]};
  zero.append(matrixAxes);
  zero.append(grouped);
  return {layout, bytes, last && !severalForms && zeroPoints.constant, zero};
}

int64_t Weights::sumBytes() const {
  return checkedProduct({matrices, panels, kPanelColumns, sizeof(int32_t)});
}

void Weights::forEachPanel(int32_t *columnSums,
                           FunctionRef<void(int64_t, int16_t *, int)> body) {
  RightMatrix first = {};
  first.depth = depth;
  first.columns = columns;
  first.columnStride = view.strides[-1];
  first.zeroPointStride = zeroPoints.strides[0];
  first.flip = flipOf(view);
  if (!view.collapses(matrixAxes, view.rank() - 1, first.depthStride)) {
    auto *offsets = call.allocate<int64_t>(depth);
    for (int64_t index = 0; index < depth; ++index)
      offsets[index] = view.offsetOf(index, view.rank() - 1);
    first.depthOffsets = offsets;
  }
  int64_t size = checkedProduct({paddedDepth, kPanelColumns});
  PerThread<int16_t> scratch(call, size);
  auto run = [&](int64_t begin, int64_t end, int thread) {
    for (int64_t panel = begin; panel < end; ++panel) {
      int64_t index = panel / panels;
      RightMatrix matrix = first;
      matrix.data = view.as<uint8_t>() + view.offsetOf(index, matrixAxes);
      matrix.zeroPoints =
          zeroPoints.as<uint8_t>() +
          (grouped ? index * columns * first.zeroPointStride : 0);
      int32_t unused[kPanelColumns];
      int8Routines().center(
          matrix, panel % panels * kPanelColumns, paddedDepth, scratch[thread],
          columnSums ? columnSums + panel * kPanelColumns : unused);
      body(panel, scratch[thread], thread);
    }
  };
  parallelRanges(call.threads(), matrices * panels, size, run);
}

Panels Weights::packShorts(bool interleaved) {
  int64_t size = paddedDepth * kPanelColumns;
  int64_t bytes = checkedProduct({matrices, panels, size, sizeof(int16_t)});
  auto fill = [&](void *packed) {
    auto *sums = static_cast<int32_t *>(packed);
    auto *shorts = reinterpret_cast<int16_t *>(sums + sumBytes() / 4);
    forEachPanel(sums, [&](int64_t panel, int16_t *centered, int) {
      if (interleaved)
        int8Routines().makeWide(centered, paddedDepth);
      std::copy_n(centered, size, shorts + panel * size);
    });
  };
  const auto *sums = static_cast<const int32_t *>(call.packed(
      view,
      describe(interleaved ? "int8 wide" : "int8 centered", sumBytes() + bytes,
               /*last=*/true),
      fill));
  return {sums, reinterpret_cast<const int16_t *>(sums + sumBytes() / 4)};
}

Panels Weights::center() { return packShorts(/*interleaved=*/false); }
Panels Weights::packWide() { return packShorts(/*interleaved=*/true); }

#ifdef __x86_64__

namespace {
/// What packing will make of each panel. The packed form's size depends on it.
struct Census {
  int64_t corrections;
  int32_t mostCorrections;
};
struct PanelCensus {
  int32_t span, corrections;
  int64_t firstCorrection;
};
} // namespace

Panels Weights::packNarrow(bool saturating) {
  constexpr int64_t kDeepest = 1 << 24;
  if (cpu().isa == Isa::Portable || !isConstant() || !depth || depth > kDeepest)
    return {};
  int64_t count = matrices * panels, size = paddedDepth * kPanelColumns;

  auto takeCensus = [&](void *packed) {
    auto *total = new (packed) Census();
    auto *each = reinterpret_cast<PanelCensus *>(total + 1);
    PerThread<int8_t> bytes(call, size);
    PerThread<Correction> corrections(call, size);
    forEachPanel(nullptr, [&](int64_t panel, int16_t *centered, int thread) {
      int32_t span = chooseSpan(centered, paddedDepth, saturating);
      each[panel] = {span,
                     int8::packNarrow(centered, paddedDepth, span, saturating,
                                      bytes[thread], corrections[thread]),
                     0};
    });
    for (PanelCensus *panel = each; panel != each + count; ++panel) {
      panel->firstCorrection = total->corrections;
      total->corrections += panel->corrections;
      total->mostCorrections =
          std::max(total->mostCorrections, panel->corrections);
    }
  };
  const auto *census = static_cast<const Census *>(call.packed(
      view,
      describe("int8 census", sizeof(Census) + count * sizeof(PanelCensus),
               /*last=*/false),
      takeCensus));
  // With one correction for this many weights, wide panels are as fast.
  constexpr int64_t kBreakEven = 18;
  if (census->corrections > count * size / kBreakEven)
    return {};

  int64_t weightsAt = sumBytes(), panelsAt = weightsAt + count * size;
  int64_t correctionsAt = panelsAt + count * sizeof(NarrowPanel);
  auto fill = [&](void *packed) {
    auto *base = static_cast<int8_t *>(packed);
    const auto *each = reinterpret_cast<const PanelCensus *>(census + 1);
    auto pack = [&](int64_t panel, int16_t *centered, int) {
      int8_t *weights = base + weightsAt + panel * size;
      auto *corrections = reinterpret_cast<Correction *>(base + correctionsAt) +
                          each[panel].firstCorrection;
      int32_t span = each[panel].span;
      reinterpret_cast<NarrowPanel *>(base + panelsAt)[panel] = {
          weights, corrections,
          int8::packNarrow(centered, paddedDepth, span, saturating, weights,
                           corrections),
          span};
    };
    forEachPanel(static_cast<int32_t *>(packed), pack);
  };
  const auto *base = static_cast<const char *>(call.packed(
      view,
      describe("int8 narrow",
               correctionsAt + census->corrections * sizeof(Correction),
               /*last=*/true),
      fill));
  return {reinterpret_cast<const int32_t *>(base), nullptr,
          reinterpret_cast<const NarrowPanel *>(base + panelsAt),
          census->mostCorrections > kFewCorrections};
}

#else

Panels Weights::packNarrow(bool) { return {}; }

#endif

ByteFacts Weights::examine() {
  auto fill = [&](void *packed) {
    std::atomic<bool> fit{true}, safe{true};
    forEachPanel(nullptr, [&](int64_t, int16_t *centered, int) {
      int16_t *end = centered + paddedDepth * kPanelColumns;
      auto isByte = [](int value) { return value >= -128 && value <= 127; };
      if (!std::all_of(centered, end, isByte))
        fit = false;
      // Whichever depth a kernel starts its pairs at. Weights of opposite signs
      // are safe if each is, and 128 * 255 still fits.
      for (int16_t *at = centered; safe && end - at > kPanelColumns; ++at)
        if (std::abs(at[0] + at[kPanelColumns]) > 128)
          safe = false;
    });
    new (packed) ByteFacts{fit, fit && safe};
  };
  return *static_cast<const ByteFacts *>(call.packed(
      view, describe("int8 facts", sizeof(ByteFacts), /*last=*/false), fill));
}

CenteredBytes Weights::centerBytes() {
  auto fill = [&](void *packed) {
    int8_t *bytes = static_cast<int8_t *>(packed) + sumBytes();
    auto narrow = [&](int64_t panel, int16_t *centered, int) {
      int64_t first = panel * kPanelColumns;
      for (int64_t row = 0; row < depth; ++row)
        std::copy_n(centered + row * kPanelColumns,
                    std::min(kPanelColumns, columns - first),
                    bytes + row * columns + first);
    };
    forEachPanel(static_cast<int32_t *>(packed), narrow);
  };
  Packing packing =
      describe("int8 bytes", sumBytes() + checkedProduct({depth, columns}),
               /*last=*/true);
  // oneDNN's own packed form may be kept only if this one is.
  const void *kept =
      isConstant() ? call.model().weights.get(view, packing, fill) : nullptr;
  void *packed = const_cast<void *>(kept);
  if (!kept)
    fill(packed = call.allocateBytes(packing.bytes));
  View matrix = View::dense(static_cast<char *>(packed) + sumBytes(), QFUSE_I8,
                            {depth, columns});
  matrix.constant = kept;
  return {matrix, static_cast<const int32_t *>(packed)};
}

} // namespace qfuse::rt::int8
