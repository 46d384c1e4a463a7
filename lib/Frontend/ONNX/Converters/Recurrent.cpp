//===- Recurrent.cpp - LSTM, GRU and RNN ----------------------------------===//
//
// Each direction multiplies the inputs of all steps at once. A loop over the
// steps then adds the product of the hidden state, and applies the gates.
//
//===----------------------------------------------------------------------===//

#include "Frontend/ONNX/Converters/Contrib/Contrib.h"
#include "Frontend/ONNX/Converters/Layers.h"
#include "Frontend/ONNX/Utils/Iteration.h"

namespace mlir::qfuse::onnx_import {
namespace {

using Values = SmallVector<Value>;
using Function = std::function<Value(Value)>;

/// The parameters of one direction.
struct Direction {
  /// The `count` gates from `first` on, which lie along the last axis.
  Value getGates(Value all, int64_t first, int64_t count = 1) const {
    return b.slice(all, getRank(all) - 1, hidden * first, hidden * count);
  }

  /// Applies a function to the input of a gate.
  Value activate(size_t function, Value x) const {
    return functions[function](clip ? b.clamp(x, -*clip, *clip) : x);
  }

  TensorBuilder &b;
  Index hidden;
  ArrayRef<Function> functions;
  std::optional<double> clip;

  /// R, as [hidden, gates * hidden].
  Value recurrence = nullptr;

  /// The second half of B, and P. Each may be null.
  Value recurrentBias = nullptr, peepholes = nullptr;
};

/// What differs between the three ops.
struct Cell {
  int64_t numGates;
  size_t numStates;
  SmallVector<StringRef> defaultFunctions;

  /// The next states, from the product of a step's input and the states.
  std::function<Values(const Direction &, Value, ArrayRef<Value>)> step;

  /// If set, `step` adds the recurrent bias. Else the product includes it.
  bool addsRecurrentBias = false;
};

/// Hands out the values of activation_alpha or activation_beta.
class Coefficients {
public:
  Coefficients(TensorBuilder &b, Node &n, StringRef name, size_t numFunctions)
      : b(b), name(name), values(n.numbers(name)),
        hasOneForEach(values.size() == numFunctions) {}

