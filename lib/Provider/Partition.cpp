//===- Partition.cpp - Which nodes qfuse takes ----------------------------===//
//
// Each node gets a stage. The nodes that qfuse takes at one stage are a group,
// which runs after the others of that stage. When a group does not compile, the
// error names its cause, which is left to ONNX Runtime before the next attempt.
//
// ONNX Runtime often loses track of ranks. A group then takes them from the
// groups before it, and guesses that the nodes in between have kept them.
//
//===----------------------------------------------------------------------===//

#include "Partition.h"

#include <algorithm>
#include <set>
#include <utility>

using namespace qfuse::provider;

/// A group becomes one protobuf message, which holds less than 2 GiB.
static constexpr size_t kMostConstantBytes = size_t{3} << 29;

/// Each failure costs a copy of the group's weights.
static constexpr int kMostFailures = 64;

/// After a wrong guess, one node after another would fail.
static constexpr int kFailuresPerGuess = 8;

/// ONNX Runtime runs fewer light ops than this as quickly as qfuse does.
static constexpr size_t kFewestLightNodes = 4;

static constexpr char kUnknownRank[] = "the rank of an input is unknown";

static bool contains(const std::string &text, const std::string &part) {
  return text.find(part) != std::string::npos;
}

static bool isHeavy(const Node *node) {
  for (const char *kind :
       {"MatMul", "Gemm", "Conv", "Attention", "Einsum", "LSTM", "GRU", "RNN"})
    if (contains(node->op, kind))
      return true;
  return false;
}

static bool isRandom(const Node &node) {
  if (node.op != "Dropout")
    return node.op.rfind("Random", 0) == 0 || node.op == "Bernoulli" ||
           node.op == "Multinomial";
  const Value *trains = node.inputs.size() > 2 ? node.inputs[2] : nullptr;
  return trains &&
         (!trains->constant || (trains->constant.GetTensorSizeInBytes() &&
                                *trains->constant.GetTensorData<bool>()));
}

/// Whether a Squeeze drops every extent of 1. What the model declares of them
/// may be stale.
static bool lacksAxes(const Node &squeeze) {
  if (squeeze.reads.size() > 1)
    return squeeze.reads[1]->shape == Shape{0};
  std::vector<int64_t> axes;
  for (Ort::ConstOpAttr attribute : squeeze.handle.GetAttributes())
    Ort::Status ignored = attribute.GetValueArray(axes);
  return axes.empty();
}

/// Why `node` is left to ONNX Runtime whether or not it compiles, or "".
static std::string findObstacle(const Graph &graph, const Node &node) {
  const char *owner = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node.handle, &owner));
  if (owner && *owner)
    return "it belongs to " + std::string(owner);
  // ONNX Runtime offers the subgraphs by themselves, before this graph.
  if (!node.handle.GetSubgraphs().empty())
    return "it holds subgraphs, which are compiled by themselves";
  // ONNX Runtime expands it into a Loop after it has offered the body, and then
  // takes a compiled node in there for an invalid one.
  if (Ort::ConstNode parent = graph.handle.GetParentNode();
      parent && parent.GetOperatorType() == "SequenceMap")
    return "it is in the body of a SequenceMap";
  if (node.op == "Squeeze" && lacksAxes(node))
    return "its rank depends on the input";
  if (isRandom(node))
    return "it draws from ONNX Runtime's random numbers";
  if (node.op == "GroupQueryAttention")
    for (const Ort::ConstOpAttr &attribute : node.handle.GetAttributes())
      if (int64_t isSet = 0; attribute.GetName() == "sliding_window_cache" &&
                             attribute.GetValue(isSet).IsOK() && isSet)
        return "a call may have to evict positions";
  return "";
}

/// Whether a node is better done beside its users than early: the compiler
/// fuses it into them, or learns shapes from it.
static bool belongsWithUsers(const Node &node) {
  auto isConstant = [](const Value *value) { return !!value->constant; };
  auto isShapeOrMask = [](const Value *value) {
    return !value || value->type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 ||
           value->type == ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL;
  };
  auto canMove = [](const Value *value) {
    return value->constant || toDtype(value->type);
  };
  return std::all_of(node.reads.begin(), node.reads.end(), canMove) &&
         (node.op == "DequantizeLinear" ||
          std::all_of(node.reads.begin(), node.reads.end(), isConstant) ||
          std::all_of(node.outputs.begin(), node.outputs.end(), isShapeOrMask));
}

namespace {

class Partitioner {
public:
  Partitioner(const Graph &graph, const Options &options)
      : graph(graph), options(options), reasons(graph.nodes.size()),
        stages(graph.nodes.size()) {}

  Partition run() {
    for (const Node &node : graph.nodes)
      reasons[node.index] = findObstacle(graph, node);
    Partition result;
    while (!attempt(result.groups))
      result.groups.clear();
    for (const Node &node : graph.nodes)
      if (!isTaken(&node))
        result.left[reasons[node.index]].push_back(&node);
    return result;
  }

private:
  bool isTaken(const Node *node) const { return reasons[node->index].empty(); }

