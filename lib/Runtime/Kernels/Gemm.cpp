//===- Gemm.cpp - Blocked products with packed weights --------------------===//

#include "Kernels/Gemm.h"
#include "Microkernels/Routines.h"
#include "Operands/Staging.h"

#include <algorithm>

using namespace qfuse::rt;

const Word *qfuse::rt::packMatrices(Call &call, const Microkernel &kernel,
                                    const View &matrices, int batchAxes,
                                    bool sole) {
  int axes = matrices.rank() - 2;
  int64_t batches = matrices.extents.product(0, batchAxes);
  int64_t taps = matrices.extents.product(batchAxes, axes);
  int64_t depth = matrices.extents[-2], columns = matrices.extents[-1];
  int64_t size = kernel.packedSize(taps * depth, columns);
  // The depths of two taps then share a word.
  bool joinsTaps = taps > 1 && depth % kernel.wordElements;
  if (joinsTaps)
    depth *= std::exchange(taps, 1);
  int64_t tapStride = kernel.wordsOf(depth) * kernel.panelWidth;

  auto fill = [&](void *packed) {
    View source = stage(call, matrices, joinsTaps ? Layout::Dense : Layout::Any,
                        operandTypeOf(kernel));
    if (joinsTaps)
      source =
          View::dense(source.data, source.dtype, {batches, depth, columns});
    // A group's part of each row should cover several cache lines.
    constexpr int64_t groupColumns = 128;
    int64_t groups = divideUp(columns, groupColumns);
    auto packGroups = [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        int64_t batch = task / groups, first = task % groups * groupColumns;
        Word *panels = static_cast<Word *>(packed) + batch * size +
                       first / kernel.panelWidth * taps * tapStride;
        for (int64_t tap = 0; tap < taps; ++tap) {
          int64_t offset =
              source.offsetOf(batch * taps + tap, source.rank() - 2) +
              first * source.strides[-1];
          kernel.pack({source.as<char>() + offset * source.elementSize(), depth,
                       std::min(groupColumns, columns - first),
                       source.strides[-2], source.strides[-1]},
                      panels + tap * tapStride, taps * tapStride, nullptr);
        }
      }
    };
    if (size)
      parallelRanges(call.threads(), batches * groups, size / groups,
                     packGroups);
  };
  Packing packing = {kernel.name,
                     checkedProduct({batches, size, sizeof(Word)}),
                     sole,
                     {batchAxes}};
  return static_cast<const Word *>(call.packed(matrices, packing, fill));
}

namespace {

/// Cuts a Gemm into tasks, each of which multiplies a block of rows by a group
/// of panels. In f32 it also cuts the depth, into slices that stay in the level
/// 2 cache while the strips pass over them and prefetch the next. Other results
/// cannot hold a partial sum, and their words go further.
class Schedule {
public:
  Schedule(Call &call, const Gemm &gemm, Gemm::Locate locate);
  void run();

private:
  struct Task {
    int64_t batch, block, firstRow, rows, firstPanel, columns;
  };
  /// What a thread keeps from one task to the next.
  struct Workspace {
    /// Tells which block of rows it holds.
    int64_t held;
    bool repeatsLeft;
    LeftRows left;
    const void **pieces;
    uint8_t *copy;
    void *prepared;
    Word *scratch;
    double *totals;
  };

  void chooseSlices();
  bool isOneSlice() const {
    return sliceTaps == gemm.taps && sliceDepth >= depth;
  }
  bool choosesRows() const;
  void chooseSplitTasks();
  void chooseTasks();
  Task taskAt(int64_t index) const;
  Workspace allocateWorkspace() const;
  /// Returns whether the workspace held these rows already.
  bool load(const Task &task, const void *left, Workspace &workspace) const;
  void multiply(const Task &task, const Gemm::Product &product,
                const Workspace &workspace, const Word *next) const;

  /// So many slices are added up in f32, and those sums in f64.
  static constexpr int64_t slicesPerTotal = longestPlainSum / 4;

