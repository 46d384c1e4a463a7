//===- Recurrent.cpp - LSTM, GRU and RNN ----------------------------------===//
//
// One matmul takes the inputs of all steps at once. The steps then add the
// product of the hidden state, and apply the gates. They are `qfuse.recurrent`,
// or a loop if the layer has a clip, peepholes, coupled gates or functions that
// the op lacks.
//
//===----------------------------------------------------------------------===//

#include "Frontend/ONNX/Converters/Contrib/Contrib.h"
#include "Frontend/ONNX/Converters/Layers.h"
#include "Frontend/ONNX/Utils/Iteration.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"

namespace mlir::qfuse::onnx_import {
namespace {

using Values = SmallVector<Value>;

struct Function {
  std::function<Value(Value)> apply;
  /// Null for a function that is none of the dialect's activations.
  ActivationAttr activation = {};
};

/// The checked inputs, with the steps first. The optional ones may be null.
struct Layer {
  Index steps, batch, hidden;
  TimeOrder order;
  int64_t numDirections;
  Value input, weights, recurrence, biases, lengths, initial[2], peepholes;
  SmallVector<Function> functions;
  std::optional<double> clip;
};

/// The parameters of one direction.
struct Direction {
  /// The `count` gates from `first` on, which lie along the last axis.
  Value getGates(Value all, int64_t first, int64_t count = 1) const {
    return b.slice(all, getRank(all) - 1, hidden * first, hidden * count);
  }

