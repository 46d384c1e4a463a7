//===- Graph.h - ONNX Runtime's graph, with its edges -----------*- C++ -*-===//

#ifndef QFUSE_LIB_PROVIDER_GRAPH_H
#define QFUSE_LIB_PROVIDER_GRAPH_H

#include "qfuse-c/Runtime.h"

#include <onnxruntime_cxx_api.h>

#include <deque>
#include <optional>

namespace qfuse::provider {

struct Node;

/// -1 stands for a dynamic extent.
using Shape = std::vector<int64_t>;

struct Value {
  std::string name;
  /// Undefined for what is not a tensor.
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  /// Nothing if the rank is unknown.
  std::optional<Shape> shape;
  /// Set for an initializer that no call can override.
  Ort::ConstValue constant{nullptr};
  const Node *producer = nullptr;
  /// Those that read it in a subgraph too.
  std::vector<const Node *> users;
  bool isGraphOutput = false;
};

struct Node {
  /// The position in `Graph::nodes`.
  size_t index;
  Ort::ConstNode handle;
  /// No other node of the graph has this name.
  std::string name;
  std::string domain, op;
  /// Null for an optional one that is left out.
  std::vector<const Value *> inputs, outputs;
  /// The inputs that are there, and what its subgraphs read.
  std::vector<const Value *> reads;
};

/// It is valid for as long as ONNX Runtime's graph is.
struct Graph {
  explicit Graph(Ort::ConstGraph handle);
  Graph(const Graph &) = delete;

  Ort::ConstGraph handle;
  /// In topological order.
  std::deque<Node> nodes;
  std::unordered_map<std::string, Value> values;
};

/// Nodes that are compiled together, in topological order.
using Group = std::vector<const Node *>;

/// 0 for a type that the runtime lacks.
qfuse_dtype toDtype(ONNXTensorElementDataType type);

/// Throws `status`, if it is a failure.
inline void check(const Ort::Status &status) { Ort::ThrowOnError(status); }

} // namespace qfuse::provider

#endif // QFUSE_LIB_PROVIDER_GRAPH_H