  Call &call;
  const Gemm &gemm;
  const Microkernel &kernel = gemm.kernel;
  Gemm::Locate locate;
  const char *firstLeft =
      gemm.listPieces ? static_cast<const char *>(locate(0).left) : nullptr;
  const bool isInteger = !kernel.takesFloats();
  /// Each task then splits its rows and its panels, so tasks should be large.
  const bool splits = kernel.operands == Operands::SplitF32;
  /// Whether products take so little time that moving their operands between
  /// caches, and setting up a task, weigh as much.
  const bool isFast = kernel.usesTiles || kernel.operands == Operands::Bytes;
  /// Whether a block of rows costs work before it can be multiplied.
  const bool stagesRows = gemm.copyRows || gemm.preparesLeft;
  const int64_t width = kernel.panelWidth, depth = kernel.wordsOf(gemm.depth);
  const int64_t strip =
      gemm.tileRows ? 2 * gemm.tileRows : kernel.stripHeight();
  /// The bytes from one copied row to the next: whole cache lines for tiles.
  const int64_t copyStride =
      roundUp(depth * (isInteger ? kernel.wordElements : sizeof(Word)),
              kernel.usesTiles ? 64 : 1);
  /// Groups start at multiples of this many columns. A lone strip reads several
  /// panels at once, and a result in bytes should fill its cache lines.
  const int64_t unit = std::max<int64_t>(
      gemm.rows <= stripRows / 2 ? 4 * width : width, isInteger ? 64 : 0);
  const int64_t units = divideUp(gemm.columns, unit);
  const int64_t panelStride =
      gemm.panelStride ? gemm.panelStride : gemm.taps * depth * width;
  int64_t sliceTaps = gemm.taps, sliceDepth = std::max<int64_t>(depth, 1);
  int64_t blocks = 1, groups = 1;
  /// Whether consecutive tasks share their rows, rather than their panels.
  bool byRows = false;
  int threads = 1;
};

} // namespace

Schedule::Schedule(Call &call, const Gemm &gemm, Gemm::Locate locate)
    : call(call), gemm(gemm), locate(locate) {
  if (kernel.takesF32())
    chooseSlices();
  chooseTasks();
}

void Schedule::chooseSlices() {
  int64_t deepest = std::min<int64_t>(cpu().level2 / (splits ? 10 : 8) /
                                          (width * sizeof(Word)),
                                      longestPlainSum);
  if (depth > deepest) {
    sliceTaps = 1;
    sliceDepth = roundUp(divideUp(depth, divideUp(depth, deepest)),
                         splits ? splitDepth : 16);
  } else if (depth) {
    sliceTaps = divideUp(gemm.taps, divideUp(gemm.taps, deepest / depth));
  }
}

/// Threads that split the rows keep what they wrote for the next layer, but
/// each reads all the weights.
bool Schedule::choosesRows() const {
  if (gemm.rows > gemm.columns)
    return true;
  // That takes some strips to hide.
  if (!isFast)
    return !isInteger && gemm.rows >= 8 * stripRows * threads;
  // These wait for memory either way. A line of the result that another core
  // last held costs about twice what a line that is only read does.
  double rowBytes = double(gemm.taps) * depth * sizeof(Word);
  double outBytes = double(gemm.columns) * sizeOf(locate(0).output.outElement);
  return gemm.rows >= strip * threads &&
         rowBytes * gemm.columns < 1.5 * gemm.rows * (rowBytes + 2 * outBytes);
}

/// Each block of rows splits all the panels anew. Each group splits the rows
/// anew, unless they are one slice and its thread has just split them.
void Schedule::chooseSplitTasks() {
  byRows = true;
  const int64_t strips = divideUp(gemm.rows, strip);
  blocks = divideUp(gemm.rows, blockRows);
  if (gemm.rows > gemm.columns)
    blocks = std::min(roundUp(blocks, threads), strips);
  int64_t wanted = threads == 1 ? 1 : threads * (isOneSlice() ? 16 : 3);
  groups = std::min(divideUp(wanted, gemm.batches * blocks), units);
}