  void leave(const Node *node, const std::string &reason) {
    if (!isTaken(node))
      return;
    reasons[node->index] = reason;
    ++leftCount;
  }

  /// ONNX Runtime has an int8 kernel only where it keeps these ops too.
  void keepQuantizationTogether() {
    const std::string reason = "it quantizes an op that qfuse does not take";
    for (const Node &node : graph.nodes) {
      if (isTaken(&node) || contains(node.op, "uantizeLinear"))
        continue;
      for (const Value *input : node.reads)
        if (input->producer && input->producer->op == "DequantizeLinear")
          leave(input->producer, reason);
      for (const Value *output : node.outputs)
        for (const Node *user : output ? output->users : Group())
          if (user->op == "QuantizeLinear")
            leave(user, reason);
    }
  }

  size_t getEarliestStage(const Node &node) const {
    size_t stage = 0;
    for (const Value *input : node.reads)
      if (const Node *producer = input->producer)
        stage = std::max(stage, stages[producer->index] +
                                    (isTaken(producer) && !isTaken(&node)));
    return stage;
  }

  void placeEarly(const Node &node) {
    size_t &stage = stages[node.index] = getEarliestStage(node);
    for (const Value *input : node.reads) {
      const Node *producer = input->producer;
      bool isInside =
          producer && isTaken(producer) && stages[producer->index] == stage;
      if (!isInside && !input->constant && !toDtype(input->type))
        leave(&node, "an input has a type that qfuse lacks");
      // Nothing can be guessed of what comes from an input of no rank.
      if (!input->constant && !input->shape &&
          (!producer || reasons[producer->index] == kUnknownRank))
        leave(&node, kUnknownRank);
    }
    stage = getEarliestStage(node);
  }

  void placeLate(const Node &node) {
    std::optional<size_t> latest;
    for (const Value *output : node.outputs)
      for (const Node *user : output ? output->users : Group())
        latest = std::min(latest.value_or(SIZE_MAX),
                          stages[user->index] - !isTaken(user));
    if (latest)
      stages[node.index] = *latest;
  }

  /// Cuts a stage's nodes where their constants would be too large. The order
  /// is depth-first, so a weight's nodes mostly lie beside its user.
  static void addGroups(const Group &nodes, std::vector<Group> &groups) {
    std::set<const Value *> constants;
    size_t bytes = 0;
    groups.emplace_back();
    for (const Node *node : nodes) {
      auto addConstants = [&] {
        for (const Value *input : node->reads)
          if (input->constant && constants.insert(input).second &&
              input->type != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
            bytes += input->constant.GetTensorSizeInBytes();
      };
      addConstants();
      if (bytes > kMostConstantBytes && !groups.back().empty()) {
        groups.emplace_back();
        constants.clear();
        bytes = 0;
        addConstants();
      }
      groups.back().push_back(node);
    }
  }

  std::vector<Group> findGroups() {
    // Each of these steps may leave nodes that make the other leave more.
    for (size_t before = SIZE_MAX;
         std::exchange(before, leftCount) != leftCount;) {
      keepQuantizationTogether();
      for (const Node &node : graph.nodes)
        placeEarly(node);
    }
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node)
      if (isTaken(&*node) && belongsWithUsers(*node))
        placeLate(*node);
    std::map<size_t, Group> byStage;
    for (const Node &node : graph.nodes)
      if (isTaken(&node))
        byStage[stages[node.index]].push_back(&node);
    std::vector<Group> groups;
    for (const auto &[stage, nodes] : byStage)
      addGroups(nodes, groups);
    return groups;
  }

  /// The nodes that an error is about, by themselves or through a value.
  static Group findCulprits(const Group &group, const std::string &error) {
    auto names = [&](const char *kind, const std::string &name) {
      return contains(error, kind + (" '" + name) + "'");
    };
    auto isBadInput = [&](const Value *value) {
      return names("input", value->name) || names("initializer", value->name);
    };
    auto isBadOutput = [&](const Value *value) {
      return value && names("output", value->name);
    };
    Group culprits;
    for (const Node *node : group)
      if (names("node", node->name) || error.rfind(node->name + ": ", 0) == 0 ||
          std::any_of(node->reads.begin(), node->reads.end(), isBadInput) ||
          std::any_of(node->outputs.begin(), node->outputs.end(), isBadOutput))
        culprits.push_back(node);
    return culprits;
  }

  /// Layers repeat, so the nodes that are like a culprit go with it.
  void blame(const Group &group, const std::string &error) {
    Group culprits = findCulprits(group, error);
    if (culprits.empty() || failures > kMostFailures)
      culprits = group;
    bool lacksOps = contains(error, "unsupported ops: ");
    std::map<std::pair<std::string, std::string>, std::set<std::string>> kinds;
    for (const Node *node : culprits) {
      leave(node, error);
      if (culprits.size() < group.size())
        kinds[{node->domain, node->op}].insert(lacksOps ? "" : sign(*node));
    }
    for (const Node &node : graph.nodes)
      if (auto kind = kinds.find({node.domain, node.op}); kind != kinds.end())
        if (lacksOps || kind->second.count(sign(node)))
          leave(&node, error);
  }

