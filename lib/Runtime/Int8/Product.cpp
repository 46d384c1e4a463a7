//===- Product.cpp - Chooses a kernel, and blocks our own -----------------===//
//
// A task multiplies a block of rows, which stays in the level 2 cache, by 64
// columns, and finishes those sums while they are in the cache. The depth is
// not split: a panel streams from level 2 faster than it is multiplied.
//
//===----------------------------------------------------------------------===//

#include "Int8/Product.h"
#include "Core/Cpu.h"
#include "Int8/Narrow.h"

#include <algorithm>

namespace qfuse::rt::int8 {

void LeftRows::gatherCodes(int64_t matrix, int64_t first, int64_t rows,
                           uint8_t *to, int64_t toStride) const {
  gather(matrix, first, rows, to, toStride);
  if (flip)
    int8Routines().flipSigns(to, rows * toStride);
}

namespace {

class BlockedProduct {
public:
  BlockedProduct(Call &call, const LeftRows &left, const Weights &weights,
                 const Panels &panels, const Results &results, bool grouped)
      : call(call), left(left), weights(weights), panels(panels),
        results(results), grouped(grouped) {}
  void run();

private:
  /// The block that a thread has loaded.
  struct Loaded {
    int64_t index;
    RowBlock block;
  };

  int64_t chooseHeight() const;
  RowBlock load(int64_t matrix, int64_t first, int thread) const;
  void multiplyPanel(const RowBlock &block, int64_t panel, int32_t *to,
                     int thread) const;