void Schedule::chooseTasks() {
  // A few rows take as long as their weights take to arrive.
  double work = double(gemm.batches) * std::max<int64_t>(gemm.rows, 8) *
                gemm.columns * (gemm.taps * depth + 8);
  constexpr double leastPerTask = 1 << 17;
  threads = work < 2 * leastPerTask ? 1 : call.threads();
  if (splits)
    return chooseSplitTasks();

  int64_t sliceBytes = sliceTaps * sliceDepth * sizeof(Word);
  groups = divideUp(
      units, std::max<int64_t>(cpu().level2 / 4 / (sliceBytes * unit), 1));
  bool splitsRows = choosesRows();
  byRows = splitsRows || stagesRows;
  int64_t height = gemm.rows > gemm.columns ? blockRows / 2 : blockRows;
  // A task of few columns would be over as soon as it is set up.
  constexpr int64_t leastResults = 1 << 15;
  if (isFast && !stagesRows)
    height = std::max(height, leastResults / gemm.columns);
  if (stagesRows)
    height = std::clamp<int64_t>(
        cpu().level2 / 2 / std::max(sliceBytes, copyStride) / strip * strip,
        11 * stripRows, height);
  blocks = divideUp(gemm.rows, height);
  if (threads == 1)
    return;

  // Enough tasks to even out the threads' loads.
  int64_t wanted = divideUp(
      std::min<double>(threads * (isFast ? 8 : 24), work / leastPerTask),
      gemm.batches);
  int64_t mostBlocks = divideUp(gemm.rows, roundUp(4 * stripRows, strip));
  if (splitsRows)
    blocks =
        std::min(roundUp(blocks, gemm.batches == 1 ? threads : 1), mostBlocks);
  groups = std::max(groups, std::min(divideUp(wanted, blocks), units));
  if (gemm.batches * blocks * groups < 2 * threads)
    blocks = std::max(blocks, std::min(divideUp(wanted, groups), mostBlocks));
  if (!splitsRows && groups % threads && units >= roundUp(groups, threads))
    groups = roundUp(groups, threads);
}

