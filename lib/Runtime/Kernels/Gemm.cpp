//===- Gemm.cpp - Blocked products with packed weights --------------------===//

#include "Kernels/Gemm.h"
#include "Core/Cpu.h"
#include "Operands/Staging.h"

#include <algorithm>

using namespace qfuse::rt;

int64_t qfuse::rt::packedSize(int64_t depth, int64_t columns) {
  return checkedProduct({depth, roundUp(columns, routines().panelWidth)});
}

const float *qfuse::rt::packMatrices(Call &call, const View &matrices,
                                     int batchAxes, bool sole) {
  int axes = matrices.rank() - 2;
  int64_t batches = matrices.extents.product(0, batchAxes);
  int64_t taps = matrices.extents.product(batchAxes, axes);
  int64_t depth = matrices.extents[-2], columns = matrices.extents[-1];
  int64_t size = packedSize(taps * depth, columns);
  int64_t width = routines().panelWidth, panelStride = taps * depth * width;

  auto fill = [&](void *packed) {
    View source = stage(call, matrices, Layout::Any);
    // A group's part of each row should span several cache lines.
    constexpr int64_t groupColumns = 128;
    int64_t groups = divideUp(columns, groupColumns);
    auto packGroups = [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        int64_t batch = task / groups, first = task % groups * groupColumns;
        float *panels = static_cast<float *>(packed) + batch * size +
                        first / width * panelStride;
        for (int64_t tap = 0; tap < taps; ++tap)
          routines().packPanels(source.as<float>() +
                                    source.offsetOf(batch * taps + tap, axes) +
                                    first * source.strides[-1],
                                source.strides[-2], source.strides[-1], depth,
                                std::min(groupColumns, columns - first),
                                panels + tap * depth * width, panelStride);
      }
    };
    if (size)
      parallelRanges(call.threads(), batches * groups, size / groups,
                     packGroups);
  };
  Packing packing = {"panels",
                     checkedProduct({batches, size, sizeof(float)}),
                     sole,
                     {batchAxes}};
  return static_cast<const float *>(call.packed(matrices, packing, fill));
}

namespace {

/// Cuts a Gemm into tasks. A task multiplies a block of rows by a group of
/// panels, in slabs of the depth that stay in the level 2 cache while the
/// strips pass over them and fetch the next slab.
class Schedule {
public:
  Schedule(Call &call, const Gemm &gemm, Gemm::Locate locate,
           const Gemm::Gather *gather);
  void run();

private:
  struct Task {
    int64_t batch, block, firstRow, rows, firstPanel, columns;
  };

  void chooseSlabs();
  void chooseTasks();
  Task taskAt(int64_t index) const;
  void gatherRows(const Task &task, const float **pieces) const;
  void multiply(const Task &task, const Gemm::Operands &operands,
                const float *const *pieces, const float *next) const;

  Call &call;
  const Gemm &gemm;
  Gemm::Locate locate;
  const Gemm::Gather *gather;
  const float *firstLeft = gather ? locate(0).left : nullptr;
  int64_t width = routines().panelWidth;
  /// Groups start at multiples of this many columns. A lone strip reads several
  /// panels at once.
  int64_t unit = gemm.rows <= stripRows / 2 ? 4 * width : width;
  int64_t units = divideUp(gemm.columns, unit);
  int64_t panelStride = gemm.taps * gemm.depth * width;
  int64_t slabTaps = 1, slabDepth = 1, blocks = 1, groups = 1;
  /// Whether consecutive tasks share their rows, rather than their panels.
  bool byRows = false;
  int threads = 1;
};

} // namespace

Schedule::Schedule(Call &call, const Gemm &gemm, Gemm::Locate locate,
                   const Gemm::Gather *gather)
    : call(call), gemm(gemm), locate(locate), gather(gather) {
  chooseSlabs();
  chooseTasks();
}

void Schedule::chooseSlabs() {
  int64_t deepest = cpu().level2 / 8 / (width * sizeof(float));
  if (gemm.depth > deepest) {
    slabDepth =
        roundUp(divideUp(gemm.depth, divideUp(gemm.depth, deepest)), 16);
  } else if (gemm.depth) {
    slabDepth = gemm.depth;
    slabTaps = divideUp(gemm.taps, divideUp(gemm.taps, deepest / gemm.depth));
  }
}

void Schedule::chooseTasks() {
  // A few rows take as long as their weights take to arrive.
  double work = double(gemm.batches) * std::max<int64_t>(gemm.rows, 8) *
                gemm.columns * (gemm.taps * gemm.depth + 8);
  constexpr double leastPerTask = 1 << 17;
  threads = work < 2 * leastPerTask ? 1 : call.threads();

  int64_t unitBytes = slabTaps * slabDepth * unit * sizeof(float);
  groups = divideUp(units, std::max<int64_t>(cpu().level2 / 4 / unitBytes, 1));
  // Threads that split the rows keep what they wrote for the next layer, but
  // each reads all the weights, which takes some strips to hide.
  bool tall = gemm.rows > gemm.columns;
  byRows = tall || gemm.rows >= 8 * stripRows * threads;
  blocks = divideUp(gemm.rows, (tall ? 16 : 32) * stripRows);
  if (threads == 1)
    return;

  // Enough tasks to even out the threads' loads.
  int64_t wanted = divideUp(std::min<double>(threads * 24, work / leastPerTask),
                            gemm.batches);
  int64_t mostBlocks = divideUp(gemm.rows, 4 * stripRows);
  if (byRows)
    blocks =
        std::min(roundUp(blocks, gemm.batches == 1 ? threads : 1), mostBlocks);
  groups = std::max(groups, std::min(divideUp(wanted, blocks), units));
  if (gemm.batches * blocks * groups < 2 * threads)
    blocks = std::max(blocks, std::min(divideUp(wanted, groups), mostBlocks));
  if (!byRows && groups % threads && units >= roundUp(groups, threads))
    groups = roundUp(groups, threads);
}

