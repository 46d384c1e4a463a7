//===- Recurrent.cpp - qfuse_recurrent ------------------------------------===//
//
// Each gate's weights are packed as a matrix of their own. A step takes a few
// hidden units at a time through all the gates, so that it updates their state
// while the sums are in the cache.
//
//===----------------------------------------------------------------------===//

#include "Core/Interrupt.h"
#include "Kernels/Gemm.h"
#include "Operands/Epilogue.h"
#include "Operands/Map.h"
#include "qfuse-c/LayerKernels.h"

#include <algorithm>

using namespace qfuse::rt;

namespace {

enum class Cell { Rnn, Gru, GruResetAfter, Lstm };
enum class Order { Forward, Reverse, Bidirectional };

Activation readFunction(Spec &spec, std::string_view key) {
  std::string pair = "activation=" + toString(spec.text(key).value_or("none"));
  Spec own(pair);
  return readActivation(own);
}

struct RecurrentAttributes {
  explicit RecurrentAttributes(Spec &spec)
      : cell(
            Cell(Spec::parseChoice(spec.text("cell").value_or(""), "cell",
                                   {"rnn", "gru", "gru_reset_after", "lstm"}))),
        order(Order(
            Spec::parseChoice(spec.text("order").value_or("forward"), "order",
                              {"forward", "reverse", "bidirectional"}))),
        gate(readFunction(spec, "gate_activation")),
        candidate(readFunction(spec, "candidate_activation")),
        memory(readFunction(spec, "memory_activation")) {}

  Cell cell;
  Order order;
  Activation gate, candidate, memory;
};

/// The operands of one call, and the states that its steps pass on.
struct Recurrence : RecurrentAttributes {
  Recurrence(Call &call, const RecurrentAttributes &attributes)
      : RecurrentAttributes(attributes), call(call) {}

  void setWeights(const View &weights);
  void setStates(const View &firstHidden, const View &firstMemory);
  void run() const;
  void writeLastStates() const;

  Call &call;
  const Microkernel &kernel = *findMicrokernel(Operands::F32);
  const int64_t gates = cell == Cell::Rnn ? 1 : cell == Cell::Lstm ? 4 : 3;
  const int64_t ways = order == Order::Bidirectional ? 2 : 1;
  /// The hidden units that are taken at once, which a lone row fills the
  /// registers with.
  const int64_t width = 4 * kernel.panelWidth;
  int64_t steps = 0, batch = 0, units = 0;
  View input, bias, lengths, out;
  const Word *packed = nullptr;
  int64_t matrixSize = 0;

  /// Each is [ways][batch][units]. A step reads one hidden state and writes the
  /// other.
  View hiddens[2], memories;
  /// What the first pass of a plain GRU leaves for the second.
  float *updates = nullptr, *resetHiddens = nullptr;
};

/// Some sequences and hidden units of one direction, at one step.
class Tile {
public:
  Tile(const Recurrence &r, int64_t way, int64_t step, int64_t firstRow,
       int64_t rows, int64_t firstUnit, float *scratch)
      : r(r), way(way), firstRow(firstRow), rows(rows), firstUnit(firstUnit),
        count(std::min(r.width, r.units - firstUnit)),
        time(way || r.order == Order::Reverse ? r.steps - 1 - step : step),
        stateOffset((way * r.batch + firstRow) * r.units),
        previous(r.hiddens[step % 2].as<float>() + stateOffset),
        next(r.hiddens[1 - step % 2].as<float>() + stateOffset),
        scratch(scratch) {}

  void run(int pass) const;

private:
  float *sums(int64_t gate, int64_t row = 0) const {
    return scratch + (gate * rows + row) * count;
  }
  const float *inputs(int64_t gate, int64_t row = 0) const {
    return r.input.as<float>() + time * r.input.strides[0] +
           (firstRow + row) * r.input.strides[1] +
           (way * r.gates + gate) * r.units + firstUnit;
  }
  /// Where a row's units lie in a state, from the tile's first row on.
  int64_t at(int64_t row) const { return row * r.units + firstUnit; }
  bool hasEnded(int64_t row) const {
    return r.lengths && time >= r.lengths.as<int64_t>()[firstRow + row];
  }
  template <typename Body>
  void forEachUnit(Body body) const {
    for (int64_t row = 0, length = count; row < rows; ++row)
      for (int64_t i = 0, own = row * length, state = at(row); i < length; ++i)
        body(own + i, state + i);
  }