Schedule::Task Schedule::taskAt(int64_t index) const {
  Task task;
  int64_t group;
  if (gemm.listPieces && gemm.batches > 1) {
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
  int64_t strips = divideUp(gemm.rows, strip);
  auto rowAt = [&](int64_t block) {
    return std::min(strips * block / blocks * strip, gemm.rows);
  };
  task.firstRow = rowAt(task.block);
  task.rows = rowAt(task.block + 1) - task.firstRow;
  task.firstPanel = units * group / groups * (unit / width);
  task.columns = std::min(units * (group + 1) / groups * unit, gemm.columns) -
                 task.firstPanel * width;
  return task;
}

Schedule::Workspace Schedule::allocateWorkspace() const {
  int64_t rows = divideUp(divideUp(gemm.rows, strip), blocks) * strip;
  Workspace made = {};
  made.held = -1;
  if (gemm.listPieces)
    made.pieces = call.allocate<const void *>(
        checkedProduct({roundUp(rows, stripRows), gemm.taps}));
  if (gemm.copyRows)
    made.copy = call.allocate<uint8_t>(checkedProduct({rows, copyStride}));
  if (gemm.preparesLeft)
    made.prepared =
        call.allocateBytes(kernel.leftScratchBytes(rows, gemm.depth));
  if (int64_t words = kernel.scratchWords(rows, sliceTaps, sliceDepth))
    made.scratch = call.allocate<Word>(words);
  if (divideUp(gemm.taps, sliceTaps) * divideUp(depth, sliceDepth) >
      slicesPerTotal)
    made.totals = call.allocate<double>(
        checkedProduct({rows, divideUp(units, groups), unit}));
  return made;
}

bool Schedule::load(const Task &task, const void *left,
                    Workspace &workspace) const {
  int64_t wanted = task.block + (gemm.listPieces ? 0 : task.batch * blocks);
  if (std::exchange(workspace.held, wanted) == wanted)
    return true;
  if (gemm.tileRows) {
    workspace.left.stride = gemm.leftStride;
    for (int64_t tile = 0; tile * gemm.tileRows < task.rows; ++tile)
      (*gemm.listPieces)(task.firstRow + tile * gemm.tileRows, 1,
                         workspace.pieces + tile * gemm.taps * stripRows);
    return false;
  }
  if (gemm.listPieces) {
    int64_t strips = divideUp(task.rows, stripRows);
    for (int64_t index = 0, row = 0; index < strips; ++index) {
      int64_t end = partStart(task.rows, strips, index + 1);
      (*gemm.listPieces)(task.firstRow + row, end - row,
                         workspace.pieces + index * gemm.taps * stripRows);
      row = end;
    }
    return false;
  }
  if (gemm.copyRows) {
    workspace.left = {workspace.copy, copyStride};
    (*gemm.copyRows)(task.batch, task.firstRow, task.rows, workspace.copy,
                     workspace.left.stride);
  } else {
    workspace.left = {static_cast<const char *>(left) +
                          task.firstRow * gemm.leftStride,
                      gemm.leftStride};
  }
  if (gemm.preparesLeft)
    kernel.prepareLeft(workspace.left, task.rows, gemm.depth,
                       workspace.prepared);
  return false;
}

/// Adds the f32 results of `block` to `totals`, and leaves there what f32 can
/// hold of those if this is the `last` time.
static void addToTotals(const Block &block, double *totals, bool first,
                        bool last) {
  for (int64_t row = 0; row < block.rows; ++row) {
    float *out =
        static_cast<float *>(block.output.out) + row * block.output.outStride;
    for (int64_t column = 0; column < block.columns; ++column, ++totals) {
      *totals = first ? out[column] : *totals + out[column];
      out[column] = last ? *totals : 0;
    }
  }
}

void Schedule::multiply(const Task &task, const Gemm::Product &product,
                        const Workspace &workspace, const Word *next) const {
  Block block = {};
  block.rows = task.rows;
  block.columns = task.columns;
  block.left = workspace.left;
  block.pieceStride = gemm.taps * stripRows;
  block.tileRows = gemm.tileRows;
  block.right = product.right + task.firstPanel * panelStride;
  block.panelStride = panelStride;
  block.scratch = workspace.scratch;
  block.repeatsLeft = workspace.repeatsLeft;
  Output &output = block.output;
  output = product.output.from(task.firstRow, task.firstPanel * width);
  output.rightZeroPointTerm.rows = workspace.left.sums;

  int64_t slices = 0;
  for (int64_t tap = 0; tap < gemm.taps; tap += sliceTaps) {
    for (int64_t k = 0; k == 0 || k < depth; k += sliceDepth) {
      block.taps = std::min(sliceTaps, gemm.taps - tap);
      block.depth = std::min(sliceDepth, depth - k);
      int64_t offset = k * sizeof(Word);
      if (gemm.listPieces) {
        block.pieces = workspace.pieces + tap * stripRows;
        block.pieceOffset =
            static_cast<const char *>(product.left) - firstLeft + offset;
      } else {
        block.left.data =
            static_cast<const char *>(workspace.left.data) + offset;
      }
      bool last = tap + block.taps == gemm.taps && k + block.depth == depth;
      block.ahead =
          last ? next : block.right + block.taps * block.depth * width;
      if (workspace.totals && (++slices % slicesPerTotal == 0 || last) &&
          slices > 1)
        addToTotals(block, workspace.totals, slices <= slicesPerTotal, last);
      output.activation = last ? product.output.activation : Activation();
      kernel.multiply(block);
      // Later slices add to what the first one stored.
      block.right = block.ahead;
      output.bias = nullptr;
      output.addend = output.out;
      output.addendStride = output.outStride;
    }
  }
}

void Schedule::run() {
  PerThread<Workspace> workspaces(call, 1);
  for (int thread = 0; thread < threads; ++thread)
    *workspaces[thread] = allocateWorkspace();

  int64_t tasks = gemm.batches * blocks * groups;
  parallelFor(threads, tasks, [&](int64_t index, int thread) {
    Task task = taskAt(index), next = taskAt(index + 1);
    Gemm::Product product = locate(task.batch);
    Workspace &workspace = *workspaces[thread];
    // Products that share their lists of pieces do not share their rows.
    workspace.repeatsLeft = load(task, product.left, workspace) &&
                            isOneSlice() &&
                            (!gemm.listPieces || gemm.batches == 1);
    const Word *ahead = nullptr;
    // The task after a thread's own is the first of another's, and long done.
    if (index + 1 < tasks && index + 1 != partStart(tasks, threads, thread + 1))
      ahead = (next.batch == task.batch ? product.right
                                        : locate(next.batch).right) +
              next.firstPanel * panelStride;
    if (kernel.usesTiles &&
        ahead == product.right + task.firstPanel * panelStride)
      ahead = nullptr;
    multiply(task, product, workspace, ahead);
    if (const Output &output = product.output;
        gemm.extrema && output.outElement == Element::F32)
      gemm.extrema->include(static_cast<const float *>(output.out) +
                                task.firstRow * output.outStride +
                                task.firstPanel * width,
                            task.rows, task.columns, output.outStride, thread);
  });
}

void Gemm::run(Call &call, Locate locate) const {
  if (batches && rows && columns)
    Schedule(call, *this, locate).run();
}
