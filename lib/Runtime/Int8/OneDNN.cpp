//===- OneDNN.cpp - Integer sums from oneDNN ------------------------------===//
//
// oneDNN only sums u8 by i8 into i32. Zero points, padding and the epilogue are
// those of our own kernels, so the results are the same bit for bit.
//
//===----------------------------------------------------------------------===//

#include "Int8/Product.h"
#include "OneDNN/Primitive.h"

#include <algorithm>

namespace qfuse::rt::int8 {

using dnnl::memory;

/// out = left · weights, all dense.
static void sum(Call &call, const uint8_t *left, int64_t rows,
                const View &weights, int32_t *out) {
  int64_t depth = weights.extents[0], columns = weights.extents[1];
  auto describeRows = [&](int64_t height, const memory::desc &layout) {
    return dnnl::matmul::primitive_desc(
        onednn::engine(),
        onednn::describe(View::dense(nullptr, QFUSE_U8, {height, depth})),
        layout,
        onednn::describe(View::dense(nullptr, QFUSE_I32, {height, columns})),
        onednn::sharedAttributes(), /*allow_empty=*/true);
  };
  auto describeProblem = [&] {
    constexpr int64_t kTypicalRows = 128;
    memory::desc any({depth, columns}, memory::data_type::s8,
                     memory::format_tag::any);
    return onednn::withPinnedWeights(
        describeRows(kTypicalRows, any), any,
        [&](const memory::desc &layout) { return describeRows(rows, layout); });
  };
  auto primitive = onednn::Primitive::get(
      call, onednn::Key("int8") << rows << weights.extents, describeProblem,
      weights);
  if (!primitive)
    throwError(QFUSE_UNSUPPORTED, "oneDNN has no such 8-bit product");
  primitive->execute(call,
                     {{DNNL_ARG_SRC, left},
                      {DNNL_ARG_WEIGHTS, primitive->packWeights(call, weights)},
                      {DNNL_ARG_DST, out}});
}

/// Multiplies the extremes, every pair of which overflows 16 bits.
static bool sumsExtremes(Call &call, int64_t rows) {
  constexpr int64_t kDepth = 64, kColumns = 64;
  View weights = call.temporary(QFUSE_I8, {kDepth, kColumns});
  auto weightOf = [](int64_t index) { return index % 2 ? -128 : 127; };
  for (int64_t index = 0; index < weights.count(); ++index)
    weights.as<int8_t>()[index] = weightOf(index);
  auto *sums = call.allocate<int32_t>(rows * kColumns);
  sum(call, allocateFilled<uint8_t>(call, rows * kDepth, 255), rows, weights,
      sums);
  for (int64_t index = 0; index < rows * kColumns; ++index)
    if (sums[index] != 255 * weightOf(index) * kDepth)
      return false;
  // A reference kernel is exact on any processor, and tells nothing.
  return !(call.choice.flags & QFUSE_KERNEL_REFERENCE);
}

bool probeOneDNN(Call &call) {
  enum Outcome { Unknown, Exact, Inexact };
  // Threads that race here find the same.
  static std::atomic<Outcome> outcome{Unknown};
  if (outcome == Unknown) {
    KernelChoice before = call.choice;
    outcome = sumsExtremes(call, 32) && sumsExtremes(call, 1) ? Exact : Inexact;
    call.choice = before;
  }
  return outcome == Exact;
}

void multiplyWithOneDNN(Call &call, const LeftRows &left, Weights &weights,
                        const Results &results) {
  CenteredBytes centered = weights.centerBytes();
  int64_t depth = weights.depth, columns = weights.columns;
  // The rows and the sums of one round should stay in the threads' caches.
  constexpr int64_t kBytesForThread = 1 << 20, kFewestRows = 128;
  int64_t height = std::min(
      left.count, std::max(kFewestRows, kBytesForThread * call.threads() /
                                            (depth + 4 * columns)));
  bool inPlace = left.data && !left.flip && left.stride == depth;
  uint8_t *codes =
      call.allocate<uint8_t>(inPlace ? 0 : checkedProduct({height, depth}));
  auto *sums = call.allocate<int32_t>(checkedProduct({height, columns}));
  // Gathering may write past a row, and so may finishing: each goes through
  // memory of the thread's own.
  constexpr int64_t kRows = 16;
  PerThread<uint8_t> gathered(call, kRows * depth + kGatherSlack);
  PerThread<int32_t> tiles(call, kRows * kSumColumns);

  for (int64_t first = 0; first < left.count; first += height) {
    int64_t rows = std::min(height, left.count - first);
    auto forEachStrip = [&](int64_t cost, auto body) {
      parallelRanges(call.threads(), divideUp(rows, kRows), kRows * cost,
                     [&](int64_t begin, int64_t end, int thread) {
                       for (int64_t row = begin * kRows; row < end * kRows;
                            row += kRows)
                         body(row, std::min(kRows, rows - row), thread);
                     });
    };
    if (!inPlace)
      forEachStrip(depth, [&](int64_t row, int64_t count, int thread) {
        left.gatherCodes(0, first + row, count, gathered[thread], depth);
        std::copy_n(gathered[thread], count * depth, codes + row * depth);
      });
    sum(call, inPlace ? left.data + first * depth : codes, rows,
        centered.matrix, sums);
    forEachStrip(columns, [&](int64_t row, int64_t count, int thread) {
      for (int64_t column = 0; column < columns; column += kSumColumns) {
        int64_t width = std::min(kSumColumns, columns - column);
        for (int64_t index = 0; index < count; ++index)
          std::copy_n(sums + (row + index) * columns + column, width,
                      tiles[thread] + index * kSumColumns);
        results.finish({first + row, count, column, width}, tiles[thread],
                       kSumColumns, centered.columnSums + column);
      }
    });
  }
}

} // namespace qfuse::rt::int8