  void multiply(int64_t gate, const float *left, Output output,
                int64_t columns) const;
  /// sums(gate) = activation(left · weights + inputs).
  void computeGate(int64_t gate, const float *left, Activation) const;
  /// The same for the first `gates` gates, on the previous state.
  void computeGates(int64_t gates, Activation) const;
  void runLstm() const;
  void runGruResetAfter() const;
  void blend(const float *update, int64_t stride) const;
  void publish() const;

  const Recurrence &r;
  const int64_t way, firstRow, rows, firstUnit, count, time, stateOffset;
  const float *const previous;
  float *const next, *const scratch;
};

} // namespace

void Tile::multiply(int64_t gate, const float *left, Output output,
                    int64_t columns) const {
  Block block = {};
  block.rows = rows;
  block.depth = r.units;
  block.columns = columns;
  block.left = {left, r.units * int64_t(sizeof(float))};
  block.taps = 1;
  block.panelStride = r.units * r.kernel.panelWidth;
  block.right =
      r.packed + (way * r.gates + gate) * r.matrixSize + firstUnit * r.units;
  block.ahead = gate + 1 < r.gates ? block.right + r.matrixSize : nullptr;
  block.output = output;
  block.output.out = sums(gate);
  block.output.outStride = count;
  r.kernel.multiply(block);
}

void Tile::computeGate(int64_t gate, const float *left,
                       Activation activation) const {
  Output output;
  output.addend = inputs(gate);
  output.addendStride = r.input.strides[1];
  output.activation = activation;
  multiply(gate, left, output, count);
}

void Tile::computeGates(int64_t gates, Activation activation) const {
  // A small layer's gates lie side by side, and fill the registers together.
  if (rows == 1 && count == r.units && count % r.kernel.panelWidth == 0) {
    Output output;
    output.addend = inputs(0);
    multiply(0, previous, output, gates * count);
    return routines().activate(scratch, scratch, gates * count, activation);
  }
  for (int64_t gate = 0; gate < gates; ++gate)
    computeGate(gate, previous, activation);
}

void Tile::runLstm() const {
  computeGates(3, r.gate);
  computeGate(3, previous, r.candidate);
  float *admit = sums(0), *show = sums(1), *keep = sums(2), *fresh = sums(3);
  float *memory = r.memories.as<float>() + stateOffset, *hidden = next;
  forEachUnit([=](int64_t i, int64_t unit) {
    fresh[i] = keep[i] * memory[unit] + admit[i] * fresh[i];
  });
  for (int64_t row = 0; row < rows; ++row)
    if (!hasEnded(row))
      std::copy_n(sums(3, row), count, memory + at(row));
  routines().activate(fresh, fresh, rows * count, r.memory);
  forEachUnit(
      [=](int64_t i, int64_t unit) { hidden[unit] = show[i] * fresh[i]; });
}

/// Mixes a GRU's candidate with its previous state.
void Tile::blend(const float *update, int64_t stride) const {
  for (int64_t row = 0; row < rows; ++row, update += stride) {
    const float *fresh = sums(2, row), *old = previous + at(row);
    float *hidden = next + at(row);
    for (int64_t i = 0, length = count; i < length; ++i)
      hidden[i] = (1 - update[i]) * fresh[i] + update[i] * old[i];
  }
}

void Tile::runGruResetAfter() const {
  computeGates(2, r.gate);
  Output output;
  if (r.bias)
    output.bias = r.bias.as<float>() + way * r.units + firstUnit;
  multiply(2, previous, output, count);
  for (int64_t row = 0; row < rows; ++row) {
    const float *reset = sums(1, row), *given = inputs(2, row);
    float *fresh = sums(2, row);
    for (int64_t i = 0, length = count; i < length; ++i)
      fresh[i] = reset[i] * fresh[i] + given[i];
  }
  routines().activate(sums(2), sums(2), rows * count, r.candidate);
  blend(sums(0), count);
}