  /// ONNX Runtime cannot read out every attribute.
  static std::string sign(const Node &node) {
    try {
      return getSignature(node);
    } catch (const Ort::Exception &) {
      return node.name;
    }
  }

  void guessOutputs(const Node &node) {
    size_t rank = 0;
    for (const Value *input : node.reads) {
      auto known = learned.find(input);
      if (!input->shape && known == learned.end())
        return;
      rank = std::max(
          rank, (input->shape ? *input->shape : known->second.shape).size());
    }
    for (const Value *output : node.outputs)
      if (output && !output->shape)
        learned.try_emplace(output, Learned{Shape(rank, -1), /*isGuess=*/true});
  }

  void learnOutputs(const CompiledGroup &group) {
    const qfuse_function &function =
        *qfuse_executable_program(group.executable.get())->functions;
    for (int64_t i = 0; i < function.output_count; ++i) {
      const qfuse_value &output = function.outputs[i];
      learned[&graph.values.at(group.blueprint.outputs[i])] = {
          Shape(output.extents, output.extents + output.rank),
          group.blueprint.hasGuesses()};
    }
  }

  /// Gives false if it has left the users of an input that has no rank.
  bool completeInputs(Blueprint &blueprint) {
    size_t before = leftCount;
    for (Blueprint::Input &input : blueprint.inputs) {
      const Value &value = graph.values.at(input.name);
      auto known = learned.find(&value);
      if (known != learned.end() && !(value.shape && known->second.isGuess)) {
        input.shape = known->second.shape;
        input.isGuess = known->second.isGuess;
      } else if (value.shape) {
        // ONNX Runtime enforces what is declared only for the model's inputs.
        input.isGuess = value.producer || graph.handle.GetParentNode();
      } else {
        for (const Node *user : value.users)
          leave(user, kUnknownRank);
      }
    }
    return leftCount == before;
  }

  /// Gives false if it has left the producer of an output. qfuse would widen a
  /// type such as int4, which ONNX Runtime packs.
  bool checkOutputs(const Blueprint &blueprint) {
    size_t before = leftCount;
    for (const std::string &name : blueprint.outputs)
      if (const Value &value = graph.values.at(name); !toDtype(value.type))
        leave(value.producer, "an output has a type that qfuse lacks");
    return leftCount == before;
  }

  /// Gives false if it has left nodes instead.
  bool compile(const Group &group, std::vector<CompiledGroup> &results) {
    int cost = 1;
    try {
      Blueprint blueprint(graph, group);
      if (!checkOutputs(blueprint) || !completeInputs(blueprint))
        return false;
      std::vector<Shape> shapes;
      for (const Blueprint::Input &input : blueprint.inputs) {
        shapes.push_back(input.shape);
        if (input.isGuess && !graph.values.at(input.name).shape)
          cost = kFailuresPerGuess;
      }
      std::vector<Ort::ConstValue> constants;
      for (const std::string &name : blueprint.constants)
        constants.push_back(graph.values.at(name).constant);
      Executable &executable = compiled[{group, shapes}];
      if (!executable)
        executable = options.compile(blueprint.serialize(constants));
      results.push_back({group, std::move(blueprint), executable});
    } catch (const std::exception &error) {
      failures += cost;
      blame(group, error.what());
      return false;
    }
    learnOutputs(results.back());
    return true;
  }

  /// Gives false if it has left more nodes, so that the groups have changed.
  bool attempt(std::vector<CompiledGroup> &results) {
    std::vector<Group> groups = findGroups();
    bool isSettled = true;
    for (const Group &group : groups)
      if (group.size() < std::min(kFewestLightNodes, graph.nodes.size()) &&
          std::none_of(group.begin(), group.end(), isHeavy)) {
        for (const Node *node : group)
          leave(node, "its group is too small to gain");
        isSettled = false;
      }
    if (!isSettled)
      return false;

    learned.clear();
    for (const Group &group : groups) {
      for (const Node &node : graph.nodes)
        if (!isTaken(&node) && stages[node.index] <= stages[group[0]->index])
          guessOutputs(node);
      if (!compile(group, results))
        return false;
    }
    return true;
  }

  const Graph &graph;
  const Options &options;
  /// For each node, why it is left; "" if it is not.
  std::vector<std::string> reasons;
  std::vector<size_t> stages;
  struct Learned {
    Shape shape;
    bool isGuess;
  };
  std::unordered_map<const Value *, Learned> learned;
  std::map<std::pair<Group, std::vector<Shape>>, Executable> compiled;
  size_t leftCount = 0;
  int failures = 0;
};

} // namespace

Partition qfuse::provider::partition(const Graph &graph,
                                     const Options &options) {
  return Partitioner(graph, options).run();
}