  double take(size_t function, std::optional<double> fallback) {
    if (next == values.size()) {
      b.require(fallback.has_value(), name + " has too few values");
      return fallback.value_or(0);
    }
    // Exporters disagree on whether the other functions have a value too.
    b.require(!hasOneForEach || values[next] == values[function],
              name + " is ambiguous; list values only for the activations "
                     "that take one");
    return values[next++];
  }

private:
  TensorBuilder &b;
  StringRef name;
  SmallVector<double> values;
  bool hasOneForEach;
  size_t next = 0;
};

} // namespace

static Function readFunction(TensorBuilder &b, StringRef name, size_t index,
                             Coefficients &alphas, Coefficients &betas) {
  auto is = [&](StringRef other) { return name.equals_insensitive(other); };
  auto likeOp = [&b](StringRef op, double alpha = 0, double beta = 0) {
    return [&b, op, alpha, beta](Value x) {
      return buildActivation(b, op, x, [&](StringRef key, float) {
        return key == "alpha" ? alpha : beta;
      });
    };
  };
  for (StringRef op : {"Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"})
    if (is(op))
      return likeOp(op);
  if (is("Elu"))
    return likeOp("Elu", alphas.take(index, 1));
  if (is("LeakyRelu"))
    return likeOp("LeakyRelu", alphas.take(index, 0.01f));
  if (is("HardSigmoid"))
    return likeOp("HardSigmoid", alphas.take(index, 0.2f),
                  betas.take(index, 0.5));
  // Unlike the op of this name, it keeps its threshold, and NaN.
  if (is("ThresholdedRelu"))
    return [&b, alpha = alphas.take(index, 1)](Value x) {
      return b.select(b.compare(Predicate::Lt, x, alpha), 0, x);
    };
  if (is("Affine"))
    return [&b, alpha = alphas.take(index, 1), beta = betas.take(index, 0)](
               Value x) { return b.add(b.mul(x, alpha), beta); };
  if (is("ScaledTanh"))
    return [&b, alpha = alphas.take(index, std::nullopt),
            beta = betas.take(index, std::nullopt)](Value x) {
      return b.mul(b.make<TanhOp>(b.mul(x, beta)), alpha);
    };
  b.fail("the activation '" + name + "' is unknown");
  return nullptr;
}

/// The functions of each direction in turn.
static SmallVector<Function> readFunctions(TensorBuilder &b, Node &n,
                                           ArrayRef<StringRef> defaults,
                                           size_t numDirections) {
  SmallVector<StringRef> names = n.texts("activations");
  if (names.empty())
    names = llvm::to_vector(llvm::concat<const StringRef>(defaults, defaults));
  // RNN's own default lists two directions, however many there are.
  b.require(names.size() == numDirections * defaults.size() ||
                names.size() == 2 * defaults.size(),
            "there must be " + Twine(defaults.size()) +
                " activations for each direction");
  Coefficients alphas(b, n, "activation_alpha", names.size());
  Coefficients betas(b, n, "activation_beta", names.size());
  SmallVector<Function> functions;
  for (auto [index, name] : llvm::enumerate(names))
    functions.push_back(readFunction(b, name, index, alphas, betas));
  return functions;
}

/// Checks the extents of an input, which may be null, and makes them visible.
static Value expect(TensorBuilder &b, Value input, StringRef name,
                    ArrayRef<Index> extents) {
  if (!input || !requireShape(b, input, extents, name))
    return input;
  return b.reshape(input, extents);
}

/// sequence_lens as a column, or null.
static Value readLengths(TensorBuilder &b, Node &n, Index steps, Index batch) {
  Value given = expect(b, n[4], "sequence_lens", batch);
  if (!given)
    return nullptr;
  Value lengths = b.cast(given, b.getI64Type());
  Value inside = b.min(b.max(lengths, 0), b.fromIndex(steps));
  Value fits = b.compare(Predicate::Eq, lengths, inside);
  b.require(b.element(b.reduce(ReduceKind::Min, fits, 0)),
            "a length in sequence_lens is out of range");
  return b.insertAxis(lengths, 1);
}

/// Runs one direction over `products`, which is [steps, batch, gates * hidden].
/// Returns the last states, and then all hidden states if `stacks` is set.
static std::optional<Values> scan(const Cell &cell, const Direction &d,
                                  Value products, Value lengths,
                                  ArrayRef<Value> first, bool isBackward,
                                  bool stacks) {
  TensorBuilder &b = d.b;
  Index steps = b.extent(products, 0);
  return iterate(b, steps, first, [&](Index number, ArrayRef<Value> states) {
    Index time = isBackward ? steps - 1 - number : number;
    Step step;
    step.carried = cell.step(d, unstack(b, products, time), states);
    Value output = step.carried[0];
    if (lengths) {
      // Beyond its end, a sequence keeps its states and gives zeros.
      Value isWithin = b.compare(Predicate::Lt, b.fromIndex(time), lengths);
      output = b.select(isWithin, output, 0);
      for (auto [next, state] : llvm::zip(step.carried, states))
        next = b.select(isWithin, next, state);
    }
    if (stacks)
      step.outputs.push_back({output, time});
    return step;
  });
}

static Value convertRecurrent(TensorBuilder &b, Node &n, const Cell &cell) {
  StringRef order = n.text("direction", "forward");
  if (!llvm::is_contained({"forward", "reverse", "bidirectional"}, order))
    return b.fail("the direction '" + order + "' is unknown");
  int64_t numDirections = order == "bidirectional" ? 2 : 1;
  int64_t layout = n.integer("layout", 0);
  b.require(layout == 0 || layout == 1, "the layout must be 0 or 1");
  std::optional<double> clip;
  if (n.has("clip"))
    clip = n.number("clip", 0);
  b.require(clip.value_or(1) > 0, "clip must be positive");
  SmallVector<Function> functions =
      readFunctions(b, n, cell.defaultFunctions, numDirections);
  if (b.hasFailed())
    return nullptr;

  // The states stay wide from step to step, so that the op rounds once.
  auto read = [&](size_t input, StringRef name, ArrayRef<Index> extents) {
    return n[input] ? b.widen(expect(b, n[input], name, extents)) : Value();
  };
  auto swapLayout = [&](Value x) { return layout ? b.moveAxis(x, 0, 1) : x; };
  Index steps = b.extent(n[0], layout), batch = b.extent(n[0], 1 - layout);
  Index hidden =
      n.has("hidden_size") ? n.count("hidden_size") : b.extent(n[2], 2);
  Index width = hidden * cell.numGates, depth = b.extent(n[1], 2);
  Value input = read(0, "X", {b.extent(n[0], 0), b.extent(n[0], 1), depth});
  Value weights = read(1, "W", {numDirections, width, depth});
  Value recurrence = read(2, "R", {numDirections, width, hidden});
  Value biases = read(3, "B", {numDirections, 2 * width});
  Value lengths = readLengths(b, n, steps, batch);
  Indices ofState = {numDirections, batch, hidden};
  std::swap(ofState[0], ofState[layout]);
  Value initial[] = {read(5, "initial_h", ofState),
                     read(6, "initial_c", ofState)};
  Value peepholes = read(7, "P", {numDirections, 3 * hidden});
  if (b.hasFailed())
    return nullptr;

  // Each output's part for each direction.
  SmallVector<Values> parts(1 + cell.numStates);
  for (int64_t index = 0; index < numDirections; ++index) {
    auto own = [&](Value all) { return unstack(b, all, index); };
    Direction d = {
        b, hidden,
        ArrayRef(functions).drop_front(index * cell.defaultFunctions.size()),
        clip};
    d.recurrence = b.transpose(own(recurrence), {1, 0});
    d.peepholes = peepholes ? own(peepholes) : nullptr;
    Value products = b.matmul(input, b.transpose(own(weights), {1, 0}));
    if (biases) {
      Value bias = b.slice(own(biases), 0, 0, width);
      d.recurrentBias = b.slice(own(biases), 0, width, width);
      products =
          b.add(products,
                cell.addsRecurrentBias ? bias : b.add(bias, d.recurrentBias));
    }
    Values first;
    for (Value given : ArrayRef(initial).take_front(cell.numStates))
      first.push_back(
          given ? own(swapLayout(given))
                : b.broadcast(b.scalarLike(input, 0), {batch, hidden}));
    std::optional<Values> last =
        scan(cell, d, swapLayout(products), lengths, first,
             /*isBackward=*/index || order == "reverse", /*stacks=*/n.wants(0));
    if (!last)
      return nullptr;
    if (n.wants(0))
      parts[0].push_back(b.insertAxis(swapLayout(last->back()), 1 + layout));
    for (size_t state = 0; state < cell.numStates; ++state) {
      Value result = (*last)[state];
      // As in ONNX Runtime, a sequence of length 0 ends with zeros.
      if (initial[state] && lengths)
        result = b.select(b.compare(Predicate::Eq, lengths, 0), 0, result);
      parts[1 + state].push_back(b.insertAxis(result, layout));
    }
  }
  for (auto [output, pieces] : llvm::enumerate(parts))
    if (n.wants(output))
      n.set(output, b.round(b.concat(pieces, output ? layout : 1 + layout),
                            getElementTypeOrSelf(n[0])));
  return n.results[0];
}

static Value convertRNN(TensorBuilder &b, Node &n) {
  auto step = [&](const Direction &d, Value x, ArrayRef<Value> states) {
    return Values{d.activate(0, b.add(b.matmul(states[0], d.recurrence), x))};
  };
  return convertRecurrent(b, n, {1, 1, {"Tanh"}, step});
}

static Value convertGRU(TensorBuilder &b, Node &n) {
  bool resetsProduct = n.integer("linear_before_reset", 0);
  auto step = [&](const Direction &d, Value x, ArrayRef<Value> states) {
    // The gates are update, reset and candidate.
    Value h = states[0];
    Value product = b.matmul(h, resetsProduct ? d.recurrence
                                              : d.getGates(d.recurrence, 0, 2));
    if (resetsProduct && d.recurrentBias)
      product = b.add(product, d.recurrentBias);
    auto gate = [&](int64_t index) {
      Value recurrent = d.getGates(product, index);
      return d.activate(0, b.add(recurrent, d.getGates(x, index)));
    };
    Value update = gate(0), reset = gate(1);
    Value recurrent =
        resetsProduct ? b.mul(reset, d.getGates(product, 2))
                      : b.matmul(b.mul(reset, h), d.getGates(d.recurrence, 2));
    Value candidate = d.activate(1, b.add(recurrent, d.getGates(x, 2)));
    Value fresh = b.mul(b.sub(1, update), candidate);
    return Values{b.add(fresh, b.mul(update, h))};
  };
  return convertRecurrent(b, n,
                          {3, 1, {"Sigmoid", "Tanh"}, step, resetsProduct});
}

static Value convertLSTM(TensorBuilder &b, Node &n) {
  bool isCoupled = n.integer("input_forget", 0);
  auto step = [&](const Direction &d, Value x, ArrayRef<Value> states) {
    // The gates are input, output, forget and candidate.
    Value sums = b.add(b.matmul(states[0], d.recurrence), x);
    auto gate = [&](int64_t index, Value cell) {
      Value sum = d.getGates(sums, index);
      if (d.peepholes)
        sum = b.add(sum, b.mul(cell, d.getGates(d.peepholes, index)));
      return d.activate(0, sum);
    };
    Value input = gate(0, states[1]);
    Value forget = isCoupled ? b.sub(1, input) : gate(2, states[1]);
    Value fresh = b.mul(input, d.activate(1, d.getGates(sums, 3)));
    Value cell = b.add(b.mul(forget, states[1]), fresh);
    Value output = gate(1, cell);
    return Values{b.mul(output, d.functions[2](cell)), cell};
  };
  return convertRecurrent(b, n, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, step});
}

ArrayRef<Converter> getRecurrentConverters() {
  static const Converter table[] = {
      {"GRU", "F=3 F=3 F=3 F=2? i=1? F=3?", convertGRU, "", 7},
      {"LSTM", "F=3 F=3 F=3 F=2? i=1? F=3? F=3? F=2?", convertLSTM, "", 7},
      {"RNN", "F=3 F=3 F=3 F=2? i=1? F=3?", convertRNN, "", 7},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