  /// Applies a function to the input of a gate.
  Value activate(size_t function, Value x) const {
    return functions[function].apply(clip ? b.clamp(x, -*clip, *clip) : x);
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

  /// Nothing if `qfuse.recurrent` lacks this cell.
  std::optional<CellKind> kind;

  /// If so, `step` adds the recurrent bias. Else the product includes it.
  bool addsRecurrentBias() const { return kind == CellKind::GruResetAfter; }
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
    Function function = {[&b, op, alpha, beta](Value x) {
      return buildActivation(b, op, x, [&](StringRef key, float) {
        return key == "alpha" ? alpha : beta;
      });
    }};
    if (auto kind =
            symbolizeActivationKind(llvm::convertToSnakeFromCamelCase(op)))
      function.activation = b.getAttr<ActivationAttr>(*kind, alpha, beta);
    return function;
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
    return {[&b, alpha = alphas.take(index, 1)](Value x) {
      return b.select(b.compare(Predicate::Lt, x, alpha), 0, x);
    }};
  if (is("Affine"))
    return {[&b, alpha = alphas.take(index, 1), beta = betas.take(index, 0)](
                Value x) { return b.add(b.mul(x, alpha), beta); }};
  if (is("ScaledTanh"))
    return {[&b, alpha = alphas.take(index, std::nullopt),
             beta = betas.take(index, std::nullopt)](Value x) {
      return b.mul(b.make<TanhOp>(b.mul(x, beta)), alpha);
    }};
  b.fail("the activation '" + name + "' is unknown");
  return {};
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

/// sequence_lens as i64, or null.
static Value readLengths(TensorBuilder &b, Node &n, Index steps, Index batch) {
  Value given = expect(b, n[4], "sequence_lens", batch);
  if (!given)
    return nullptr;
  Value lengths = b.cast(given, b.getI64Type());
  Value inside = b.min(b.max(lengths, 0), b.fromIndex(steps));
  Value fits = b.compare(Predicate::Eq, lengths, inside);
  b.require(b.element(b.reduce(ReduceKind::Min, fits, 0)),
            "a length in sequence_lens is out of range");
  return lengths;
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

/// These two return the hidden states of all steps, as [steps, batch,
/// direction, unit], and then each last state, as [batch, direction, unit].
static Values buildLoops(TensorBuilder &b, const Cell &cell, const Layer &layer,
                         bool stacks) {
  SmallVector<Values> parts(1 + cell.numStates);
  Index width = layer.hidden * cell.numGates;
  Value lengths = layer.lengths ? b.insertAxis(layer.lengths, 1) : nullptr;
  for (int64_t index = 0; index < layer.numDirections; ++index) {
    auto own = [&](Value all) { return unstack(b, all, index); };
    Direction d = {b, layer.hidden,
                   ArrayRef(layer.functions)
                       .drop_front(index * cell.defaultFunctions.size()),
                   layer.clip};
    d.recurrence = b.transpose(own(layer.recurrence), {1, 0});
    d.peepholes = layer.peepholes ? own(layer.peepholes) : nullptr;
    Value products =
        b.matmul(layer.input, b.transpose(own(layer.weights), {1, 0}));
    if (layer.biases) {
      Value bias = b.slice(own(layer.biases), 0, 0, width);
      d.recurrentBias = b.slice(own(layer.biases), 0, width, width);
      products =
          b.add(products,
                cell.addsRecurrentBias() ? bias : b.add(bias, d.recurrentBias));
    }
    Values first;
    for (Value given : ArrayRef(layer.initial).take_front(cell.numStates))
      first.push_back(given ? own(given)
                            : b.broadcast(b.scalarLike(layer.input, 0),
                                          {layer.batch, layer.hidden}));
    std::optional<Values> last =
        scan(cell, d, products, lengths, first,
             /*isBackward=*/index || layer.order == TimeOrder::Reverse, stacks);
    if (!last)
      return {};
    if (stacks)
      parts[0].push_back(b.insertAxis(last->back(), 2));
    for (size_t state = 0; state < cell.numStates; ++state)
      parts[1 + state].push_back(b.insertAxis((*last)[state], 1));
  }
  Values results = {stacks ? b.concat(parts[0], 2) : nullptr};
  for (const Values &pieces : ArrayRef(parts).drop_front())
    results.push_back(b.concat(pieces, 1));
  return results;
}

static Values buildOp(TensorBuilder &b, const Cell &cell, const Layer &layer,
                      ArrayAttr activations) {
  Index width = layer.hidden * cell.numGates;
  Value products = b.matmul(
      layer.input, b.transpose(b.mergeAxes(layer.weights, 0, 2), {1, 0}));
  Value candidateBias;
  if (layer.biases) {
    // A reset gate that comes after the product scales its bias too.
    Index shared = cell.addsRecurrentBias() ? width - layer.hidden : width;
    auto part = [&](Index first, Index count) {
      return b.slice(layer.biases, 1, first, count);
    };
    Value own = part(0, shared), sum = b.add(own, part(width, shared));
    if (cell.addsRecurrentBias()) {
      sum = b.concat({sum, part(shared, layer.hidden)}, 1);
      candidateBias = part(width + shared, layer.hidden);
    }
    products = b.add(products, b.flatten(sum));
  }
  Value all = RecurrentOp::create(
      b, products, layer.recurrence, candidateBias, layer.initial[0],
      layer.initial[1], layer.lengths, *cell.kind, layer.order, activations);
  all = b.withExtents(all, {layer.steps + cell.numStates, layer.batch,
                            layer.numDirections, layer.hidden});
  Values results = {b.slice(all, 0, 0, layer.steps)};
  for (size_t state = 0; state < cell.numStates; ++state)
    results.push_back(unstack(b, all, layer.steps + state));
  return results;
}

/// The functions of `qfuse.recurrent`, or null if it cannot express the layer.
static ArrayAttr getActivations(TensorBuilder &b, const Cell &cell,
                                const Layer &layer) {
  if (!cell.kind || layer.clip || layer.peepholes)
    return nullptr;
  size_t count = cell.defaultFunctions.size();
  SmallVector<Attribute> activations;
  for (size_t i = 0; i < count; ++i) {
    ActivationAttr activation = layer.functions[i].activation;
    size_t last = i + count * (layer.numDirections - 1);
    if (!activation || activation != layer.functions[last].activation)
      return nullptr;
    activations.push_back(activation);
  }
  return b.getArrayAttr(activations);
}

/// W or R. DynamicQuantizeLSTM has them transposed and as integers, with a
/// scale and a zero point for each direction or for each column.
static Value readWeights(TensorBuilder &b, Node &n, size_t input) {
  if (isa<FloatType>(getElementTypeOrSelf(n[input])))
    return n[input];
  Type type = getElementTypeOrSelf(n[0]);
  auto read = [&](size_t index) {
    return b.insertAxis(b.cast(b.flattenAt(n[index], 1), type), 1);
  };
  Value steps = b.sub(b.cast(n[input], type), read(7 + 2 * input));
  return b.transpose(b.mul(steps, read(6 + 2 * input)), {0, 2, 1});
}

/// Leaves the layer incomplete on failure.
static Layer readLayer(TensorBuilder &b, Node &n, const Cell &cell,
                       int64_t layout) {
  Layer layer = {};
  StringRef direction = n.text("direction", "forward");
  std::optional<TimeOrder> order = symbolizeTimeOrder(direction);
  b.require(order.has_value(), "the direction '" + direction + "' is unknown");
  layer.order = order.value_or(TimeOrder::Forward);
  int64_t ways = order == TimeOrder::Bidirectional ? 2 : 1;
  layer.numDirections = ways;
  if (n.has("clip"))
    layer.clip = n.number("clip", 0);
  b.require(layer.clip.value_or(1) > 0, "clip must be positive");
  layer.functions = readFunctions(b, n, cell.defaultFunctions, ways);
  if (b.hasFailed())
    return layer;

  // The states stay wide from step to step, so that the op rounds once.
  auto read = [&](size_t input, StringRef name, ArrayRef<Index> extents) {
    return n[input] ? b.widen(expect(b, n[input], name, extents)) : Value();
  };
  auto readLaidOut = [&](size_t input, StringRef name, Indices extents) {
    std::swap(extents[0], extents[layout]);
    Value x = read(input, name, extents);
    return x && layout ? b.moveAxis(x, 0, 1) : x;
  };
  layer.steps = b.extent(n[0], layout);
  Index batch = layer.batch = b.extent(n[0], 1 - layout);
  Value weights = readWeights(b, n, 1), recurrence = readWeights(b, n, 2);
  Index hidden = layer.hidden =
      n.has("hidden_size") ? n.count("hidden_size") : b.extent(recurrence, 2);
  Index width = hidden * cell.numGates, depth = b.extent(weights, 2);
  layer.input = readLaidOut(0, "X", {layer.steps, batch, depth});
  layer.weights = b.widen(expect(b, weights, "W", {ways, width, depth}));
  layer.recurrence = b.widen(expect(b, recurrence, "R", {ways, width, hidden}));
  layer.biases = read(3, "B", {ways, 2 * width});
  layer.lengths = readLengths(b, n, layer.steps, batch);
  layer.initial[0] = readLaidOut(5, "initial_h", {ways, batch, hidden});
  layer.initial[1] = readLaidOut(6, "initial_c", {ways, batch, hidden});
  layer.peepholes = read(7, "P", {ways, 3 * hidden});
  return layer;
}

static Value convertRecurrent(TensorBuilder &b, Node &n, const Cell &cell) {
  int64_t layout = n.integer("layout", 0);
  if (!b.require(layout == 0 || layout == 1, "the layout must be 0 or 1"))
    return nullptr;
  Layer layer = readLayer(b, n, cell, layout);
  if (b.hasFailed())
    return nullptr;
  ArrayAttr activations = getActivations(b, cell, layer);
  Values results = activations ? buildOp(b, cell, layer, activations)
                               : buildLoops(b, cell, layer, n.wants(0));
  for (auto [output, result] : llvm::enumerate(results)) {
    if (!n.wants(output))
      continue;
    // As in ONNX Runtime, a sequence of length 0 ends with zeros.
    if (output && layer.initial[output - 1] && layer.lengths) {
      Value isEmpty = b.compare(Predicate::Eq, layer.lengths, 0);
      result = b.select(b.alongAxis(isEmpty, 0, 3), 0, result);
    }
    if (!layout)
      result = output ? b.moveAxis(result, 0, 1) : b.moveAxis(result, 1, 2);
    else if (!output)
      result = b.moveAxis(result, 0, 1);
    n.set(output, b.round(result, getElementTypeOrSelf(n[0])));
  }
  return n.results[0];
}

static Value convertRNN(TensorBuilder &b, Node &n) {
  auto step = [&](const Direction &d, Value x, ArrayRef<Value> states) {
    return Values{d.activate(0, b.add(b.matmul(states[0], d.recurrence), x))};
  };
  return convertRecurrent(b, n, {1, 1, {"Tanh"}, step, CellKind::Rnn});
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
  CellKind kind = resetsProduct ? CellKind::GruResetAfter : CellKind::Gru;
  return convertRecurrent(b, n, {3, 1, {"Sigmoid", "Tanh"}, step, kind});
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
    return Values{b.mul(output, d.functions[2].apply(cell)), cell};
  };
  auto kind = isCoupled ? std::nullopt : std::optional(CellKind::Lstm);
  return convertRecurrent(b, n,
                          {4, 2, {"Sigmoid", "Tanh", "Tanh"}, step, kind});
}

ArrayRef<Converter> getRecurrentConverters() {
  static const Converter table[] = {
      {"GRU", "F=3 F=3 F=3 F=2? i=1? F=3?", convertGRU, "", 7},
      {"LSTM", "F=3 F=3 F=3 F=2? i=1? F=3? F=3? F=2?", convertLSTM, "", 7},
      {"RNN", "F=3 F=3 F=3 F=2? i=1? F=3?", convertRNN, "", 7},
      {"com.microsoft.DynamicQuantizeLSTM",
       "F=3 Q=3 Q=3 F=2? i=1? F=3? F=3? F=2? F1 Q1 F1 Q1", convertLSTM,
       "it computes in f32"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