  Call &call;
  const LeftRows &left;
  const Weights &weights;
  const Panels &panels;
  const Results &results;
  bool grouped;
  int64_t depth = weights.paddedDepth, height = chooseHeight();
  int64_t blockBytes = checkedProduct({roundUp(height, 16), depth});
  PerThread<uint8_t> codes{call, blockBytes + kGatherSlack};
  PerThread<uint8_t> transposed{call, panels.wantsColumns ? blockBytes : 0};
  PerThread<int16_t> widened{call, panels.wide ? blockBytes : 0};
  PerThread<int32_t> sums{call, height * kSumColumns};
};

} // namespace

int64_t BlockedProduct::chooseHeight() const {
  // Whole tiles, and whole vectors of a transposed block.
  constexpr int64_t kUnit = 48;
  int64_t fitting = cpu().level2 / 2 / (depth + 1) / (panels.wide ? 2 : 1);
  // Where the depth is small, the sums should stay in the level 1 cache.
  int64_t most = depth <= 256 ? 2 * kUnit : kBlockRows;
  most = std::clamp(fitting, kUnit + kUnit / 3, most);
  int64_t even = divideUp(left.count, divideUp(left.count, most));
  int64_t rounded = roundUp(even, even > 2 * kUnit ? kUnit / 2 : kTileRows);
  return std::min({rounded, left.count, kBlockRows});
}

RowBlock BlockedProduct::load(int64_t matrix, int64_t first, int thread) const {
  RowBlock block = {codes[thread], depth, std::min(height, left.count - first),
                    depth, nullptr};
  if (panels.narrow && left.data && !left.flip && depth == weights.depth) {
    block.rows = left.data + first * left.stride;
    block.stride = left.stride;
  } else if (depth) {
    left.gatherCodes(matrix, first, block.count, codes[thread], depth);
  }
  if (panels.wide)
    int8Routines().widen(block.rows, widened[thread], block.count * depth, 0);
#ifdef __x86_64__
  if (panels.wantsColumns && block.count > kTileRows) {
    transposeBlock(block, transposed[thread]);
    block.columns = transposed[thread];
  }
#endif
  return block;
}

void BlockedProduct::multiplyPanel(const RowBlock &block, int64_t panel,
                                   int32_t *to, int thread) const {
#ifdef __x86_64__
  if (panels.narrow)
    return multiplyNarrow(block, panels.narrow[panel], to);
#endif
  int8Routines().multiplyWide(widened[thread], block.count, depth,
                              panels.wide + panel * depth * kPanelColumns, to,
                              kSumColumns);
}

void BlockedProduct::run() {
  constexpr int64_t kTaskPanels = kSumColumns / kPanelColumns;
  int64_t blocks = divideUp(left.count, height);
  int64_t chunks = divideUp(weights.panels, kTaskPanels);
  constexpr double kLeastForThreads = 1 << 19;
  int threads = call.operations < kLeastForThreads ? 1 : call.threads();
  PerThread<Loaded> loaded(call, 1);
  for (int thread = 0; thread < threads; ++thread)
    loaded[thread]->index = -1;

  auto runTask = [&](int64_t task, int thread) {
    int64_t index = task / chunks, matrix = index / blocks;
    int64_t row = index % blocks * height, column = task % chunks * kSumColumns;
    if (loaded[thread]->index != index)
      *loaded[thread] = {index, load(matrix, row, thread)};
    const RowBlock &block = loaded[thread]->block;
    int64_t columns = std::min(kSumColumns, weights.columns - column);
    int64_t panel = matrix * weights.panels + column / kPanelColumns;
    for (int64_t at = 0; at < columns; at += kPanelColumns)
      multiplyPanel(block, panel + at / kPanelColumns, sums[thread] + at,
                    thread);
    (grouped ? column : row) +=
        matrix * (grouped ? weights.columns : left.count);
    results.finish({row, block.count, column, columns}, sums[thread],
                   kSumColumns, panels.columnSums + panel * kPanelColumns);
  };
  parallelFor(threads, weights.matrices * blocks * chunks, runTask);
}

/// Says why oneDNN serves the product, or else why it does not.
static std::pair<bool, const char *> considerOneDNN(Call &call,
                                                    Weights &weights) {
  bool saturating = call.options().int8 == QFUSE_INT8_SATURATING;
  bool asked = call.prefersOneDNN();
  if (weights.matrices > 1 || !weights.depth)
    return {false, "oneDNN serves only products with one weight matrix"};
  if (!asked && !weights.isConstant())
    return {false, "the right operand is not constant"};
  bool exact = probeOneDNN(call);
  if (!exact && !asked && cpu().isa != Isa::Portable)
    return {false, saturating
                       ? "saturating sums were asked for"
                       : "oneDNN failed the probe for exact sums, and ours is "
                         "the faster kernel even where none could saturate"};
  ByteFacts facts = weights.examine();
  if (!facts.fitBytes)
    return {false, "the weights less their zero points do not fit oneDNN's i8"};
  if (exact)
    return {true, "oneDNN passed the probe for exact sums"};
  if (facts.cannotSaturate)
    return {true, "no pair of these weights can saturate 16 bits"};
  if (saturating)
    return {true, "saturating sums were asked for"};
  return {false, "oneDNN failed the probe for exact sums, and these weights "
                 "could saturate 16 bits"};
}

void multiply(Call &call, const LeftRows &left, Weights &weights,
              const Results &results, bool grouped,
              FunctionRef<bool()> tryFaster) {
  call.operations =
      2.0 * weights.matrices * left.count * weights.columns * weights.depth;
  call.choice.arithmetic = "int8";
  auto [useOneDNN, reason] = considerOneDNN(call, weights);
  call.choice.reason = reason;
  if (useOneDNN)
    return multiplyWithOneDNN(call, left, weights, results);
  if (tryFaster())
    return;

  bool saturating = call.options().int8 == QFUSE_INT8_SATURATING;
  Panels panels = weights.packNarrow(saturating);
  if (!panels.narrow)
    panels = weights.packWide();
  BlockedProduct(call, left, weights, panels, results, grouped).run();
  call.useOwn(!panels.narrow ? "exact_wide"
              : saturating   ? "saturating"
                             : "exact_narrow");
}

} // namespace qfuse::rt::int8
