//===- Serialize.h - A group of nodes as an ONNX model ----------*- C++ -*-===//

#ifndef QFUSE_LIB_PROVIDER_SERIALIZE_H
#define QFUSE_LIB_PROVIDER_SERIALIZE_H

#include "Graph.h"

namespace qfuse::provider {

/// A model whose inputs and outputs are the values that cross a group's border,
/// under their own names. It outlives the graph.
struct Blueprint {
  /// An input whose rank is not declared gets the rank 0, until it is set.
  Blueprint(const Graph &graph, const Group &group);

  /// The ModelProto, given the value of each of `constants`.
  std::string serialize(const std::vector<Ort::ConstValue> &values) const;

  /// Whether a call may have other shapes than `inputs` allow.
  bool hasGuesses() const;

  struct Input {
    std::string name;
    ONNXTensorElementDataType type;
    Shape shape;
    bool isGuess = false;
  };
  std::vector<Input> inputs;
  std::vector<std::string> constants, outputs;

private:
  /// The rest of the ModelProto.
  std::string body;
};

/// The op, attributes and input types of a node. qfuse refuses all nodes that
/// agree in these or none, but for what their constants hold.
std::string getSignature(const Node &node);

} // namespace qfuse::provider

#endif // QFUSE_LIB_PROVIDER_SERIALIZE_H