/// Writes the new hidden state to the result, or undoes it past the end.
void Tile::publish() const {
  for (int64_t row = 0; row < rows; ++row) {
    float *out = r.out.as<float>() + time * r.out.strides[0] +
                 (firstRow + row) * r.out.strides[1] + way * r.out.strides[2] +
                 firstUnit;
    if (hasEnded(row)) {
      std::copy_n(previous + at(row), count, next + at(row));
      std::fill_n(out, count, 0);
    } else {
      std::copy_n(next + at(row), count, out);
    }
  }
}

void Tile::run(int pass) const {
  if (r.cell == Cell::Rnn) {
    computeGate(0, previous, r.gate);
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(sums(0, row), count, next + at(row));
  } else if (r.cell == Cell::Lstm) {
    runLstm();
  } else if (r.cell == Cell::GruResetAfter) {
    runGruResetAfter();
  } else if (pass == 0) {
    // The candidate of each unit needs the reset gates of all.
    computeGates(2, r.gate);
    const float *update = sums(0), *reset = sums(1), *old = previous;
    float *kept = r.updates + stateOffset, *left = r.resetHiddens + stateOffset;
    forEachUnit([=](int64_t i, int64_t unit) { kept[unit] = update[i]; });
    forEachUnit(
        [=](int64_t i, int64_t unit) { left[unit] = reset[i] * old[unit]; });
    return;
  } else {
    computeGate(2, r.resetHiddens + stateOffset, r.candidate);
    blend(r.updates + stateOffset + firstUnit, r.units);
  }
  publish();
}

void Recurrence::setWeights(const View &weights) {
  View matrices = weights;
  const Dims &strides = weights.strides;
  matrices.extents = {ways, gates, units, units};
  matrices.strides = {strides[0], units * strides[1], strides[2], strides[1]};
  // Weights that repeat may have other extents in the next call.
  matrices.constant &= weights.withoutRepeats().extents == weights.extents;
  packed = packMatrices(call, kernel, matrices, 2, /*sole=*/true);
  matrixSize = kernel.packedSize(units, units);
}

void Recurrence::setStates(const View &firstHidden, const View &firstMemory) {
  auto make = [&](const View &first) {
    View state = call.temporary(QFUSE_F32, {ways, batch, units});
    if (first)
      copy(call, first, state);
    else
      std::fill_n(state.as<float>(), state.count(), 0);
    return state;
  };
  hiddens[0] = make(firstHidden);
  hiddens[1] = make({});
  if (cell == Cell::Lstm)
    memories = make(firstMemory);
  if (cell == Cell::Gru) {
    updates = make({}).as<float>();
    resetHiddens = make({}).as<float>();
  }
}

