//===- Weights.cpp - Packs the right operand of a product -----------------===//

#include "Kernels/Quantized/Weights.h"

#include <algorithm>

namespace qfuse::rt::int8 {

Weights::Weights(Call &call, const View &given, int matrixAxes,
                 const View &givenZeroPoints, bool grouped)
    : matrices(given.extents.product(0, matrixAxes)),
      depth(given.extents.product(matrixAxes, given.rank() - 1)),
      columns(given.extents[-1]), grouped(grouped), call(call), view(given),
      zeroPoints(givenZeroPoints.broadcastTo(
          {grouped ? matrices * columns : columns})),
      matrixAxes(matrixAxes) {
  // One run-time zero point can be part of a packed form's name; many cannot.
  view.constant &= zeroPoints.constant || isScalar(zeroPoints);
}

bool Weights::isSymmetric() const {
  const uint8_t middle = 0x80 ^ flipOf(view), *zeros = zeroPoints.as<uint8_t>();
  const int64_t stride = zeroPoints.strides[0];
  bool symmetric = true;
  for (int64_t i = 0, count = stride ? zeroPoints.count() : 1; i < count; ++i)
    symmetric &= zeros[i * stride] == middle;
  return symmetric;
}

const void *Weights::packed(Packing packing, FunctionRef<void(void *)> fill) {
  Dims &name = packing.parameters;
  if (isScalar(zeroPoints)) {
    name.append(*zeroPoints.as<uint8_t>());
  } else {
    name.append(reinterpret_cast<intptr_t>(zeroPoints.data));
    name.append(zeroPoints.strides[0]);
  }
  name.append(matrixAxes);
  name.append(grouped);
  packing.sole &= !severalForms && zeroPoints.constant;
  return call.packed(view, packing, fill);
}

int64_t Weights::sumBytes() const {
  return roundUp(checkedProduct({matrices, columns, sizeof(int32_t)}), 64);
}

const int64_t *Weights::listDepths() const {
  if (int64_t stride; view.collapses(matrixAxes, view.rank() - 1, stride))
    return nullptr;
  auto *offsets = call.allocate<int64_t>(depth);
  for (int64_t index = 0; index < depth; ++index)
    offsets[index] = view.offsetOf(index, view.rank() - 1);
  return offsets;
}

RightMatrix Weights::matrixAt(int64_t index,
                              const int64_t *depthOffsets) const {
  int64_t depthStride = 0, zeroStride = zeroPoints.strides[0];
  view.collapses(matrixAxes, view.rank() - 1, depthStride);
  return {view.as<uint8_t>() + view.offsetOf(index, matrixAxes),
          depth,
          columns,
          depthStride,
          view.strides[-1],
          depthOffsets,
          zeroPoints.as<uint8_t>() +
              (grouped ? index * columns * zeroStride : 0),
          zeroStride,
          flipOf(view)};
}

void Weights::forEachCentered(int32_t *columnSums,
                              FunctionRef<void(int64_t, int16_t *, int)> body) {
  const int64_t *depthOffsets = listDepths();
  int64_t size = checkedProduct({centeredDepth, centeredColumns});
  PerThread<int16_t> scratch(call, size);
  auto run = [&](int64_t begin, int64_t end, int thread) {
    for (int64_t part = begin; part < end; ++part) {
      int64_t index = part / centeredParts;
      int64_t first = part % centeredParts * centeredColumns;
      int32_t unused[centeredColumns];
      routines().center(
          matrixAt(index, depthOffsets), first, centeredDepth, scratch[thread],
          columnSums ? columnSums + index * columns + first : unused);
      body(part, scratch[thread], thread);
    }
  };
  parallelRanges(call.threads(), matrices * centeredParts, size, run);
}

Panels Weights::pack(const Microkernel &kernel) {
  Panels panels;
  panels.panelStride = kernel.wordsOf(depth) * kernel.panelWidth;
  panels.matrixStride = kernel.packedSize(depth, columns);
  int64_t count = divideUp(columns, kernel.panelWidth);
  int64_t sumWords = sumBytes() / sizeof(Word);
  auto fill = [&](void *packed) {
    auto *sums = static_cast<int32_t *>(packed);
    Word *words = static_cast<Word *>(packed) + sumWords;
    const int64_t *depthOffsets = listDepths();
    auto packPanels = [&](int64_t begin, int64_t end, int) {
      for (int64_t panel = begin; panel < end; ++panel) {
        int64_t index = panel / count,
                first = panel % count * kernel.panelWidth;
        RightMatrix part = matrixAt(index, depthOffsets);
        part.data = static_cast<const uint8_t *>(part.data) +
                    (depth ? first * part.columnStride : 0);
        part.zeroPoints += first * part.zeroPointStride;
        part.columns = std::min(kernel.panelWidth, columns - first);
        kernel.pack(part, words + panel * panels.panelStride, 0,
                    sums + index * columns + first);
      }
    };
    parallelRanges(call.threads(), matrices * count, panels.panelStride,
                   packPanels);
  };
  int64_t bytes = checkedProduct({matrices, panels.matrixStride, sizeof(Word)});
  const void *start =
      packed({kernel.name, sumBytes() + bytes, /*sole=*/true}, fill);
  panels.columnSums = static_cast<const int32_t *>(start);
  panels.data = static_cast<const Word *>(start) + sumWords;

  panels.preparesLeft =
      kernel.operands == Operands::WidenedBytes || !isSymmetric();
  if (kernel.operands == Operands::Bytes && panels.preparesLeft) {
    uint8_t flip = flipOf(view);
    panels.zeroPointRemainders = expand<uint8_t>(
        call, zeroPoints, zeroPoints.extents,
        [flip](uint8_t zero) -> int32_t { return 0x80 - (zero ^ flip); });
  }
  return panels;
}

WeightFacts Weights::examine() {
  auto fill = [&](void *packed) {
    PerThread<WeightFacts> found(call, 1);
    for (int thread = 0; thread < call.threads(); ++thread)
      *found[thread] = {true, true, 0, nullptr};
    auto *sums = static_cast<int32_t *>(packed);
    forEachCentered(sums, [&](int64_t, int16_t *centered, int thread) {
      int64_t above[centeredColumns] = {}, below[centeredColumns] = {};
      int lowest = 0, highest = 0, largestPair = 0;
      for (int64_t row = 0; row < depth; ++row, centered += centeredColumns) {
        const int16_t *before = row ? centered - centeredColumns : centered;
        for (int column = 0; column < centeredColumns; ++column) {
          int weight = centered[column];
          above[column] += std::max(weight, 0);
          below[column] -= std::min(weight, 0);
          lowest = std::min(lowest, weight);
          highest = std::max(highest, weight);
          // Whichever depth a kernel starts its pairs at.
          largestPair = std::max(largestPair,
                                 std::abs(weight + (row ? before[column] : 0)));
        }
      }
      WeightFacts &facts = *found[thread];
      facts.fitBytes &= lowest >= -128 && highest <= 127;
      // Weights of opposite signs are safe if each is, and 128 * 255 still
      // fits.
      facts.cannotSaturate &= largestPair <= 128;
      for (int column = 0; column < centeredColumns; ++column)
        facts.largestSum = std::max(
            {facts.largestSum, 255 * above[column], 255 * below[column]});
    });
    auto *all = new (static_cast<char *>(packed) + sumBytes())
        WeightFacts{true, true, 0, sums};
    for (int thread = 0; thread < call.threads(); ++thread) {
      all->fitBytes &= found[thread]->fitBytes;
      all->cannotSaturate &= found[thread]->cannotSaturate;
      all->largestSum = std::max(all->largestSum, found[thread]->largestSum);
    }
  };
  int64_t bytes = sumBytes() + sizeof(WeightFacts);
  auto *start = static_cast<const char *>(
      packed({"int8 facts", bytes, /*sole=*/false}, fill));
  return *reinterpret_cast<const WeightFacts *>(start + sumBytes());
}

} // namespace qfuse::rt::int8