Schedule::Task Schedule::taskAt(int64_t index) const {
  Task task;
  int64_t group;
  if (gather && gemm.batches > 1) {
    // The products share their lists of pieces, and lines of the input.
    group = index % groups;
    task.batch = index / groups % gemm.batches;
    task.block = index / groups / gemm.batches;
  } else {
    task.batch = index / (blocks * groups);
    index %= blocks * groups;
    task.block = byRows ? index / groups : index % blocks;
    group = byRows ? index % groups : index / blocks;
  }
  // Blocks hold whole strips, and both kinds of part are spread evenly.
  int64_t strips = divideUp(gemm.rows, stripRows);
  auto rowAt = [&](int64_t block) {
    return std::min(strips * block / blocks * stripRows, gemm.rows);
  };
  task.firstRow = rowAt(task.block);
  task.rows = rowAt(task.block + 1) - task.firstRow;
  task.firstPanel = units * group / groups * (unit / width);
  task.columns = std::min(units * (group + 1) / groups * unit, gemm.columns) -
                 task.firstPanel * width;
  return task;
}

void Schedule::gatherRows(const Task &task, const float **pieces) const {
  int64_t strips = divideUp(task.rows, stripRows);
  for (int64_t strip = 0, row = 0; strip < strips; ++strip) {
    int64_t end = partStart(task.rows, strips, strip + 1);
    (*gather)(task.firstRow + row, end - row,
              pieces + strip * gemm.taps * stripRows);
    row = end;
  }
}

void Schedule::multiply(const Task &task, const Gemm::Operands &operands,
                        const float *const *pieces, const float *next) const {
  int64_t column = task.firstPanel * width;
  Block slab = {};
  slab.leftStride = gemm.leftStride;
  slab.pieceStride = gemm.taps * stripRows;
  slab.rows = task.rows;
  slab.columns = task.columns;
  slab.panelStride = panelStride;
  slab.right = operands.right + task.firstPanel * panelStride;
  slab.out = operands.out + task.firstRow * gemm.outStride + column;
  slab.outStride = gemm.outStride;
  slab.addendStride = gemm.addendStride;
  if (operands.addend)
    slab.addend = operands.addend + task.firstRow * gemm.addendStride + column;
  if (operands.bias)
    slab.bias = operands.bias + column;

  for (int64_t tap = 0; tap < gemm.taps; tap += slabTaps) {
    for (int64_t k = 0; k == 0 || k < gemm.depth; k += slabDepth) {
      slab.taps = std::min(slabTaps, gemm.taps - tap);
      slab.depth = std::min(slabDepth, gemm.depth - k);
      if (pieces) {
        slab.pieces = pieces + tap * stripRows;
        slab.pieceOffset = operands.left - firstLeft + k;
      } else {
        slab.left = operands.left + task.firstRow * gemm.leftStride + k;
      }
      const float *following = slab.right + slab.taps * slab.depth * width;
      bool last = tap + slab.taps == gemm.taps && k + slab.depth == gemm.depth;
      slab.ahead = last ? next : following;
      if (last)
        slab.activation = gemm.activation;
      routines().multiply(slab);
      // Later slabs add to what the first one stored.
      slab.right = following;
      slab.bias = nullptr;
      slab.addend = slab.out;
      slab.addendStride = slab.outStride;
    }
  }
}

void Schedule::run() {
  int64_t strips = divideUp(divideUp(gemm.rows, stripRows), blocks);
  PerThread<const float *> pieces(
      call, gather ? checkedProduct({strips, gemm.taps, stripRows}) : 0);
  PerThread<int64_t> heldBlock(call, 1);
  for (int thread = 0; thread < threads; ++thread)
    *heldBlock[thread] = -1;

  int64_t tasks = gemm.batches * blocks * groups;
  parallelFor(threads, tasks, [&](int64_t index, int thread) {
    Task task = taskAt(index), next = taskAt(index + 1);
    Gemm::Operands operands = locate(task.batch);
    if (gather && std::exchange(*heldBlock[thread], task.block) != task.block)
      gatherRows(task, pieces[thread]);
    const float *ahead = nullptr;
    if (index + 1 < tasks)
      ahead = (next.batch == task.batch ? operands : locate(next.batch)).right +
              next.firstPanel * panelStride;
    multiply(task, operands, gather ? pieces[thread] : nullptr, ahead);
  });
}

void Gemm::run(Call &call, Locate locate, const Gather *gather) const {
  if (batches && rows && columns)
    Schedule(call, *this, locate, gather).run();
}
