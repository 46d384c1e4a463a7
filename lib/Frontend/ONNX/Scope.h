//===- Scope.h - Importing the nodes of a graph or function -----*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_SCOPE_H
#define QFUSE_LIB_FRONTEND_ONNX_SCOPE_H

#include "Converter.h"
#include "ModelFile.h"

namespace mlir::qfuse::onnx_import {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Opsets = google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>;

/// What all scopes of one model share.
struct ModelState {
  ModelState(ModelFile &file, Location loc);

  /// The function of the model that `node` calls, or null.
  const onnx::FunctionProto *findFunction(const onnx::NodeProto &node) const;

  /// Takes the value, or makes the builder fail and returns null.
  template <typename T>
  T take(llvm::Expected<T> result) {
    if (result)
      return *result;
    b.fail(toString(result.takeError()));
    return nullptr;
  }

  ModelFile &file;
  TensorBuilder b;
  llvm::StringMap<const onnx::FunctionProto *> functions;

  /// How many more nodes may be imported. A loop's body is imported more than
  /// once, which takes exponential time where loops are nested.
  int64_t nodesLeft = 0;

  /// Set while nodes are imported only to see whether they take their inputs.
  bool isLookingAhead = false;

  /// The variants that the options have asked for, by what decides them.
  std::map<Extent, size_t> askedVariants;
};

/// Makes the builder fail if the model is too large or too deeply nested, or
/// has unsupported ops, which one message lists. Gives the number of nodes.
int64_t surveyModel(ModelState &state);

/// The op's name in the table of converters.
std::string getOpName(const onnx::NodeProto &node);

/// The node's name, or else its op's type and its position in the graph.
std::string getNodeName(const onnx::NodeProto &node, int position);

/// The version of the default domain, or 0.
int64_t getDefaultOpset(const Opsets &opsets);

/// The static extents of a tensor type; nothing if its rank is unknown.
std::optional<SmallVector<int64_t>> getShape(const onnx::TypeProto &type);

/// The names that `node` reads, those of its subgraphs included.
void collectReads(const onnx::NodeProto &node,
                  SmallVectorImpl<StringRef> &names);

/// The positions of `nodes`, each after those whose outputs it reads.
std::optional<SmallVector<int>> sortNodes(TensorBuilder &b, const Nodes &nodes);

/// The names that the nodes of one graph or function body can read.
class Scope {
public:
  Scope(ModelState &state, int64_t opset) : state(state), opset(opset) {}

  void define(StringRef name, Value value);

  /// Imports initializers and nodes, and returns the outputs. An initializer
  /// whose name is defined already is a default that is not needed.
  std::optional<SmallVector<Value>> importGraph(const onnx::GraphProto &graph);

  /// Imports a graph that can read this scope's names.
  std::optional<SmallVector<Value>>
  importSubgraph(const onnx::GraphProto &graph, ArrayRef<Value> arguments);

  /// In LookAhead.cpp: how far the import gets if `results` are the outputs of
  /// `node`, which is being imported, until a node fails or a declared rank is
  /// contradicted. It leaves ops and failures behind, so it needs a draft.
  int64_t lookAhead(const onnx::NodeProto &node, ArrayRef<Value> results);

  /// Follows a reference to an attribute of the call; null if that has none.
  const onnx::AttributeProto *resolve(const onnx::AttributeProto &attr) const;

  /// The type that the graph declares for a value, or null.
  const onnx::TypeProto *getDeclaredType(StringRef name) const {
    return (continuesParent ? parent : this)->declaredTypes.lookup(name);
  }

  ModelState &state;

private:
  Value lookup(StringRef name) const;

  void importNodes(const Nodes &nodes);
  void importNode(const onnx::NodeProto &proto, int position);
  void expand(const onnx::FunctionProto &function, Node &call, StringRef name);
  void convert(const Converter &converter, Node &node);

  /// Converts `node` again with wider floats, and rounds only its results. The
  /// ops of the `firstAttempt` are left without users.
  void convertWidened(const Converter &converter, Node &node,
                      ArrayRef<Operation *> firstAttempt);

  int64_t opset;

  const Scope *parent = nullptr;

  /// Set if this scope holds further nodes of its parent's graph.
  bool continuesParent = false;

  /// The nodes, and the positions of those that follow the current one.
  const Nodes *allNodes = nullptr;
  ArrayRef<int> upcoming;

  /// In a function's body: the call, and its name followed by a slash.
  const Node *call = nullptr;
  std::string prefix;

  llvm::StringMap<Value> values;
  llvm::StringMap<const onnx::TypeProto *> declaredTypes;
};

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_SCOPE_H