void Recurrence::run() const {
  // Threads take directions and sequences first, which never wait for each
  // other. They split the units only where a step outlasts their meeting.
  constexpr double leastToShare = 1 << 17;
  double stepWork = double(batch) * gates * units * units;
  int threads = stepWork * steps < leastToShare ? 1 : call.threads();
  int64_t blocks =
      std::max(divideUp(batch, blockRows / 2),
               std::min(divideUp(threads, ways), divideUp(batch, stripRows)));
  int64_t chains = ways * blocks, tiles = divideUp(units, width);
  int64_t parts = stepWork < leastToShare * blocks
                      ? 1
                      : std::clamp<int64_t>(threads / chains, 1, tiles);
  int passes = cell == Cell::Gru ? 2 : 1;

  PerThread<float> scratch(call, gates * divideUp(batch, blocks) * width);
  auto advance = [&](int64_t task, int64_t step, int pass, int thread) {
    int64_t part = task % parts, block = task / parts % blocks;
    int64_t row = partStart(batch, blocks, block);
    int64_t begin = partStart(tiles, parts, part);
    int64_t end = partStart(tiles, parts, part + 1);
    for (int64_t i = begin; i < end; ++i) {
      // Every other step starts with the weights that are still in the cache.
      int64_t tile = step % 2 ? begin + end - 1 - i : i;
      Tile(*this, task / parts / blocks, step, row,
           partStart(batch, blocks, block + 1) - row, tile * width,
           scratch[thread])
          .run(pass);
    }
  };
  auto forEachPass = [&](FunctionRef<void(int64_t step, int pass)> body) {
    for (int64_t step = 0; step < steps; ++step) {
      checkInterrupt();
      for (int pass = 0; pass < passes; ++pass)
        body(step, pass);
    }
  };
  if (parts == 1)
    return parallelFor(threads, chains, [&](int64_t task, int thread) {
      forEachPass(
          [&](int64_t step, int pass) { advance(task, step, pass, thread); });
    });
  forEachPass([&](int64_t step, int pass) {
    parallelFor(threads, chains * parts, [&](int64_t task, int thread) {
      advance(task, step, pass, thread);
    });
  });
}

void Recurrence::writeLastStates() const {
  auto write = [&](const View &state, int64_t row) {
    copy(call, state.permuted({1, 0, 2}), out.sliced(0, row, 1));
  };
  write(hiddens[steps % 2], steps);
  if (memories)
    write(memories, steps + 1);
}

qfuse_status
qfuse_recurrent(qfuse_context *context, qfuse_plan *plan,
                const qfuse_tensor *input, const qfuse_tensor *weights,
                const qfuse_tensor *bias, const qfuse_tensor *hidden,
                const qfuse_tensor *memory, const qfuse_tensor *lengths,
                const qfuse_tensor *out) {
  return runKernel(context, plan, "recurrent", [&](Call &call) {
    Recurrence r(call, call.attributes<RecurrentAttributes>());
    View from = call.operand(input, "input"), to = call.operand(out, "out");
    View matrices = call.operand(weights, "weights");
    View biases = call.optionalOperand(bias, "bias");
    View firstHidden = call.optionalOperand(hidden, "hidden");
    View firstMemory = call.optionalOperand(memory, "memory");
    View ends = call.optionalOperand(lengths, "lengths");
    require(!biases || r.cell == Cell::GruResetAfter,
            "only gru_reset_after takes a bias");
    require(!firstMemory || r.cell == Cell::Lstm, "only lstm takes a memory");
    from.requireRank(3, 3);
    matrices.requireRank(3, 3);
    r.steps = from.extents[0];
    r.batch = from.extents[1];
    r.units = matrices.extents[2];
    auto check = [](const View &view, const Dims &extents) {
      if (!view)
        return;
      view.requireFloat();
      view.requireExtents(extents);
    };
    int64_t columns = checkedProduct({r.ways, r.gates, r.units});
    check(matrices, {r.ways, r.gates * r.units, r.units});
    check(from, {r.steps, r.batch, columns});
    check(biases, {r.ways, r.units});
    check(firstHidden, {r.ways, r.batch, r.units});
    check(firstMemory, {r.ways, r.batch, r.units});
    check(to,
          {r.steps + (r.cell == Cell::Lstm ? 2 : 1), r.batch, r.ways, r.units});
    if (ends) {
      ends.requireType({QFUSE_I64});
      ends.requireExtents({r.batch});
    }
    if (!to.count())
      return;

    if (from.count())
      r.input = stage(call, from, Layout::Rows);
    if (biases)
      r.bias = stage(call, biases, Layout::Dense);
    if (ends)
      r.lengths = stage(call, ends, Layout::Dense, QFUSE_I64);
    StagedResult result(call, to, Layout::Rows);
    r.out = result.view;
    r.setWeights(matrices);
    r.setStates(firstHidden, firstMemory);
    r.run();
    r.writeLastStates();
    result.commit();
    call.operations = 2.0 * from.count() * r.units;
    useMicrokernel(call, "recurrent", r.kernel);
  });
}
